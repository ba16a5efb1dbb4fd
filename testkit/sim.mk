.PHONY: soak-sim
soak-sim: ## the model, the simulator's conformance, liveness and the largest interleavings, for longer
	STEADQ_SOAK=$(STEADQ_SOAK) $(GO) test -count=1 -timeout 0 -v -run 'FollowsThe|GroupsHold|RandomCalls|EverySchedule|Suspended' \
		./testkit/internal/oracle ./testkit/internal/conformance ./testkit/internal/interleave ./testkit/internal/liveness

.PHONY: soak-sim
soak-sim: ## the models, the simulator's conformance, liveness, backups and the largest interleavings, for longer
	STEADQ_SOAK=$(STEADQ_SOAK) $(GO) test -count=1 -timeout 0 -v ./testkit/internal/... ./testkit/backups

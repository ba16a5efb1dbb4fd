.PHONY: soak-nats bench-nats
soak: soak-nats
soak-nats: ## 10,000 jobs through a NATS cluster, with kills on the way; needs nats-server 2.14 or later
	STEADQ_SOAK=$(STEADQ_SOAK) $(GO) test -count=1 -v -run Cluster ./cmd/steadq-nats

bench-nats: ## steadq-nats beside the NATS client alone
	$(GO) test -run '^$$' -bench . -benchtime 1x -count 3 ./cmd/steadq-nats

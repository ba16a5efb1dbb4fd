.PHONY: bench
bench: build ## compare with the bare system calls and with other queues; see docs/performance.md
	cd testkit/bench && $(GO) build -o $(abspath $(BIN))/bench . && CGO_ENABLED=0 $(GO) build -ldflags=-s -o $(abspath $(BIN)) ./empty ./bareput
	$(BIN)/bench $(BENCH_FLAGS)

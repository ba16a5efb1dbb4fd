.PHONY: bench
bench: build $(BIN)/steadq-1 ## compare with the bare system calls and with other queues; see docs/performance.md
	cd testkit/bench && $(GO) build -o $(abspath $(BIN))/bench . && CGO_ENABLED=0 $(GO) build -ldflags=-s -o $(abspath $(BIN)) ./empty ./bareput
	$(BIN)/bench $(BENCH_FLAGS)

# Release 1's command, for the time that it takes to start. A tree without git history goes without that row.
$(BIN)/steadq-1:
	-source=$$(mktemp -d) && trap 'rm -rf $$source' EXIT && \
	git archive $$(sed -n 's/^const First = "\(.*\)"/\1/p' testkit/releases/releases.go) | tar -xC $$source && \
	$(MAKE) -C $$source bin/steadq && mkdir -p $(BIN) && cp $$source/bin/steadq $@

# How long each seeded test of a soak goes on, and each fuzzer.
STEADQ_SOAK ?= 3m
FUZZ_TIME ?= 30s

.PHONY: soak soak-faults soak-sigkill planted fuzz
soak: soak-sim soak-faults soak-sigkill planted fuzz ## every reliability test at length (about three hours on two cores)

soak-faults: ## every system call of every operation, failed and crashed in turn
	STEADQ_SOAK=$(STEADQ_SOAK) $(GO) test -count=1 -timeout 0 -v -run '^Test(Faults|Crashes)$$' ./testkit/faults

soak-sigkill: ## real processes, killed at random
	STEADQ_SOAK=$(STEADQ_SOAK) $(GO) test -count=1 -timeout 0 -v ./testkit/sigkill

planted: ## drop each barrier and patch faults into core, to show that the checks can fail
	$(GO) test -count=1 -timeout 0 -v -run 'Dropped|Patched' ./testkit/faults -planted

# go test takes one fuzzer of one package at a time.
fuzz: ## each fuzzer in turn
	grep -r -o --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ name; do \
		echo "$$name in $$file"; \
		$(GO) -C "$${file%/*}" test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZ_TIME) . || exit; \
	done

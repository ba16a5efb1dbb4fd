GO ?= go
BIN ?= bin
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

VERSION ?= 0.2.0
COMMIT ?= $(shell git rev-parse --short=12 HEAD 2>/dev/null)
COMMANDS := $(patsubst cmd/%/main.go,%,$(wildcard cmd/*/main.go))
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */*/go.mod))

.PHONY: build demo test test-all race lint cross generate help clean

build: $(COMMANDS:%=$(BIN)/%) ## the commands, in bin/

# Go knows what is out of date.
$(BIN)/%: FORCE
	CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false \
		-ldflags '-s -X main.version=$(VERSION) -X main.commit=$(COMMIT)' -o $@ ./cmd/$*

demo: $(BIN)/steadq ## checksum a few hundred files, with a kill part-way
	@docs/demo.sh $<

# Many tests wait for the disk or for a process, so even two cores have room for four at once. Some tests run
# the builds above, whose packages -trimpath lets them share.
TEST_JOBS ?= $(shell cores=$$(nproc); echo $$((cores > 4 ? cores : 4)))
GO_TEST = $(GO) test -trimpath -p $(TEST_JOBS) -parallel $(TEST_JOBS) -timeout 30m

test: ## the short tests, which need only Go and a C compiler
	$(GO_TEST) -short ./...

# Other modules and languages add theirs, from the *.mk file beside them.
test-all: ## every test in full, and the browser test if it can run
	$(GO_TEST) ./...
	$(GO_TEST) -tags steadq_nolinkname ./fslinux

# The sweeps and searches are left out: they take minutes under the detector, and run one actor at a time.
# Without GORACE every process would sleep for a second as it exits. Vetting is done by make test.
race: ## the short tests, under the race detector
	GORACE="atexit_sleep_ms=0 $$GORACE" $(GO_TEST) -race -vet=off -short \
		$$($(GO) list ./... | grep -Ev 'testkit/(faults|internal/(interleave|oracle|liveness))$$')

# Only the root module has C of its own. The benchmark would spend a minute on compiling SQLite.
# Two caches hold absolute paths, and would send the linter to the files of another checkout: its own, and under
# -trimpath Go's cache of what cgo writes. So the first is kept here, and packages that use cgo are not trimmed.
lint_packages = packages=$$($(GO) list -f '{{if $(1)}}.{{slice .ImportPath (len .Module.Path)}}{{end}}' ./...) && \
	$(GO) vet $$packages && golangci-lint run --allow-serial-runners $$packages
lint: export GOLANGCI_LINT_CACHE = $(abspath $(BIN))/lint-cache
lint: ## gofmt, go vet and golangci-lint, on every module
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	for module in $(MODULES); do ( \
		cd $$module && { [ $$module = . ] || export CGO_ENABLED=0; } && $(call lint_packages,not .CgoFiles) \
	) || exit; done
	export CGO_ENABLED=1 GOFLAGS="$$GOFLAGS -trimpath=false" && $(call lint_packages,.CgoFiles)

# The C library is left out, since it needs a C compiler for the target.
CROSS ?= arm 386 riscv64
CROSS_PACKAGES ?= $$($(GO) list ./... | grep -v '/capi$$')
cross: ## go vet for 32-bit and RISC-V machines
	for arch in $(CROSS); do \
		CGO_ENABLED=0 GOARCH=$$arch $(GO) vet $(CROSS_PACKAGES) || exit; \
	done

generate: ## the command's copy of the table of metrics
	$(GO) test ./core/collector/internal/metrics -count=1 -update

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 18

clean:
	rm -rf bin dist

FORCE:

include $(wildcard *.mk */*.mk */*/*.mk)

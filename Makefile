GO ?= go
BIN ?= bin

.PHONY: build demo test race lint clean

build: bin/steadq

# Go knows what is out of date.
$(BIN)/%: FORCE
	CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(VERSION_LDFLAGS)' -o $@ ./cmd/$*

demo: bin/steadq
	@docs/demo.sh bin/steadq

test:
	$(GO) test ./...

race:
	$(GO) test -race -short ./...

MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */*/go.mod))

lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	for module in $(MODULES); do (cd $$module && $(GO) vet ./... && golangci-lint run --allow-serial-runners ./...) || exit 1; done

clean:
	rm -rf bin dist

FORCE:

include $(wildcard */*.mk */*/*.mk)

# `make run ARGS='--maxmemory 1gb'` passes flags to the server, and
# `make bench BENCH='speed density'` chooses suites (`BENCH=--help` lists them).
GO ?= go
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: run build test lint bench

run: build
	bin/tandem $(ARGS)

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/tandem ./cmd/tandem

# TESTFLAGS=-race adds the race detector, which needs a C compiler.
test:
	$(GO) test $(TESTFLAGS) ./...

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run
	cd bench && $(GO) vet ./... && $(GOLANGCI_LINT) run

bench: build
	cd bench && $(GO) run . $(BENCH)

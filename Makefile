# `make run ARGS='--maxmemory 1gb'` passes flags to the server, and
# `make bench BENCH='speed density'` chooses suites (`BENCH=--help` lists them).
GO ?= go
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: run build test lint bench dist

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

# One archive for each platform in dist/, with a static binary and the manual.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	rm -rf dist
	set -e; version=$$($(GO) run ./cmd/tandem --version | cut -d' ' -f2); \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=tandem-$$version-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch $(GO) build -trimpath -ldflags=-s -o dist/$$name/tandem ./cmd/tandem; \
		cp -R LICENSE $(wildcard *.md) docs dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

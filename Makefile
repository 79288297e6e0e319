# `make run ARGS='--maxmemory 1gb'` passes flags to the server, and
# `make bench BENCH='speed density'` chooses suites (`BENCH=--help` lists them).
GO ?= go
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.PHONY: docs soak fuzz run build test lint bench dist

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

# Mixed traffic on both ports, under eviction, for SOAK_TIME.
SOAK_TIME ?= 2m
soak:
	$(GO) test $(TESTFLAGS) ./internal/soak -count=1 -timeout=0 -v -duration=$(SOAK_TIME) -seed=$$(date +%s)

# Every fuzz target whose name matches FUZZ, for FUZZ_TIME each.
FUZZ ?= .
FUZZ_TIME ?= 2m
fuzz:
	set -e; for package in $$(grep -rl --include='*_test.go' '^func Fuzz' . | xargs -n1 dirname | sort -u); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' $$package/*_test.go | grep -E '$(FUZZ)'); do \
			echo "$$package $$target"; \
			$(GO) test $(TESTFLAGS) $$package -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=10x; \
		done; \
	done

# Regenerates docs/commands.md from the command table.
docs:
	$(GO) test ./resp -run TestCommandReferenceIsCurrent -update

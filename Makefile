# `make run ARGS='--maxmemory 1gb'` passes flags to the server, and
# `make bench BENCH='speed density'` chooses suites (`BENCH=--help` lists them).
GO ?= go
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

.PHONY: compat docs soak fuzz run build test lint bench profile dist

run: build
	bin/tandem $(ARGS)

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/tandem ./cmd/tandem

# TESTFLAGS=-race adds the race detector, which needs a C compiler.
test:
	$(GO) test -pgo=off $(TESTFLAGS) ./...

lint:
	$(GO) vet -pgo=off ./...
	$(GOLANGCI_LINT) run
	cd bench && $(GO) vet ./... && $(GOLANGCI_LINT) run

# Real Python, PHP, Node.js and Java clients, installed on first use. It needs Debian, micromamba and Node.js 26.
DEPS ?= $(CURDIR)/.deps
compat: build
	internal/compat/clients/setup "$(DEPS)"
	$(GO) test ./internal/compat/clients -count=1 -v -tandem="$(CURDIR)/bin/tandem" -deps="$(DEPS)"

bench: build
	cd bench && $(GO) run . $(BENCH)

# Records cmd/tandem/default.pgo, by which the compiler optimises the server.
profile:
	set -e; dir=$$(mktemp -d); trap 'rm -r $$dir' EXIT; \
	CGO_ENABLED=0 $(GO) build -trimpath -pgo=off -tags=profile -o $$dir/tandem ./cmd/tandem; \
	$(GO) run -C bench . speed interfaces collections shapes cluster --servers tandem --tandem $$dir/tandem --rounds 1 --seconds 1 >/dev/null; \
	$(GO) tool pprof -proto -output cmd/tandem/default.pgo $$dir/*.pprof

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

# A cluster to try, until Ctrl-C: PRIMARIES nodes and then REPLICAS more, with RESP
# from port PORT on, memcached 100 above that and the dashboard 200 above.
PRIMARIES ?= 3
REPLICAS ?= 3
PORT ?= 7001
.PHONY: cluster cluster-test
cluster: build
	@set -e; dir=$$(mktemp -d); pids=; export TANDEM_CLUSTER_SECRET=$$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n'); \
	trap 'kill -9 $$pids 2>/dev/null || true; rm -rf $$dir' EXIT; trap 'exit 0' INT TERM; \
	for n in $$(seq 0 $$(($(PRIMARIES) + $(REPLICAS) - 1))); do \
		port=$$(($(PORT) + n)); role="--join 127.0.0.1:$(PORT)"; \
		[ $$n != 0 ] || role=--cluster; [ $$n -lt $(PRIMARIES) ] || role="$$role --replica"; \
		bin/tandem $$role --dir $$dir/$$port --port $$port --memcache-port $$((port + 100)) --http-port $$((port + 200)) \
			--maxmemory 256mb $(ARGS) 2>$$dir/$$port.log & pids="$$pids $$!"; \
		bin/tandem cluster status --server 127.0.0.1:$$port --wait --timeout 30s >/dev/null || { cat $$dir/$$port.log; exit 1; }; \
	done; \
	bin/tandem cluster status --server 127.0.0.1:$(PORT); \
	echo "Try redis-cli -c -p $(PORT), or http://127.0.0.1:$$(($(PORT) + 200)). Logs are in $$dir. Ctrl-C ends it all."; \
	wait

# Real processes that grow, shrink, die and are cut off, under load. See docs/cluster.md.
CLUSTER_TEST ?= .
CLUSTER_KEYS ?= 1000000
CLUSTER_LOAD_TIME ?= 20s
cluster-test: build
	$(GO) test ./cluster/trial -count=1 -timeout=0 -v -run='$(CLUSTER_TEST)' -tandem=$(CURDIR)/bin/tandem -keys=$(CLUSTER_KEYS) -load-time=$(CLUSTER_LOAD_TIME)

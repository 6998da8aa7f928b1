# `make test` needs only Go. `make tools` installs what test-all, lint and bench need.

GO             ?= go
FLOTILLA_TOOLS ?= $(HOME)/.cache/flotilla-tools
PLATFORMS      ?= $(shell $(GO) env GOOS)/$(shell $(GO) env GOARCH)
EXAMPLE        ?= examples/quickstart
DIST           ?= dist
TESTFLAGS      ?=
export FLOTILLA_TOOLS

# Everything is compiled as for a release, and so only once. The race detector needs cgo.
export CGO_ENABLED := $(if $(findstring -race,$(TESTFLAGS)),1,0)
export GOFLAGS     := $(filter-out -trimpath,$(shell $(GO) env GOFLAGS)) -trimpath

.PHONY: build run estate ui page estates test test-all test-long test-pulumi lint tools dist bench chaos stalls simulate runners record

build:
	$(GO) build -o bin/ ./cmd/...

run: build
	bin/flotilla -chdir=$(EXAMPLE) init
	bin/flotilla -chdir=$(EXAMPLE) apply -auto-approve

# Builds six stacks in one run, and then plans a change to the first that replaces objects in the others.
estate: build
	bin/flotilla -chdir=examples/estate init -all
	bin/flotilla -chdir=examples/estate apply -all -auto-approve
	bin/flotilla -chdir=examples/estate plan -all -var=range=10.1.0.0/16

ui: estate
	bin/flotilla -chdir=examples/estate ui

# What this builds is committed, so that no other target needs Node.js.
page:
	.ci/tools.d/page.sh
	npm --prefix internal/cli/web run --silent build

test:
	$(GO) test -timeout 20m $(TESTFLAGS) ./...

# Only the tests that `make test` leaves out: those in files with the tag realtools.
REAL_TESTS = $(shell grep -rlE --include='*_test.go' '^//go:build (.* )?realtools' cmd internal pkg test)

test-all:
	$(GO) test -tags realtools -timeout 30m $(TESTFLAGS) \
		-run "^($$(sed -nE 's/^func (Test[A-Za-z0-9_]*)\(.*/\1/p' $(REAL_TESTS) | paste -sd'|' -))\$$" \
		$(addprefix ./,$(sort $(dir $(REAL_TESTS))))

# The same with the tools that take longest to compile: Jaeger, and Pulumi's YAML host and Terraform bridge.
test-long:
	FLOTILLA_TEST_LONG=1 $(MAKE) tools test-all

# All of Pulumi's conformance programs, scenarios and Automation API drivers, of which test-all runs a share.
test-pulumi:
	$(GO) test -tags realtools -timeout 0 -count 1 -v $(TESTFLAGS) ./test/pulumi -whole

# The linter's cache holds absolute paths, so each checkout has its own.
lint: export GOLANGCI_LINT_CACHE = $(FLOTILLA_TOOLS)/lint-cache$(CURDIR)
lint:
	$(FLOTILLA_TOOLS)/conda/bin/golangci-lint run --allow-serial-runners
	$(GO) vet -tags realtools ./...
	.ci/tools.d/page.sh
	npm --prefix internal/cli/web run --silent check

tools:
	@set -e; for script in .ci/tools.d/*.sh; do echo "$$script"; "$$script"; done

# Static binaries in dist/OS_ARCH. For other machines: make dist PLATFORMS='linux/arm64 darwin/arm64'
# VERSION overrides the version that Go takes from git.
STAMP = $(if $(VERSION),-X github.com/flotilla-iac/flotilla/internal/platform/buildinfo.version=$(VERSION))

dist:
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; echo "$(DIST)/$${os}_$$arch"; \
		GOOS=$$os GOARCH=$$arch $(GO) build -ldflags='-s -w $(STAMP)' -o "$(DIST)/$${os}_$$arch/" ./cmd/...; \
		cp LICENSE "$(DIST)/$${os}_$$arch/"; \
	done

# BENCH picks benchmarks by name. BENCHFLAGS is for those of test/bench: see its doc.go.
BENCH ?= .
BENCHMARK = $(GO) test -tags realtools -timeout 0 -p 1 -v -run '^$$' -bench '$(BENCH)' -benchtime 1x $(TESTFLAGS)

bench:
	$(BENCHMARK) ./test/bench $(BENCHFLAGS)
	$(BENCHMARK) $$($(GO) list -tags realtools ./test/... | grep -v /test/bench$$)

chaos:
	$(GO) test -timeout 0 -count 1 -v -parallel 5 $(TESTFLAGS) -run RandomFaults ./test/chaos -runs 200

# Stalls of 5, 14 and 60 s of each process, with the default lease, cutoff and quarantine.
stalls:
	$(GO) test -timeout 0 -count 1 -v -parallel 12 $(TESTFLAGS) -run AStall ./test/chaos -defaults

simulate:
	$(GO) test -tags realtools -timeout 0 -count 1 -v $(TESTFLAGS) ./test/simulation -schedules 10000 -projects 25

# Kills a runner in the middle of an apply: 100 times on s3, 20 on each other backend with a journal, 5 under OpenTofu, 50 with a Pulumi program.
runners:
	$(GO) test -tags realtools -timeout 0 -count 1 -v -parallel 4 $(TESTFLAGS) -run AKilledRunner ./test/chaos -runners 100

# Generated estates: -changed against plans of all stacks, and apply -all against OpenTofu stack by stack.
estates:
	$(GO) test -tags realtools -timeout 0 -count 1 -v $(TESTFLAGS) -run 'ChangedLeavesOut|GeneratedEstates' ./test/e2e -estates 20 -commits 20

# Asks OpenTofu again for the answers that `make test` replays.
record:
	$(GO) test -tags realtools -timeout 30m -count 1 -run '^TestRecordings$$' $(TESTFLAGS) ./test/differential -update

-include deploy/deploy.mk

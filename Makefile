# Everything that a target installs goes under .tools, which `./...` does not enter.
TOOLS := $(CURDIR)/.tools

# A version that conda-forge has, built with at least the Go of go.mod.
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

# A long-term release that conda-forge has.
MYSQL_VERSION := 8.4.2
MYSQL := .tools/mysql/version-$(MYSQL_VERSION)

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := .tools/apidiff-$(APIDIFF_VERSION)/apidiff

# Each release gets a folder for its source and its binary.
RELEASES := $(addprefix .tools/releases/,$(shell grep '^[0-9a-f]' integration/releases.txt))

# Each pom in integration/jars becomes a folder of jars with the same name.
JARS := $(patsubst integration/jars/%.pom.xml,.tools/jars/%,$(wildcard integration/jars/*.pom.xml))

# Each requirements file in integration/python becomes a virtual environment with the same name.
# They are kept apart because the emulators' pins clash.
VENVS := $(patsubst integration/python/%.txt,.tools/python/%/installed,$(wildcard integration/python/*.txt))
ZETASQL := .tools/python/zetasql/zetasql.cwasm
PYTHON_FILES := $(shell find integration -name '*.py')

# A module of its own, which `./...` does not enter.
KUBERNETES := integration/kubernetes

# Cloud SDKs would otherwise probe metadata addresses while tests run.
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION := true
export AWS_EC2_METADATA_DISABLED := true

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
DIST ?= dist
ARCHIVE = tailrace-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

.PHONY: build dist demo test test-live bench bench-decode bench-cores lint apidiff e2e e2e-tools tools upgrade fixtures clean

build:
	go build -o bin/tailrace ./cmd/tailrace

# For a release, add GOFLAGS=-trimpath. It is not the default because it compiles every dependency anew.
dist:
	rm -rf "$(DIST)/$(ARCHIVE)"
	go build -ldflags '-s -w -X main.stampedVersion=$(VERSION)' -o "$(DIST)/$(ARCHIVE)/tailrace" ./cmd/tailrace
	cp -R README.md docs deploy "$(DIST)/$(ARCHIVE)"
	tar -czf "$(DIST)/$(ARCHIVE).tar.gz" -C "$(DIST)" "$(ARCHIVE)"
	rm -r "$(DIST)/$(ARCHIVE)"

demo: build
	bin/tailrace demo $(ARGS)

# These tests of ./applier compute for long, and for several times as long under the race detector.
LONG_TESTS := TestAWeekOfStreamingIntoBigQuery|TestBudgetSurvivesACrashLoop|TestADayOfStreamingIntoSnowflake|TestTablesAreTheSameHoweverTheStreamIsCut
# These run in full without the race detector. It sees their first 100 schedules and their first history.
SAMPLED_TESTS := ^TestSimulation$$|^TestSimulatedCrashAtEveryStep$$
BEYOND_THE_SAMPLE := ^TestSimulation$$/^[0-9]{3,}$$|^TestSimulatedCrashAtEveryStep$$/^[1-9]

# `make lint` runs all of go vet. The part that `go test` runs would analyse every dependency again.
test:
	go test -vet=off -race -timeout 20m -skip '$(LONG_TESTS)|$(BEYOND_THE_SAMPLE)' ./...
	go test -vet=off -run '$(LONG_TESTS)|$(SAMPLED_TESTS)' ./applier

# Runs the conformance suite in the account that the TAILRACE_* settings name.
test-live:
	go test -tags live -count 1 -timeout 120m -v ./integration/live $(ARGS)

# ARGS goes to the benchmark, as in: make bench ARGS='-parts throughput -runs 5'
bench: build e2e-tools
	go run -tags e2e ./integration/bench $(ARGS)

bench-decode:
	go test -run '^$$' -bench DecodeAndFold -cpu 1 -benchmem ./applier $(ARGS)

bench-cores:
	go test -run '^$$' -bench OneTable -benchtime 2x ./applier $(ARGS)

lint: $(GOLANGCI_LINT) .tools/python/lint/installed
	@unformatted=$$(find . -name '.?*' -prune -o -name '*.go' -exec gofmt -l {} +) || exit 1; \
	if [ -n "$$unformatted" ]; then echo "Run gofmt -w on:"; echo "$$unformatted"; exit 1; fi
	go vet -tags e2e,live ./...
	$(GOLANGCI_LINT) run ./...
	go vet -C $(KUBERNETES) ./...
	cd $(KUBERNETES) && "$(CURDIR)/$(GOLANGCI_LINT)" run ./...
	.tools/python/lint/bin/ruff check --no-cache --extend-select ANN,B,I integration
	.tools/python/lint/bin/ruff format --no-cache --check $(PYTHON_FILES)
	.tools/python/lint/bin/mypy --strict --ignore-missing-imports --cache-dir .tools/mypy $(PYTHON_FILES)

# Fails if a Go program that compiled against a release would not compile against this checkout.
apidiff: $(APIDIFF) $(RELEASES:=/source)
	go run -tags e2e ./integration/apicheck $(APIDIFF) $(RELEASES:=/source)

# The slowest come first, so that none runs alone at the end.
E2E_PACKAGES := $(addprefix ./integration/,. bigquery snowflake zetasql ...)

# ARGS goes to `go test`, as in: make e2e ARGS='-run DeadLetter'
e2e: build e2e-tools $(APIDIFF) $(RELEASES:=/tailrace)
	go test -C $(KUBERNETES) -vet=off -count 1 -v ./...
	APIDIFF="$(CURDIR)/$(APIDIFF)" go test -tags e2e -vet=off -count 1 -p 3 -timeout 25m -v $(E2E_PACKAGES) $(ARGS)

# The part of e2e that upgrades from each release.
upgrade: build e2e-tools $(RELEASES:=/tailrace)
	go test -tags e2e -count 1 -v ./integration/upgrade $(ARGS)

e2e-tools: $(JARS) $(filter-out %/lint/installed,$(VENVS)) $(ZETASQL) .tools/promtool .tools/compose/bin/docker-compose $(MYSQL)
	@integration/install-postgres.sh "$(TOOLS)/postgres"
	@integration/install-mariadb.sh "$(TOOLS)/mariadb"

# All that lint, apidiff and e2e install. After this, they can run at the same time.
tools: e2e-tools $(GOLANGCI_LINT) .tools/python/lint/installed $(APIDIFF) $(RELEASES:=/source)

fixtures: e2e-tools
	go run -tags e2e ./integration/capture .tools internal/decode/testdata/postgres

# Each run takes a new seed and prints it. To use one again: make chaos ARGS='-seed 7'
.PHONY: chaos bounds
chaos: build e2e-tools
	go test -tags e2e -count 1 -timeout 60m -v ./integration/chaos -run Chaos -full -seed 0 $(ARGS)

bounds: build e2e-tools
	go test -tags e2e -count 1 -timeout 60m -v ./integration/chaos -run Bounds -full $(ARGS)

clean:
	rm -rf bin dist .tools

.tools/promtool:
	integration/install-promtool.sh "$(TOOLS)/promtool"

.tools/compose/bin/docker-compose:
	integration/install-compose.sh "$(TOOLS)/compose"

$(MYSQL):
	integration/install-mysql.sh $(MYSQL_VERSION) "$(TOOLS)/mysql"
	touch $@

$(GOLANGCI_LINT):
	integration/install-golangci-lint.sh $(GOLANGCI_LINT_VERSION) "$(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)"

$(APIDIFF):
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(RELEASES:=/source): .tools/releases/%/source:
	integration/unpack-release.sh $* $@

# The compiler's flags are those of `build`, so the dependencies come from the build cache.
$(RELEASES:=/tailrace): %/tailrace: | %/source
	go build -C $*/source -buildvcs=false -o ../tailrace ./cmd/tailrace

# A first line such as "# python=3.13" asks for that version, from conda-forge if the machine lacks it.
.tools/python/%/installed: integration/python/%.txt
	integration/install-python.sh $< $(@D)
	touch $@

# ZetaSQL comes as WebAssembly. Compiling it takes up to a minute, so that is done once.
$(ZETASQL): .tools/python/zetasql/installed
	$(@D)/bin/python integration/zetasql/zetasql_service.py $@ </dev/null

# The folder gets its name last, so an interrupted download never looks complete.
.tools/jars/%: integration/jars/%.pom.xml
	@command -v mvn >/dev/null || { echo "mvn is missing: install Maven and Java 17 or later (Debian: apt-get install maven)"; exit 1; }
	rm -rf $@ $@.partial
	mvn --batch-mode --quiet --strict-checksums --file $< -Dmaven.repo.local="$(TOOLS)/maven" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$(CURDIR)/$@.partial"
	mv $@.partial $@

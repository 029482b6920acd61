# One setting for every target, so that build, test and lint share one build cache.
export CGO_ENABLED := 0

# Property tests draw the same cases every time. With 0 they draw new ones.
export RAPID_SEED ?= 1

# The linter's cache holds absolute paths. One entry from a checkout that was moved or removed stops it from
# recognising any generated file, so each place that the source is checked out to gets a cache of its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)

GOLANGCI_LINT ?= golangci-lint
PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: run build install dist test test-all lint generate soak peers bench

run: ## Start the demo
	go run -ldflags='-X main.stamped=$(VERSION)' ./cmd/server

build: ## Write bin/drover
	go build -ldflags='-s -w -X main.stamped=$(VERSION)' -o bin/drover ./cmd/server

install: build ## Copy the binary to PREFIX/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install bin/drover '$(DESTDIR)$(PREFIX)/bin/drover'

dist: ## Write an archive for each of PLATFORMS into dist/
	GOFLAGS=-trimpath scripts/dist '$(VERSION)' $(PLATFORMS)

# Tests make much garbage and keep little, so collecting it less often saves time for little memory.
test test-all: export GOGC ?= 400

# Several packages mostly wait for a browser or a server, so two run for each core.
test: ## Run all but the slow tests
	go test -p $$((2 * $$(getconf _NPROCESSORS_ONLN))) -short -timeout 30m ./...

test-all: ## Run every test; DROVER_TEST_BROWSER=required fails instead of skipping where Chromium is missing
	go test -timeout 60m ./...

lint: ## Check the generated code, then vet and lint
	go tool templ generate -check
	go vet ./...
	$(GOLANGCI_LINT) run ./...

soak: build ## Run 200 jobs at once and two campaigns through failing calls and killed servers, on SQLite and on a PostgreSQL that crashes
	go run ./e2e/soak
	.ci/with-postgres go run ./e2e/soak -postgres

peers: build ## Have OpenTofu and gcloud work on the sandbox beside Drover; installs both into .tools
	e2e/peers/run check

bench: build ## Print Drover's times and memory beside theirs, and time a campaign
	e2e/peers/run bench

generate: ## Turn .templ files into Go
	go tool templ generate

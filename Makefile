# One setting for every target, so that build, test and lint share one build cache.
export CGO_ENABLED := 0

GOLANGCI_LINT ?= golangci-lint

.PHONY: run build test lint generate

run: ## Start the demo
	go run ./cmd/server

build: ## Write bin/drover
	go build -ldflags='-s -w' -o bin/drover ./cmd/server

test: ## Run every test; DROVER_TEST_BROWSER=required fails instead of skipping where Chromium is missing
	go test ./...

lint: ## Check the generated code, then vet and lint
	go tool templ generate -check
	go vet ./...
	$(GOLANGCI_LINT) run ./...

generate: ## Turn .templ files into Go
	go tool templ generate

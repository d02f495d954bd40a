# Targets that need a broker start a throwaway one, unless SPRINGHARE_BROKER
# holds the amqp:// URL of another.

MODULES := $(sort $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/.*' -not -path '*/testdata/*')))
TAGS := chaos,interop
CHAOS_VERSIONS := 4.2.5 3.10.8
WITHBROKER := $(CURDIR)/bin/withbroker
REQUIRE := SPRINGHARE_REQUIRE_BROKER=1

# The same folder as Go's os.UserCacheDir.
CACHE := $(if $(filter Darwin,$(shell uname)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))/springhare
LINT_VERSION := 2.15.0
LINT := $(CACHE)/bin/golangci-lint

# $(call each,COMMAND) runs COMMAND in every module, and fails if it did in any.
each = status=0; for module in $(MODULES); do (cd $$module && $(1)) || status=1; done; exit $$status

# $(call example,NAME) builds first, as go run would not pass a signal on.
example = go build -C "examples/$(1)" -o "$(CURDIR)/bin/examples/$(1)" && exec "$(WITHBROKER)" -spring "bin/examples/$(1)" $(ARGS)

.PHONY: help test demo example chaos interop bench lint runner

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-8s %s\n", $$1, $$2}' Makefile

test: runner ## Run the tests of all modules with -race; ARGS go to go test
	@$(REQUIRE) "$(WITHBROKER)" $(MAKE) --no-print-directory test-modules

demo: runner ## Show round robin and fair dispatch on a real broker
	@$(call example,demo)

example: runner ## Run examples/NAME, as in make example NAME=demo
	@test -n "$(NAME)" -a -d "examples/$(NAME)" || { echo "NAME must be one of:" $(notdir $(patsubst %/,%,$(wildcard examples/*/))) >&2; exit 2; }
	@$(call example,$(NAME))

chaos: runner ## Run the full fault table on RabbitMQ 4.2.5, then 3.10.8 (needs micromamba)
	@for version in $(CHAOS_VERSIONS); do \
		echo "RabbitMQ $$version"; \
		$(REQUIRE) SPRINGHARE_RABBITMQ_VERSION=$$version "$(WITHBROKER)" \
			go test -tags chaos -count=1 -p 1 -timeout 2h -v ./internal/rig ./internal/chaos $(ARGS) || exit; \
	done

interop: runner ## Exchange messages with RabbitMQ's Java client
	@javac -version >/dev/null 2>&1 || scripts/apt-install default-jdk-headless
	@test -e /usr/share/java/amqp-client.jar || scripts/apt-install librabbitmq-client-java
	@$(REQUIRE) "$(WITHBROKER)" go test -tags interop -count=1 ./internal/interop $(ARGS)

bench: runner ## Run the benchmarks, passing ARGS
	@cd internal/bench && "$(WITHBROKER)" go run . $(ARGS)

lint: ## Run golangci-lint and go vet on all modules
	@"$(LINT)" version 2>/dev/null | grep -qF 'version $(LINT_VERSION) ' || { \
		echo "Installing golangci-lint $(LINT_VERSION) into $(CACHE)/bin"; \
		GOBIN="$(CACHE)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); }
	@$(call each,"$(LINT)" run --config "$(CURDIR)/.golangci.yml" --build-tags $(TAGS) ./...)
	@$(call each,go vet -tags $(TAGS) ./...)

# Built rather than started by go run, which would swallow exit codes.
runner:
	@go build -o "$(WITHBROKER)" ./internal/rig/withbroker

.PHONY: test-modules
test-modules:
	@$(call each,go test -race -count=1 ./... $(ARGS))

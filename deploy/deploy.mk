# The farm of deploy/compose.yaml. The Makefile includes this file.

DOCKER ?= docker
COMPOSE ?= $(DOCKER) compose
WORKERS ?= 2
FARM_USER ?= admin
FARM_BUILD ?= deploy/build

FLOTILLA_SECRETS ?= $(CURDIR)/deploy/secrets
FLOTILLA_NATS_PORT ?= 4222
FLOTILLA_OTLP_PORT ?= 4318
FLOTILLA_JAEGER_PORT ?= 16686
FLOTILLA_COORDINATOR_IMAGE ?= flotilla-coordinator
FLOTILLA_WORKER_IMAGE ?= flotilla-worker
FLOTILLA_FARMKEYS_IMAGE ?= flotilla-farmkeys

farm_compose = FLOTILLA_SECRETS='$(FLOTILLA_SECRETS)' $(COMPOSE) -f deploy/compose.yaml
farm_image = $(DOCKER) build -q -f deploy/Dockerfile $(if $(FLOTILLA_BASE_IMAGE),--build-arg BASE='$(FLOTILLA_BASE_IMAGE)') \
	--build-arg PROGRAM=$(1) -t '$(2)' '$(FARM_BUILD)'
farm_client = $(FLOTILLA_SECRETS)/clients/$(FARM_USER)

.PHONY: images keys up down

images:
	mkdir -p '$(FARM_BUILD)/home'
	GOOS=linux $(GO) build -ldflags='-s -w' -o '$(FARM_BUILD)/' ./cmd/coordinator ./cmd/worker ./deploy/farmkeys
	$(call farm_image,coordinator,$(FLOTILLA_COORDINATOR_IMAGE))
	$(call farm_image,worker,$(FLOTILLA_WORKER_IMAGE))
	$(call farm_image,farmkeys,$(FLOTILLA_FARMKEYS_IMAGE))

keys:
	$(GO) run ./deploy/farmkeys generate -dir '$(FLOTILLA_SECRETS)' -client '$(FARM_USER)'

up: images keys
	$(farm_compose) up --detach --wait --scale worker=$(WORKERS)
	$(farm_compose) exec -T nats nats-server --signal reload=1
	@printf '\nThe farm is up. To use it:\n\n'
	@echo "export FLOTILLA_NATS_URL=tls://127.0.0.1:$(FLOTILLA_NATS_PORT) FLOTILLA_NATS_USER=$(FARM_USER)" \
		"FLOTILLA_NATS_PASSWORD_FILE='$(farm_client)/password' FLOTILLA_NATS_CA='$(farm_client)/ca.pem'" \
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:$(FLOTILLA_OTLP_PORT) FLOTILLA_TRACE_URL=http://127.0.0.1:$(FLOTILLA_JAEGER_PORT)"

down: keys
	$(farm_compose) down

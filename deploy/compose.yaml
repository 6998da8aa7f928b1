# A Flotilla farm on one machine. Start it with "make up", which builds the
# images and makes the keys; see docs/operations.md.
name: flotilla

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

x-check: &check
  interval: 2s
  timeout: 5s
  retries: 30

x-daemon: &daemon
  <<: *service
  pull_policy: never
  cap_drop: [ALL]
  healthcheck:
    <<: *check
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]

x-fleet: &fleet
  FLOTILLA_NATS_URL: tls://nats:4222
  FLOTILLA_NATS_CA: /etc/flotilla/ca.pem
  FLOTILLA_NATS_PASSWORD_FILE: /etc/flotilla/password
  FLOTILLA_ETCD_ENDPOINTS: https://etcd:2379
  FLOTILLA_ETCD_CA: /etc/flotilla/ca.pem
  FLOTILLA_ETCD_CERT: /etc/flotilla/cert.pem
  FLOTILLA_ETCD_KEY: /etc/flotilla/key.pem
  FLOTILLA_HTTP_ADDR: ":8080"
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-servers: &servers
  nats: {condition: service_healthy}
  etcd-roles: {condition: service_completed_successfully}

services:
  nats:
    <<: *service
    image: ${FLOTILLA_NATS_IMAGE:-nats:2.15.3-alpine}
    entrypoint: [nats-server, --config, /etc/flotilla/nats.conf]
    ports: ["127.0.0.1:${FLOTILLA_NATS_PORT:-4222}:4222"]
    volumes:
      - ./nats.conf:/etc/flotilla/nats.conf:ro
      - ${FLOTILLA_SECRETS:-./secrets}/nats:/etc/flotilla/nats:ro
      - nats:/data
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  etcd:
    <<: *service
    image: ${FLOTILLA_ETCD_IMAGE:-gcr.io/etcd-development/etcd:v3.7.4}
    entrypoint:
      - etcd
      - --data-dir=/var/lib/etcd/data
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --cert-file=/etc/flotilla/etcd/cert.pem
      - --key-file=/etc/flotilla/etcd/key.pem
      - --trusted-ca-file=/etc/flotilla/etcd/ca.pem
      - --client-cert-auth
      - --enable-grpc-gateway=false
      - --auto-compaction-retention=10m
      - --quota-backend-bytes=8589934592
      - --log-level=warn
    environment:
      ETCDCTL_ENDPOINTS: https://127.0.0.1:2379
      ETCDCTL_CACERT: /etc/flotilla/root/ca.pem
      ETCDCTL_CERT: /etc/flotilla/root/cert.pem
      ETCDCTL_KEY: /etc/flotilla/root/key.pem
    volumes:
      - ${FLOTILLA_SECRETS:-./secrets}/etcd:/etc/flotilla/etcd:ro
      - ${FLOTILLA_SECRETS:-./secrets}/root:/etc/flotilla/root:ro
      - etcd:/var/lib/etcd
    healthcheck:
      <<: *check
      test: [CMD, etcdctl, get, health]

  etcd-roles:
    image: ${FLOTILLA_FARMKEYS_IMAGE:-flotilla-farmkeys}
    pull_policy: never
    command: [farmkeys, grant, -dir, /etc/flotilla, "https://etcd:2379"]
    volumes: ["${FLOTILLA_SECRETS:-./secrets}/root:/etc/flotilla/root:ro"]
    depends_on:
      etcd: {condition: service_healthy}

  jaeger:
    <<: *service
    image: ${FLOTILLA_JAEGER_IMAGE:-jaegertracing/jaeger:2.12.0}
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports:
      - 127.0.0.1:${FLOTILLA_JAEGER_PORT:-16686}:16686
      - 127.0.0.1:${FLOTILLA_OTLP_PORT:-4318}:4318
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:16686/api/v3/services"]

  coordinator:
    <<: *daemon
    image: ${FLOTILLA_COORDINATOR_IMAGE:-flotilla-coordinator}
    deploy: {replicas: 2}
    environment:
      <<: *fleet
      FLOTILLA_NATS_USER: coordinator
      FLOTILLA_ACCESS_FILE: /etc/flotilla/access.hcl
      FLOTILLA_STATE_KEY_FILE: /etc/flotilla/state.key
    volumes: ["${FLOTILLA_SECRETS:-./secrets}/coordinator:/etc/flotilla:ro"]
    depends_on: *servers

  worker:
    <<: *daemon
    image: ${FLOTILLA_WORKER_IMAGE:-flotilla-worker}
    deploy: {replicas: 2}
    # A provider's children that lose their parent must be reaped.
    init: true
    # A worker that is told to stop first finishes its calls.
    stop_grace_period: 1h
    env_file: ${FLOTILLA_SECRETS:-./secrets}/worker/env
    environment:
      <<: *fleet
      FLOTILLA_NATS_USER: worker
    volumes:
      - ${FLOTILLA_SECRETS:-./secrets}/worker:/etc/flotilla:ro
      - plugins:/home/flotilla
    # Workers stop first, while their results can still be committed.
    depends_on:
      coordinator: {condition: service_healthy}

volumes:
  nats:
  etcd:
  plugins:

# The registry on Postgres. docs/docker.md walks through it.
name: agent-registry

services:
  registry:
    build: &image
      context: .
      args: [COMMIT]
    command:
      - serve
      - --allow-network=${AGENTS_SUBNET:-172.29.84.0/24}
      # Where host.docker.internal leads: on Docker Engine, then on Docker Desktop.
      - --allow-network=${HOST_GATEWAY:-172.17.0.1}/32
      - --allow-network=${HOST_GATEWAY:-192.168.65.254}/32
    environment:
      AGENT_REGISTRY_DATABASE_URL: postgresql://registry@/registry?host=/var/run/postgresql
      # These come from your shell or a .env file, if they are set there.
      AGENT_REGISTRY_SECRET_KEY:
      AGENT_REGISTRY_FALLBACK_SECRET_KEY:
      AGENT_REGISTRY_PUBLIC_URL:
    extra_hosts:
      - host.docker.internal:host-gateway
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8420}:8420
    volumes:
      - registry-data:/data
      - postgres-socket:/var/run/postgresql
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 25s # relayed calls get --call-grace to finish
    init: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    ulimits:
      nofile: 65536 # Each held lease and each watcher is a connection.

  # Postgres has no network. The only way in is its socket, on a volume that only the registry shares.
  postgres:
    image: postgres:17
    network_mode: none
    environment:
      POSTGRES_USER: registry
      # The image insists on a password, though its socket asks for none. This one is random, and nobody needs it.
      POSTGRES_PASSWORD_FILE: /proc/sys/kernel/random/uuid
    volumes:
      - postgres-data:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the short-lived server of the first start also answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=registry]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  # An example agent, started only when asked for by name.
  translator:
    profiles: [example]
    build: *image
    entrypoint: [python, /demo/agent.py]
    command: [--name=In a container, --host=0.0.0.0, --url=http://translator:9001]
    environment:
      AGENT_REGISTRY_URL: http://registry:8420
      AGENT_REGISTRY_TOKEN:
    volumes:
      - ./examples/demo:/demo:ro
    healthcheck:
      disable: true
    init: true

networks:
  default:
    ipam:
      config:
        - subnet: ${AGENTS_SUBNET:-172.29.84.0/24}

volumes:
  registry-data:
  postgres-data:
  postgres-socket:

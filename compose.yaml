# Recado, with Docker. Nothing here needs editing.
#
#   docker compose up                            start, and show the QR; after `git pull`, upgrade
#   RECADO_HOST=192.168.1.20 docker compose up   the same, and let a laptop and a phone in at that address
#   RECADO_BACKEND=demo docker compose up        try it with no phone
#   ./recado status                              any command
#
# Settings (docs/settings.md) come from the shell, or from a file named .env beside this one.
name: recado

# A name with no value is passed on if it is set. Keys and tokens are further down, each with the service that needs it.
x-settings: &settings {
  RECADO_BACKEND, RECADO_HOST, RECADO_MCP_PORT, RECADO_CONSOLE_PORT, RECADO_FLOWER_PORT, RECADO_MCP_URL,
  RECADO_CONSOLE_URL, RECADO_TOOLSET, RECADO_MIN_FREE_MB, RECADO_TIMEZONE, RECADO_LOCALE, RECADO_REGION,
  RECADO_APPROVAL, RECADO_MAX_CHATS_PER_HOUR, RECADO_MAX_SENDS_PER_HOUR, RECADO_MIN_SECONDS_BETWEEN_SENDS,
  RECADO_TRANSCRIPTION, RECADO_MODEL, RECADO_LANGUAGE, RECADO_DEVICE, RECADO_THREADS, RECADO_SHORT_WINDOW,
  RECADO_MODEL_IDLE_SECONDS, RECADO_TRANSCRIPTION_URL, RECADO_TRANSCRIPTION_MODEL, RECADO_TRANSCRIBE_DAYS,
  RECADO_SEND_ALL_AUDIO, RECADO_MEDIA_BUDGET_MB, RECADO_TRANSCRIBE_GROUPS, RECADO_BASE_VOCABULARY,
  RECADO_MEDIA_RETENTION_DAYS, RECADO_MESSAGE_RETENTION_DAYS, RECADO_SEARCH_MODEL, RECADO_KEEP_DISAPPEARING,
  RECADO_EVOLUTION_URL, RECADO_EVOLUTION_INSTANCE, RECADO_WEBHOOK_PORT, RECADO_WEBHOOK_URL, RECADO_NEW_ARCHIVE,
  RECADO_OAUTH, RECADO_WHATSAPP_VERSION, RECADO_ASSISTANT_URL }

x-container: &container
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-recado: &recado
  <<: *container
  image: ${COMPOSE_PROJECT_NAME}:local # setup builds it
  pull_policy: never
  init: true
  environment: *settings
  extra_hosts: ["host.docker.internal:host-gateway"]
  depends_on:
    setup: {condition: service_completed_successfully, restart: true}

x-health-checks:
  - &fetch "import sys, urllib.request as web; web.urlopen('http://127.0.0.1:' + sys.argv[1])"
  - &connect "import sys, socket; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"

services:
  # Runs at each start, then exits: migrates, and leaves each service its own secrets in its own volume.
  setup:
    <<: *recado
    build: {context: ., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: recado service setup
    restart: "no"
    environment:
      <<: *settings
      RECADO_AGENT_TOKEN:
      RECADO_OWNER_TOKEN:
      RECADO_WEBHOOK_SECRET:
      RECADO_ALERT_URL:
      RECADO_DATABASE_URL: host=/run/postgresql user=postgres dbname=postgres
      RECADO_REDIS_URL: redis://redis
    network_mode: none
    volumes:
      - postgres-socket:/run/postgresql
      - setup:/data/setup
      - transfers:/data/transfers # for the copy of the database before an upgrade
      - gateway:/data/gateway
      - ingest:/data/ingest
      - worker:/data/worker
      - flower:/data/flower
      - guard:/data/guard
      - mcp:/data/mcp
      - console:/data/console
      - assistant:/data/assistant
      - owner:/data/owner:ro
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  # Holds the one WhatsApp session.
  gateway:
    <<: *recado
    extends: {file: deploy/ports.yaml, service: "gateway-${RECADO_BACKEND:-neonize}"}
    command: recado service gateway
    environment: {<<: *settings, RECADO_PROXY, RECADO_EVOLUTION_KEY}
    networks: [queue, default]
    volumes: ["gateway:/data/gateway", "gateway-socket:/data/run/gateway", "media:/data/media:ro"] # files to attach
    stop_grace_period: 15s
    healthcheck: {test: [CMD, python, -c, *connect, /data/run/gateway/socket]}

  # Moves events from Redis into Postgres, and hands jobs to Celery.
  ingest:
    <<: *recado
    command: recado service ingest
    networks: [queue, database]
    volumes: ["ingest:/data/ingest:ro"]

  # Celery: downloads, documents, embeddings, imports and clean-up.
  worker:
    <<: *recado
    command: recado service worker
    environment: {<<: *settings, RECADO_PROXY}
    networks: [queue, database, default]
    volumes: ["worker:/data/worker", "media:/data/media", "transfers:/data/transfers", "models:/models"]

  # Celery: voice notes to text. For more of them: docker compose up --scale transcriber=2
  transcriber:
    <<: *recado
    command: recado service transcriber
    environment: {<<: *settings, RECADO_TRANSCRIPTION_KEY}
    networks: [queue, database, default]
    volumes: ["worker:/data/worker", "media:/data/media", "models:/models"]

  # Shows what Celery is doing. Its password is the owner's token.
  flower:
    <<: *recado
    command: recado service flower
    networks: [queue, default]
    volumes: ["flower:/data/flower:ro", "owner:/data/owner:ro"]
    ports: ["127.0.0.1:${RECADO_FLOWER_PORT:-5555}:${RECADO_FLOWER_PORT:-5555}"]
    healthcheck: {test: [CMD, python, -c, *fetch, "${RECADO_FLOWER_PORT:-5555}/healthcheck"]}

  # The only path to the gateway: previews, approval, throttles and the do-not-contact list.
  guard:
    <<: *recado
    command: recado service guard
    networks: [database]
    volumes:
      - guard:/data/guard:ro
      - gateway-socket:/data/run/gateway
      - agent-socket:/data/run/agent
      - owner-socket:/data/run/owner
    healthcheck: {test: [CMD, python, -c, *connect, /data/run/owner/socket]}

  # MCP and REST for agents, on port 8765: on loopback, unless RECADO_HOST is set.
  mcp:
    <<: *recado
    extends: {file: deploy/ports.yaml, service: "mcp${RECADO_HOST:+-published}"}
    command: recado service mcp
    networks: [database, default, funnel]
    volumes: ["mcp:/data/mcp:ro", "media:/data/media:ro", "models:/models:ro", "agent-socket:/data/run/agent"]
    healthcheck: {test: [CMD, python, -c, *fetch, "${RECADO_MCP_PORT:-8765}/healthz"]}

  # The owner's pages, on port 8766: on loopback, unless RECADO_HOST is set.
  console:
    <<: *recado
    extends: {file: deploy/ports.yaml, service: "console${RECADO_HOST:+-published}"}
    command: recado service console
    networks: [database, default]
    volumes:
      - console:/data/console
      - media:/data/media
      - transfers:/data/transfers
      - models:/models:ro
      - owner:/data/owner # the owner's token, once the console has replaced it
      - owner-socket:/data/run/owner
    healthcheck: {test: [CMD, python, -c, *fetch, "${RECADO_CONSOLE_PORT:-8766}/healthz"]}

  # Optional: answers chosen chats with a language model. docker compose --profile assistant up
  assistant:
    <<: *recado
    profiles: [assistant]
    command: recado service assistant
    environment: {<<: *settings, RECADO_ASSISTANT_KEY}
    volumes: ["assistant:/data/assistant"]

  # Optional: a public address for mcp, and for nothing else. See docs/hosted-apps.md.
  funnel:
    <<: *container
    profiles: [funnel]
    image: tailscale/tailscale:stable
    hostname: recado
    entrypoint: [sh, -c, 'printf %s "$$SERVE" > /tmp/serve.json && exec /usr/local/bin/containerboot']
    environment:
      TS_AUTHKEY:
      TS_AUTH_ONCE: "true"
      TS_STATE_DIR: /var/lib/tailscale
      TS_SERVE_CONFIG: /tmp/serve.json
      SERVE: >-
        {"TCP": {"443": {"HTTPS": true}}, "AllowFunnel": {"$${TS_CERT_DOMAIN}:443": true},
        "Web": {"$${TS_CERT_DOMAIN}:443": {"Handlers": {"/": {"Proxy": "http://mcp:${RECADO_MCP_PORT:-8765}"}}}}}
    networks: [funnel]
    volumes: ["funnel:/var/lib/tailscale"]

  # The archive. The superuser's password is random and kept nowhere: setup comes in by the socket, which it alone mounts.
  postgres:
    <<: *container
    image: postgres:18
    user: postgres
    entrypoint: [sh, -c, 'exec env POSTGRES_PASSWORD="$$(cat /proc/sys/kernel/random/uuid)" docker-entrypoint.sh postgres']
    environment:
      POSTGRES_INITDB_ARGS: >-
        --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8
        --auth-local=trust --auth-host=scram-sha-256
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql", "postgres-socket:/run/postgresql"]
    shm_size: 256m
    stop_grace_period: 30s
    healthcheck: {test: [CMD, pg_isready, --quiet, --host=127.0.0.1], interval: 3s, start_period: 5m}

  # The queues. It keeps nothing on disk: the gateway's spool and Postgres hold everything.
  redis:
    <<: *container
    image: redis:8
    user: redis
    command: [redis-server, --save, "", --protected-mode, "no", --loglevel, warning]
    networks: [queue]
    tmpfs: [/data]
    labels: {recado.backend: "${RECADO_BACKEND:-neonize}"} # a change empties it, so the demo and an account never mix
    healthcheck: {test: [CMD, redis-cli, ping], interval: 3s, start_period: 1m}

networks:
  database: {internal: true}
  queue: {internal: true}
  funnel:

volumes: {
  postgres, media, transfers, models, funnel,
  setup, gateway, ingest, worker, flower, guard, mcp, console, assistant, owner,
  postgres-socket, gateway-socket, agent-socket, owner-socket }

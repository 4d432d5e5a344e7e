# docs/operating-the-service.md explains the set-up. The passwords come from .env, and have no defaults.
name: tuyere

x-tuyere: &tuyere
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  logging: &logging
    driver: local

x-shared: &shared
  TUYERE_DATABASE_URL: postgresql://tuyere:${POSTGRES_PASSWORD:?set it in .env, in letters and digits}@postgres:5432/tuyere
  TUYERE_UI_AUTH: &login tuyere:${UI_PASSWORD:?set it in .env}

x-ui-health: &ui-health
  test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]
  interval: 15s
  timeout: 10s
  start_period: 5m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    logging: *logging
    environment:
      POSTGRES_USER: tuyere
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, in letters and digits}
      POSTGRES_INITDB_ARGS: --data-checksums
    ports: ["127.0.0.1:${SQL_PORT:-5433}:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tuyere]
      interval: 5s
      start_period: 1m

  prefect:
    <<: *tuyere
    command: [tuyere, serve, --ui-only]
    environment:
      <<: *shared
      TUYERE_UI_HOST: 0.0.0.0
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck: *ui-health

  service:
    <<: *tuyere
    command: [tuyere, serve]
    environment:
      <<: *shared
      TUYERE_PREFECT_URL: http://prefect:4200/api
      TUYERE_PAGE_HOST: 0.0.0.0
      TUYERE_PAGE_URL: ${TUYERE_PAGE_URL:-http://127.0.0.1:4210}
      TUYERE_PAGE_AUTH: ${TUYERE_PAGE_AUTH:-}
      TUYERE_SOURCE_URL: ${TUYERE_SOURCE_URL:-}
      TUYERE_DASK_SCHEDULER: ${TUYERE_DASK_SCHEDULER:-}
      TUYERE_SMTP_HOST: ${TUYERE_SMTP_HOST:-}
      TUYERE_SMTP_PORT: ${TUYERE_SMTP_PORT:-}
      TUYERE_SMTP_SECURITY: ${TUYERE_SMTP_SECURITY:-}
      TUYERE_SMTP_USER: ${TUYERE_SMTP_USER:-}
      TUYERE_SMTP_PASSWORD: ${TUYERE_SMTP_PASSWORD:-}
      TUYERE_SMTP_CA_FILE: ${TUYERE_SMTP_CA_FILE:-}
      TUYERE_SMTP_TIMEOUT_S: ${TUYERE_SMTP_TIMEOUT_S:-}
    ports: ["127.0.0.1:4210:4210"]
    volumes:
      - home:/data
      - { type: bind, source: ./plant.toml, target: /data/plant.toml, read_only: true }
    depends_on:
      prefect: { condition: service_healthy }
    healthcheck:
      test: [CMD, tuyere, status]
      interval: 5m
      timeout: 1m
      start_period: 15m

  # `docker compose up demo`: the simulated plant, with its own database, UI, plant page and mail catcher.
  demo:
    <<: *tuyere
    profiles: [demo]
    command: [tuyere, demo, --serve, --mail-catcher, "mail:1025"]
    environment:
      TUYERE_UI_AUTH: *login
      TUYERE_UI_HOST: 0.0.0.0
      TUYERE_PAGE_HOST: 0.0.0.0
      TUYERE_PAGE_URL: http://127.0.0.1:4211
      TUYERE_PAGE_AUTH: ${TUYERE_PAGE_AUTH:-}
    ports: ["127.0.0.1:4201:4200", "127.0.0.1:4211:4210"]
    volumes: ["demo:/data"]
    depends_on:
      mail: { condition: service_healthy }
    healthcheck: *ui-health

  mail:
    image: axllent/mailpit:v1.27
    profiles: [demo]
    user: nobody
    environment:
      MP_DISABLE_VERSION_CHECK: "true"
      MP_SMTP_DISABLE_RDNS: "true"
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 5s

volumes:
  database:
  prefect:
  home:
  demo:

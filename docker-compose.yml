# A farm on one machine. Make its three secrets once, then start it:
#
#   for name in RAYFARM_TOKEN RAYFARM_JOIN_TOKEN POSTGRES_PASSWORD; do
#     echo "$name=$(openssl rand -hex 24)"; done > .env
#   docker compose up
#
# One worker takes every core, and holds one copy of each scene. To try several, divide the cores:
#
#   WORKERS=4 WORKER_CPUS=2 docker compose up
name: rayfarm

x-rayfarm: &rayfarm
  build: .
  init: true # Reaps the processes that Ray leaves to their grandparent.
  restart: unless-stopped
  shm_size: 2gb # Ray's object store. With Docker's 64 MB it would fall back to a slow file.
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: rayfarm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of docker-compose.yml}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rayfarm]
      interval: 5s
      retries: 12

  server:
    <<: *rayfarm
    command: [serve, --host, 0.0.0.0, --cpus, "0"]
    environment:
      RAYFARM_TOKEN: ${RAYFARM_TOKEN:?see the top of docker-compose.yml}
      RAYFARM_JOIN_TOKEN: ${RAYFARM_JOIN_TOKEN:?see the top of docker-compose.yml}
      RAYFARM_DATABASE_URL: postgresql+psycopg://rayfarm@database/rayfarm
      PGPASSWORD: ${POSTGRES_PASSWORD:?see the top of docker-compose.yml}
    ports: ["127.0.0.1:${RAYFARM_PORT:-8000}:8000"]
    volumes: ["data:/data"]
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/readyz", timeout=4)
      interval: 5s
      timeout: 10s
      start_period: 2m

  worker:
    <<: *rayfarm
    command: [worker, --server, "http://server:8000"]
    environment:
      RAYFARM_JOIN_TOKEN: ${RAYFARM_JOIN_TOKEN:?see the top of docker-compose.yml}
    scale: ${WORKERS:-1}
    cpus: ${WORKER_CPUS:-0} # A worker starts as many threads as this quota allows. 0 is no limit.
    volumes: ["cache:/cache"] # Shared, so that the kernels are compiled once.
    depends_on:
      server: { condition: service_healthy }
    healthcheck:
      # A worker runs a Ray node exactly while it is joined.
      test:
        - CMD
        - python
        - -c
        - import psutil; assert any(p.name() == "raylet" for p in psutil.process_iter())
      interval: 15s
      timeout: 10s
      start_period: 2m

volumes:
  cache:
  data:
  database:

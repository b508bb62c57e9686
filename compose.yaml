# The service on PostgreSQL; with the profile `cluster`, also Dask. See docs/deployment.md.
name: lasso

x-lasso: &lasso
  image: lasso-service:local
  pull_policy: never # the name is this machine's, not a registry's
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-sources: &sources "${SOURCE_DIR:-./sources}:/sources:ro"
x-password: &password "${POSTGRES_PASSWORD:?choose a password for PostgreSQL, and keep it in .env}"

services:
  service:
    build: .
    <<: *lasso
    environment:
      LASSO_DATABASE_URL: postgresql://lasso@postgres/lasso
      PGPASSWORD: *password # apart from the URL, where it would need escaping
      LASSO_API_KEYS: ${LASSO_API_KEYS:-}
      LASSO_ALLOWED_HOSTS: ${LASSO_ALLOWED_HOSTS:-}
      LASSO_SOURCE_ROOTS: /sources
      LASSO_DASK_SCHEDULER: ${LASSO_DASK_SCHEDULER:-}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data", *sources]
    networks: [default, store, cluster]
    stop_grace_period: 35s # longer than LASSO_DRAIN_SECONDS
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: lasso
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [store]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lasso]
      interval: 2s
      retries: 30
    restart: unless-stopped

  scheduler:
    <<: *lasso
    profiles: [cluster]
    command: dask scheduler --host scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    networks: [cluster]
    healthcheck:
      disable: true

  worker:
    <<: *lasso
    profiles: [cluster]
    # Dask's limit is a share of the container's. By default it would be one thread's share among the host's cores.
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0.9 --no-dashboard --dashboard-address 127.0.0.1:0
    mem_limit: ${WORKER_MEMORY:-2g}
    environment:
      POLARS_MAX_THREADS: 1
    volumes: [*sources]
    networks: [cluster]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      disable: true
    depends_on: [scheduler]

# Dask runs the code of whoever reaches it, so its network leads nowhere else.
networks:
  store:
    internal: true
  cluster:
    internal: true

volumes:
  data:
  postgres:

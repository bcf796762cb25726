# A team's whole stack on one host. README.md says how to start it.
name: churn

x-product: &product
  image: monthly-churn
  pull_policy: never
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?Set it in deployments/.env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?Set it in deployments/.env}

x-bucket: &bucket
  <<: *keys
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-client: &client
  <<: *bucket
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: churn:${PREFECT_PASSWORD:?Set it in deployments/.env}
  MLFLOW_TRACKING_URI: http://mlflow:5000

x-health: &health
  interval: 10s
  retries: 30

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: churn
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deployments/.env}
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, which is closed until the databases are made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, churn, --dbname, prefect]

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only S3 asks for keys, so its other parts stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.telemetry=false -master.volumeSizeLimitMB=1000 -volume.max=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["seaweedfs:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  bucket:
    <<: *product
    build: {context: .., dockerfile: deployments/Dockerfile}
    pull_policy: build
    restart: on-failure
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('churn', exist_ok=True)"]
    environment: *bucket
    depends_on:
      seaweedfs: {condition: service_healthy}

  prefect:
    <<: *product
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deployments/.env}
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://churn@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: churn:${PREFECT_PASSWORD:?Set it in deployments/.env}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]

  mlflow:
    <<: *product
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --artifacts-destination s3://churn/mlflow
      --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
    environment:
      <<: *bucket
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in deployments/.env}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://churn@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:5000/health')"]

  # Dask runs whatever it is sent, so it publishes no port.
  dask-scheduler:
    <<: *product
    command: dask scheduler --port 8786 --no-dashboard

  dask-worker:
    <<: *product
    command: dask worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 3GiB --no-dashboard
    environment:
      <<: *bucket
      MALLOC_TRIM_THRESHOLD_: "268435456"
      MALLOC_MMAP_THRESHOLD_: "33554432"
    # Above Dask's own limit, so that Dask restarts a worker before the kernel kills it.
    deploy: {replicas: 2, resources: {limits: {memory: 4G}}}
    depends_on: [dask-scheduler]

  deploy:
    <<: *product
    restart: "no"
    command: >-
      churn deploy --work-pool churn
      --set storage.url=s3://churn/workspace --set cluster.address=tcp://dask-scheduler:8786
    environment: *client
    depends_on:
      prefect: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  worker:
    <<: *product
    command: prefect worker start --pool churn
    environment:
      <<: *client
      # For settings such as source.url = "env:CHURN_SOURCE_URL".
      CHURN_SOURCE_URL:
      CHURN_PUBLISH_URL:
      CHURN_SCHEDULE_WEBHOOK:
    depends_on:
      deploy: {condition: service_completed_successfully}
      mlflow: {condition: service_healthy}
      dask-worker: {condition: service_started}

configs:
  databases:
    content: CREATE DATABASE mlflow;

volumes:
  postgres:
  seaweedfs:

# What `churn deploy` registers at the default settings, for teams that use `prefect deploy`.
# churn_flows/deployments.py is the source, and a test keeps this file equal to it.
name: churn

# The worker has the product installed, so it fetches no code.
pull: []

definitions:
  shared: &shared
    name: churn
    parameters:
      workspace: "{{ $CHURN_WORKSPACE }}"
      overrides: []
    work_pool:
      name: churn
      job_variables:
        env:
          DO_NOT_TRACK: "1"
          PREFECT_SERVER_ANALYTICS_ENABLED: "false"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_LOGGING_EXTRA_LOGGERS: "churn"
          PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW: "ignore"
          MLFLOW_DISABLE_TELEMETRY: "true"
          MLFLOW_DISABLE_AGENT_HINT: "true"
          MLFLOW_MODEL_CATALOG_URI: ""
          MLFLOW_UV_AUTO_DETECT: "false"
          MLFLOW_LOGGING_LEVEL: "WARNING"
          MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR: "false"
          MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT: "true"
          GX_ANALYTICS_ENABLED: "false"

deployments:
  - <<: *shared
    entrypoint: churn_flows.monthly.monthly
    schedules:
      - cron: 0 6 2 * *
        timezone: UTC
  - <<: *shared
    entrypoint: churn_flows.monthly.score
  - <<: *shared
    entrypoint: churn_flows.backfill.backfill

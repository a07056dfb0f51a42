# Dagster's settings. `ab-assets run` and `ab-assets ui` copy this file to .ab/dagster/ if none is there.
telemetry:
  enabled: false

nux:
  enabled: false

# Messages go to each run's event log. Capturing stdout as well would start two processes for every run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

python_logs:
  managed_python_loggers: [ab_assets]
  python_log_level: INFO

run_queue:
  max_concurrent_runs: 4
  dequeue_interval_seconds: 1

retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 90

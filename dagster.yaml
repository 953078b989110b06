# For `dagster dev` in this folder. `ebbline ui` keeps an instance of its own in the project.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 1

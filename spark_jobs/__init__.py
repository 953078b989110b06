"""What is computed: tables in, tables out. Knows nothing of files, servers or Dagster."""

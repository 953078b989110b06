"""The one answer to "what is stale?", for `run`, `status`, the assets and the sensor."""

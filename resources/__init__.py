"""The outside world: settings, Spark, files, HBase, the lake and the warehouse."""

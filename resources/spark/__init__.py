"""One lazy Spark session for each process."""

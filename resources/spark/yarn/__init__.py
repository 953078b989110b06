"""Spark on YARN, with nothing but Java on the workers."""

"""The little in which DuckDB and Spark differ, so that a peer's SQL is written once."""

import os

import duckdb


class DuckDB:
    name = "duckdb"

    def parquet(self, path):
        return f"'{path}'"

    def csv(self, view, files):
        duckdb.read_csv(list(map(str, files))).create_view(view)

    def hold(self, view, query):
        duckdb.sql(f"create or replace table {view} as {query}")

    def write(self, query, path):
        duckdb.sql(query).write_parquet(str(path))

    def write_and_hold(self, view, query, path):
        self.hold(view, query)
        self.write(f"from {view}", path)

    def expect_small_queries(self):
        duckdb.sql("set preserve_insertion_order = false")


class Spark:
    name = "spark"

    def __init__(self):
        from pyspark.sql import SparkSession

        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = SparkSession.builder.config("spark.ui.enabled", False)
        self.session = builder.config("spark.driver.memory", "8g").getOrCreate()

    def parquet(self, path):
        return f"parquet.`{path}`"

    def csv(self, view, files):
        self.session.read.csv(list(map(str, files)), header=True).createTempView(view)

    def hold(self, view, query):
        self.session.sql(query).localCheckpoint().createOrReplaceTempView(view)

    def write(self, query, path):
        self.session.sql(query).write.parquet(str(path))

    def write_and_hold(self, view, query, path):
        self.write(query, path)
        self.session.read.parquet(str(path)).createTempView(view)

    def expect_small_queries(self):
        self.session.conf.set("spark.sql.shuffle.partitions", os.cpu_count())


ENGINES = {each.name: each for each in (DuckDB, Spark)}

"""Churn the MapReduce job's way: every start event becomes 24 keys, again for each window."""

from datetime import timedelta
from itertools import product

from pyspark.sql import functions as F

from benchmarks.peers import totals
from benchmarks.peers.cells import COUNTS, WINDOWS, labels
from spark_jobs.kernels.breakdowns import BREAKDOWNS, DIMENSIONS


def run(spark, folder, days, out):
    user, cell = ["app", "user_id"], ["breakdown", *DIMENSIONS]
    keys = [f"struct({labels(name, kept)})" for name, each in BREAKDOWNS.items() for kept in each]

    def starts(day):
        return spark.session.read.parquet(f"{folder}/events/{day}.parquet").where("event = 'start'")

    def memberships(day):
        return starts(day).selectExpr(*user, f"inline(array({', '.join(keys)}))").distinct()

    for day, window in product(days, WINDOWS):
        in_cell = memberships(day).withColumn("retained_in_cell_users", F.lit(1))
        in_app = starts(day).select(user).distinct().withColumn("retained_users", F.lit(1))
        cohort = memberships(day - timedelta(window)).withColumn("cohort_users", F.lit(1))
        met = cohort.join(in_cell, user + cell, "left").join(in_app, user, "left")
        counts = [F.count(name).alias(name) for name in COUNTS]
        met.groupBy("app", *cell).agg(*counts).write.parquet(f"{out}/{day}-{window}")
    return out, totals.CHURN

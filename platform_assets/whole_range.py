"""A range of days ranked as one period, for `export best_sellers --whole` and the report.

It is the rule of `spark_jobs/top_products.py`, without the wait for Spark. A test holds the two
to the same rows.
"""

from collections.abc import Iterator
from datetime import date

import polars as pl

from platform_assets.project import Project
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.totals import sum_of_known
from spark_jobs.order_sums import ORDER_SUMS
from spark_jobs.sales import BEST_SELLERS

_COLUMNS = ["segment", "product_id", "product_name", "quantity", "amount"]


def best_sellers_over(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    first, top, files = max(first, project.settings.start), project.settings.top, project.lake.files
    last = project.as_of(BEST_SELLERS.name, ORDER_SUMS.name, last, first)
    held: list[pl.DataFrame] = []
    for day, parts in project.parts(ORDER_SUMS.name).items():
        if parts and first <= day <= last:
            sums = files.read(parts, _COLUMNS).drop_nulls(["product_id", top.by])
            held.append(sums.cast({pl.Categorical: pl.String}))
            # Added up now and then, so that memory grows with the products and not with the days.
            if sum(map(len, held)) > max(files.rows_per_task, 2 * len(held[0])):
                held = [_by_product(held)]
    if held:
        in_category = _by_product(held)
        overall = _by_product([in_category.with_columns(segment=pl.lit(ALL))])
        rank = pl.col(top.by).rank("min" if top.ties == "all" else "ordinal", descending=True)
        yield (
            pl.concat([in_category, overall])
            .sort("product_id")
            .with_columns(rank=rank.over("segment"), period=pl.lit("whole"), period_start=first)
            .filter(pl.col("rank") <= top.n)
            .rename({"segment": "category"})
        )


def _by_product(frames: list[pl.DataFrame]) -> pl.DataFrame:
    products = pl.concat(frames, how="vertical_relaxed").group_by("segment", "product_id")
    return products.agg(pl.min("product_name"), sum_of_known("quantity"), sum_of_known("amount"))

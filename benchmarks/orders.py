"""Orders beside their peers, the strongest first, and over a year."""

import shutil

from benchmarks.measure import (
    compare,
    ebbline,
    exported_totals,
    from_cold,
    make_cold,
    python,
    show,
)
from benchmarks.peers import totals
from benchmarks.workload import DATA, LINES, day, order_files, order_lines, products, write_project

_FIRST, _LAST = day(30), day(59)
# `run --only` takes whole pipelines, so these are selected as in the UI.
_AS_THE_PEERS = ("order_files", "products", "order_lines", "top_order_lines")
_AS_THE_PEERS += ("order_sums", "top_products", "warehouse_top_products")


def orders(scratch):
    folder = write_project(DATA / "orders", order_files(range(30, 60), LINES), _FIRST)
    peers = {
        name: python("peers", "orders", engine, folder, _FIRST, _LAST)
        for name, engine in (("DuckDB", "duckdb"), ("Spark SQL", "spark"))
    }

    def beside_the_peers(work, ours):
        sums = exported_totals(folder, "top_order_lines", totals.ORDERS, _FIRST, _LAST)
        for name, other in peers.items():
            compare(work, ours, sums, name, other)

    make_cold(folder)
    selected = python("embedded", folder, _FIRST, _LAST, *_AS_THE_PEERS)
    beside_the_peers("Orders, 30 days, the peers' three tables", selected)
    beside_the_peers("Orders, 30 days, all tables", from_cold(folder))
    for table in ("order_lines", "top_order_lines", "top_products"):
        options = ("--from", _LAST, "--output", scratch / "day.csv")
        show(f"`export {table}`, a day", ebbline(folder, "export", table, *options))


def shop_year(scratch):
    """Builds a year, and times its 3rd day and its 365th."""
    folder = DATA / "year"
    shutil.rmtree(folder, ignore_errors=True)
    write_project(
        folder, [("products.csv", products()), ("orders/0.parquet", order_lines(0, LINES))]
    )
    for on in range(1, 365):
        if is_timed := on in (2, 364):
            ebbline(folder, "run")
        order_lines(on, LINES).write_parquet(folder / "orders" / f"{on}.parquet")
        if is_timed:
            show(f"Orders, one more day on {day(on):%B} {day(on).day}", ebbline(folder, "run"))
    whole = ("--whole", "--output", scratch / "whole.csv")
    show("`export best_sellers --whole`, a year", ebbline(folder, "export", "best_sellers", *whole))

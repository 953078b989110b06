"""The same rows in other files, and inputs of awkward shapes."""

import polars as pl

from benchmarks.churn import CHURN
from benchmarks.measure import from_cold, show, show_cost
from benchmarks.workload import (
    DATA,
    USERS,
    Population,
    day,
    event_files,
    in_pieces,
    order_lines,
    products,
    write_project,
)


def _three_days(suffix):
    return event_files([0, 1, 7], USERS, suffix, seed=4)


def _churn(project, files):
    return from_cold(write_project(DATA / project, files), *CHURN)


def formats(_scratch):
    usual = _churn("three-csv", _three_days("csv"))
    show("Churn, three days from cold as three CSV files", usual)
    others = {
        "one JSON Lines file": (("events/all.jsonl", rows) for _, rows in _three_days("jsonl")),
        "6,000 CSV files": in_pieces(_three_days("csv"), 2000),
        "three Parquet files": _three_days("parquet"),
    }
    for shape, files in others.items():
        ours = _churn(shape.lower().replace(",", "").replace(" ", "-"), files)
        show_cost(f"The same as {shape}", ours, "three CSV files", usual)


def skew(_scratch):
    def with_a_bot():
        for name, rows in _three_days("parquet"):
            bot = rows.head(10**6).with_columns(user_id=pl.lit("bot"), event=pl.lit("start"))
            yield name, pl.concat([rows, bot])

    def one_order():
        yield "products.csv", products()
        yield "orders/one.csv", order_lines(0, 10**6).with_columns(order_id=pl.lit("one"))

    show("Churn, three days with a bot of a million events a day", _churn("bot", with_a_bot()))
    show("One order of a million lines", from_cold(write_project(DATA / "one-order", one_order())))


def large_file(_scratch):
    def rows():
        population = Population(USERS, 5)
        return (("events/all.csv", population.events(on)) for on in range(21))

    folder = write_project(DATA / "large", rows())
    size = (folder / "events" / "all.csv").stat().st_size
    show(f"Reading one CSV file of {size / 1e9:.1f} GB", from_cold(folder, *CHURN, "--to", day(0)))

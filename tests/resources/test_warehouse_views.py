"""The views of totals, and the tables of periods."""

from decimal import Decimal

import polars as pl

from spark_jobs.kernels.breakdowns import ALL
from tests.manual import examples
from tests.resources.warehouse_rig import DAY, NEXT, churn, copies, server, target

__all__ = ["server", "target"]

_COLUMN_OF = {"channel": "channel", "version": "version", "area": "isp", "plan": "segment"}


def cells(day, breakdowns, window, app):
    total = churn(day, [ALL]).with_columns(window_days=window, app=pl.lit(app))
    for breakdown in breakdowns:
        yield (rows := total.with_columns(breakdown=pl.lit(breakdown)))
        for column in ("platform", _COLUMN_OF[breakdown]):
            yield rows.with_columns(pl.lit("x").alias(column), cohort_users=pl.col("window_days"))


def test_churn_has_one_total_whichever_breakdowns_each_day_has(target):
    for chosen in (
        {DAY: ["plan"], NEXT: list(_COLUMN_OF)},
        {DAY: ["version", "area"], NEXT: ["area"]},
    ):
        keys = [(day, window, app) for day in chosen for window in (7, 14) for app in (ALL, "a")]
        for day, breakdowns in chosen.items():
            rows = [r for d, w, app in keys if d == day for r in cells(day, breakdowns, w, app)]
            target.replace("churn", day, pl.concat(rows, how="vertical_relaxed"))
        totals = target.sql("select day, window_days, app, cohort_users from churn_totals")
        assert sorted((str(day), *rest) for day, *rest in totals) == [
            (str(day), *rest, 3) for day, *rest in keys
        ]

    if target.server:
        plan = target.sql("explain select * from churn_totals")
        tables = [row[2] for row in plan if row[1] == "PRIMARY"]
        assert tables == ["dim_kpi", "dim_date", "dim_app", "fact_churn", "cohort_date"]
    else:
        plan = str(target.sql("explain query plan select * from churn_totals"))
        assert plan.count("AND area_id=? AND isp_id=?)") == 2


def test_the_totals_of_retention_and_cohorts(target):
    for copy, rolled_up, columns in (
        (
            "retention",
            {"platform": [ALL, ALL, "x"], "channel": [ALL, "x", ALL]},
            "cohort_day cohort app days_since cohort_users retained_users lapsed_users",
        ),
        (
            "cohorts",
            {"dimension": [ALL, "plan", "plan"], "segment": [ALL, "x", ALL]},
            "name cohort_start app periods_since cohort_users retained_users "
            "retained_later_users amount complete",
        ),
    ):
        target.replace(copy, DAY, copies()[copy][DAY][:3].with_columns(pl.DataFrame(rolled_up)))
        with target.connect() as connection:
            found = connection.exec_driver_sql(f"select * from {copy}_totals")
            assert list(found.keys()) == columns.split()
            assert [row.cohort_users for row in found] == [0]


def test_money_flags_and_empty_figures(target):
    most = Decimal("9" * 24 + ".0001")
    figures = {
        "cohort_users": [0, None, 2**40],
        "amount": pl.Series([most, None, Decimal("-0.0001")], dtype=pl.Decimal(28, 4)),
        "complete": [True, False, False],
    }
    target.replace("cohorts", DAY, copies()["cohorts"][DAY][:3].with_columns(pl.DataFrame(figures)))
    assert target.sql(f"select {', '.join(figures)} from cohorts order by periods_since") == [
        (0, most if target.server else 1e24, 1),
        (None, None, 0),
        (2**40, Decimal("-0.0001") if target.server else -0.0001, 0),
    ]
    counters = copies()["event_counters"][NEXT].with_columns(value=pl.Series([None, 0]))
    target.replace("event_counters", NEXT, counters)
    assert target.sql("select value from counters order by name") == [(0,), (None,)]


def test_a_dashboards_queries_run_and_its_filters_have_an_index(target):
    target.fill()
    for query in examples("sql settings"):
        target.sql(query)
    for table, column, filters in (
        ("sales", "period", "period = 'month' and dimension = '(all)'"),
        ("sales", "period_start", "period_start = '2026-01-01'"),
        ("best_sellers", "period", "period = 'year' and category = '(all)'"),
        ("best_sellers", "period_start", "period_start = '2026-01-01'"),
        ("cohorts_totals", "name", "name = 'buyers'"),
        ("cohorts", "cohort_start", "cohort_start = '2026-01-01'"),
    ):
        explain = "explain" if target.server else "explain query plan"
        plan = target.sql(f"{explain} select * from {table} where {filters}")
        assert f"_by_{column}" in str(plan), filters

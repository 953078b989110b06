"""The views. None depends on the settings, and each lets a reader's filter reach the indexes."""

from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from resources.warehouse.schema import DIMENSIONS, MEASURES, Schema
from spark_jobs.churn import CHURN
from spark_jobs.cohorts import COHORTS
from spark_jobs.columns import Table
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.retention import RETENTION


def definition(schema: Schema, name: str) -> sa.Select[Any]:
    return {
        "churn": _churn(schema),
        "churn_totals": _churn_totals(schema),
        "retention_totals": _totals(schema, RETENTION, "platform", "channel"),
        "cohorts_totals": _totals(schema, COHORTS, "dimension", "segment"),
    }[name.removeprefix(schema.prefix)]


def _churn(schema: Schema) -> sa.Select[Any]:
    fact, day = schema["fact_churn"], schema["dim_date"]
    cohort_day = day.alias("cohort_date")
    star = fact.join(day, day.c.date_id == fact.c.date_id)
    star = star.join(cohort_day, cohort_day.c.date_id == fact.c.cohort_date_id)
    columns: dict[str, Any] = {"day": day.c.day, "cohort_day": cohort_day.c.day}
    for name, values in DIMENSIONS.items():
        dimension = schema[f"dim_{name}"]
        star = star.join(dimension, dimension.c[f"{name}_id"] == fact.c[f"{name}_id"])
        columns |= {value: dimension.c[value] for value in values}
    columns |= _figures(fact)
    return sa.select(*(columns[n].label(n) for n in CHURN.exported)).select_from(star)


def _churn_totals(schema: Schema) -> sa.Select[Any]:
    """Every breakdown has the same total, and days may differ in theirs: the first is taken.

    Each fact is found by its whole key, so the time does not grow with the number of cells.
    """
    fact, day, kpi, app = (schema[n] for n in ("fact_churn", "dim_date", "dim_kpi", "dim_app"))
    cohort_day, twin, earlier = day.alias("cohort_date"), fact.alias("twin"), kpi.alias("earlier")
    cell = {"date_id": day.c.date_id, "app_id": app.c.app_id} | {
        f"{name}_id": _id_of_all(schema, name) for name in DIMENSIONS if name not in ("kpi", "app")
    }
    earlier_total = (
        sa.select(sa.literal(1))
        .select_from(_InOrder(earlier, twin, sa.true()))
        .where(earlier.c.segment == ALL, earlier.c.window_days == kpi.c.window_days)
        .where(earlier.c.kpi_id < kpi.c.kpi_id, twin.c.kpi_id == earlier.c.kpi_id)
        .where(*(twin.c[name] == fact.c[name] for name in cell))
        .limit(1)
    )
    tables: list[sa.FromClause] = [kpi, day, app, fact, cohort_day]
    return (
        sa.select(day.c.day, cohort_day.c.day.label("cohort_day"), kpi.c.window_days, app.c.app)
        .add_columns(*(figure.label(name) for name, figure in _figures(fact).items()))
        .select_from(reduce(lambda left, right: _InOrder(left, right, sa.true()), tables))
        .where(kpi.c.segment == ALL, fact.c.kpi_id == kpi.c.kpi_id)
        .where(*(fact.c[name] == value for name, value in cell.items()))
        .where(cohort_day.c.date_id == fact.c.cohort_date_id)
        .where(earlier_total.scalar_subquery().is_(None))
    )


def _id_of_all(schema: Schema, name: str) -> sa.ScalarSelect[Any]:
    dimension = schema[f"dim_{name}"]
    is_all = (dimension.c[column] == ALL for column in DIMENSIONS[name])
    return sa.select(dimension.c[f"{name}_id"]).where(*is_all).scalar_subquery()


def _figures(fact: sa.Table) -> dict[str, sa.ColumnElement[Any]]:
    cohort, retained = fact.c.cohort_users, fact.c.retained_users
    # A float: MySQL would divide whole numbers to four places only.
    one = sa.literal_column("1e0", sa.Double)
    return {
        **{name: fact.c[name] for name in MEASURES},
        "churned_users": cohort - retained,
        "retention_rate": (one * retained).op("/", 8)(cohort),
        "churn_rate": (one * (cohort - retained)).op("/", 8)(cohort),
    }


def _totals(schema: Schema, declared: Table, *rolled_up: str) -> sa.Select[Any]:
    table = schema[declared.name]
    kept = (table.c[name] for name in declared.exported if name not in rolled_up)
    return sa.select(*kept).where(*(table.c[name] == ALL for name in rolled_up))


class _InOrder(sa.Join):
    """A cross join whose left side is read first. A planner might rather read all the facts."""

    inherit_cache = True


@compiles(_InOrder)
def _in_order(join: _InOrder, compiler: SQLCompiler, **options: Any) -> str:
    verb = " STRAIGHT_JOIN " if compiler.dialect.name == "mysql" else " CROSS JOIN "
    return verb.join(compiler.process(side, **options) for side in (join.left, join.right))

"""What is dropped or emptied is missed, and put back."""

import pytest

from spark_jobs.errors import InputError
from tests.resources.warehouse_rig import (
    DAY,
    EMPTY,
    NEXT,
    Killed,
    killed_before_change,
    marks,
    server,
    target,
)

__all__ = ["server", "target"]

WITH_ROWS, EVERY = {DAY, NEXT}, {DAY, NEXT, EMPTY}
LOSSES = {
    "drop table fact_churn": {"churn": EVERY},
    "delete from fact_churn": {"churn": WITH_ROWS},
    "drop table dim_channel": {"churn": EVERY},
    "delete from dim_date": {"churn": EVERY},
    "drop view churn": {"churn": EVERY},
    "drop view retention_totals": {"retention": WITH_ROWS},
    "drop table cohorts": {"cohorts": WITH_ROWS},
    "drop table counters": {"event_counters": WITH_ROWS, "order_counters": WITH_ROWS},
    "delete from counters where name like 'orders.%'": {"order_counters": WITH_ROWS},
    f"delete from retention where day = '{NEXT}'": {"retention": {NEXT}},
    "drop table ebbline_days": {copy: set(days) for copy, days in marks().items()},
    "drop table ebbline_version": {},
    "drop table ebbline_owner": {},
}


def test_each_loss_is_seen_and_mended(target):
    target.fill()
    whole, shape = target.dump(), target.shape()
    for statement, expected in LOSSES.items():
        target.sql(statement)
        there = target.open().published()
        lost = {name: days.keys() - there.get(name, {}).keys() for name, days in marks().items()}
        assert {name: days for name, days in lost.items() if days} == expected, statement
        target.open().claim(lambda days: days == marks())
        target.fill()
        assert target.dump() == whole, statement
    assert target.shape() == shape


def test_old_facts_never_take_the_values_of_a_new_dimension(target):
    target.publish(DAY, ["a"])
    target.sql("drop table dim_channel")
    target.publish(NEXT, ["b"])
    assert target.sql("select channel from churn") == [("b",)]
    assert target.open().published() == {"churn": {NEXT: "a"}}


def test_a_mending_that_is_cut_short_is_finished(target):
    target.publish(DAY, ["a"])
    shape = target.shape()
    target.sql("drop table retention")
    with pytest.raises(Killed), killed_before_change(4):  # After the table, before its indexes.
        target.open().claim(pytest.fail)
    target.open().claim(pytest.fail)
    assert target.shape() == shape


def test_a_table_that_took_the_place_of_ours_is_not_touched(target):
    target.fill()
    target.sql("drop table retention")
    target.sql("create table retention as select 1 as day")
    assert "retention" not in target.open().published()
    for attempt in (target.fill, target.open().take_over):
        with pytest.raises(InputError, match="retention, which ebbline did not create"):
            attempt()
    assert target.sql("select * from retention") == [(1,)]

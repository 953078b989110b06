"""What Spark really does, read from its physical plans and its attempts."""

from functools import partial

import pytest

from resources.lake.files import LakeFiles
from resources.lake.frames import read_days
from spark_jobs.expressions import sql_columns
from spark_jobs.order_headers import join_headers
from spark_jobs.order_lines import ORDER_LINES, join_products, sold
from spark_jobs.ports import Part
from spark_jobs.products import LISTED
from spark_jobs.tasks import Work, frame_of, run_all, task_failure
from spark_jobs.top_order_lines import rank_lines
from tests.sandbox import day


def plan(rows, capsys):
    rows.explain()
    return capsys.readouterr().out


def never_read(spark, schema):
    return frame_of(spark, [Work(list, 100)], sql_columns(schema))


def stored_lines(spark, rows_a_day):
    days = {day(n): [Part("never read", 1, rows_a_day)] for n in range(3)}
    return read_days(spark, days, ORDER_LINES, LakeFiles("nowhere", 3_000_000))


def test_the_join_is_a_broadcast_and_shuffles_nothing(spark, capsys):
    found = plan(join_products(never_read(spark, sold(())), never_read(spark, LISTED)), capsys)
    assert "BroadcastHashJoin" in found and "LeftOuter" in found
    assert found.count("Exchange") == found.count("BroadcastExchange") == 1


def test_a_product_table_that_is_too_large_is_not_broadcast(spark, capsys):
    joined = join_products(never_read(spark, sold(())), never_read(spark, LISTED), broadcast=False)
    found = plan(joined, capsys)
    assert "SortMergeJoin" in found and "Broadcast" not in found


def test_headers_are_not_taken_to_be_small(spark, capsys):
    lines = frame_of(spark, [Work(list, 10**7)], "order_id string")
    headers = frame_of(spark, [Work(list, 10**7)], "order_id string, day date")
    found = plan(join_headers(lines, headers), capsys)
    assert "SortMergeJoin" in found and "Broadcast" not in found


def test_spark_does_not_take_a_large_table_for_a_small_one(spark, capsys):
    lines = stored_lines(spark, 1_000_000)
    assert "Broadcast" not in plan(lines.join(lines, ["day", "order_id"]), capsys)


@pytest.mark.parametrize(("ties", "function"), [("first", "row_number()"), ("all", "rank(")])
def test_the_ranking_has_a_group_limit(spark, capsys, ties, function):
    found = plan(rank_lines(stored_lines(spark, 10), "amount", 3, ties), capsys)
    assert function in next(line for line in found.splitlines() if "WindowGroupLimit" in line)


@pytest.mark.parametrize(("rows_a_day", "shuffles"), [(1000, 0), (1_000_000, 1)])
def test_a_ranking_adds_no_shuffle_to_the_lakes_own(spark, capsys, rows_a_day, shuffles):
    found = plan(rank_lines(stored_lines(spark, rows_a_day), "amount", 3, "first"), capsys)
    assert found.count("Exchange") == shuffles


def test_results_come_back_in_order(spark):
    assert run_all(spark, [Work(partial(str, n), 200_000) for n in range(20)]) == list(
        map(str, range(20))
    )


def test_a_failed_task_reports_its_attempt_and_error(spark):
    with pytest.raises(Exception, match="ebbline") as raised:
        run_all(spark, [Work(partial(int, "</ebbline>"), 1)])
    message = str(task_failure(str(raised.value)))
    assert message.startswith("Spark task attempt ")
    assert message.endswith("ValueError:\n  invalid literal for int() with base 10: '</ebbline>'")

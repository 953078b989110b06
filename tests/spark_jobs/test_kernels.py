from datetime import date
from random import Random

import numpy as np
import polars as pl
import pytest

from spark_jobs.churn import count_cohort
from spark_jobs.columns import Table
from spark_jobs.daily_activity import distinct_rows, with_first_mask
from spark_jobs.kernels import masks
from spark_jobs.kernels.breakdowns import BUILT_IN, CELL, Dimensions
from spark_jobs.kernels.numbering import id_hash, number
from spark_jobs.kernels.totals import added_up
from tests.generated import random_events
from tests.oracles import CHURN_COLUMNS, UNKNOWN, Users
from tests.sandbox import START, event


def activity(rows, dimensions=BUILT_IN):
    names = (*CELL, *dimensions.own)
    filled = [{name: row.get(name) or UNKNOWN for name in ("user_id", *names)} for row in rows]
    frame = pl.DataFrame(filled).with_columns(pl.col(names).cast(pl.Categorical))
    return with_first_mask(distinct_rows(frame, dimensions), dimensions)


def assert_agrees_with_oracle(rows, own=()):
    dimensions = Dimensions(own)
    cohort, today = (
        activity([r for r in rows if r["time"] == event(n, "")["time"]], dimensions) for n in (0, 1)
    )
    counts = count_cohort(cohort, today, dimensions, list(dimensions.breakdowns))
    counts = counts.with_columns(day=date(2026, 3, 2), window_days=1)
    expected = Users(rows, START, own=own).churn([1])
    assert sorted(counts.select(CHURN_COLUMNS).cast(pl.String).rows()) == expected


# With the sixth dimension of one's own, the masks outgrow 32 bits.
@pytest.mark.parametrize(("seed", "own"), list(enumerate([0, 1, 5, 6, 16] * 3)))
@pytest.mark.parametrize("most_rows_to_pair", [1, 48])
def test_counts_agree_with_the_oracle(seed, own, most_rows_to_pair, monkeypatch):
    monkeypatch.setattr(masks, "_MOST_ROWS_TO_PAIR", most_rows_to_pair)
    own = tuple(f"own{n}" for n in range(own))
    assert_agrees_with_oracle(random_events(Random(seed), [0, 1], gaps=False, own=own), own)


def test_a_placeholder_id_with_very_many_rows():
    random = Random(1)
    rows = [
        event(
            n % 2,
            "0",
            city=str(random.randrange(300)),
            isp=str(random.randrange(9)),
            channel=str(n // 3),
        )
        for n in range(20_000)
    ]
    assert_agrees_with_oracle(rows)


def test_users_whose_hashes_collide_stay_apart():
    assert len(set(id_hash(pl.Series(["plumless", "buckeroo"])))) == 1
    assert_agrees_with_oracle([event(0, "plumless"), event(0, "buckeroo"), event(1, "buckeroo")])


def test_the_stored_hash_is_crc32():
    assert id_hash(pl.Series(["123456789"])).tolist() == [0xCBF43926]


def test_numbering_keeps_order_when_the_columns_overflow_one_integer():
    columns = np.random.default_rng(1).choice([5, 2**31, 2**32 - 1], (8, 500))
    expected = np.unique(columns.T, axis=0, return_inverse=True)[1]
    assert number(*columns).of_row.tolist() == expected.tolist()


def test_the_worked_example_of_the_masks():
    def rows(*cells):
        return activity([event(0, "u", platform=p, channel=c) for p, c in cells])

    def bits(mask):
        groupings = [(), ("platform",), ("channel",), ("platform", "channel")]
        return ["".join(str(int(bool(each & masks.BIT[g]))) for g in groupings) for each in mask]

    cohort = rows(("android", "store"), ("android", "ads"), ("ios", "ads"))
    cohort = with_first_mask(cohort.sort("platform", "channel", descending=[False, True]), BUILT_IN)
    shared = masks.shared_cells(
        cohort, rows(("ios", "store")), np.zeros(3, int), np.ones(3, int), BUILT_IN
    )
    assert bits(cohort["first"]) == ["1111", "0011", "0101"]
    assert bits(shared) == ["1010", "1000", "1100"]


def test_every_column_outside_the_key_is_added_up_whatever_its_name():
    counts = pl.DataFrame({"app": ["a", "a"], "sessions": [1, 2]})
    assert added_up(counts, Table("visits", "", (), key=("day", "app"))).rows() == [("a", 3)]

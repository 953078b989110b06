from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from spark_jobs.kernels.breakdowns import ALL, DIMENSIONS
from spark_jobs.kernels.changes import named_cells, what_changed
from spark_jobs.kernels.shifts import find_shifts
from tests.sandbox import day

SIZES = {f"c{n}": size for n, size in enumerate([3, 5, 10, 30, 100, 1000, 5000] * 6)}


DAYS = [day(n) for n in range(60)]
TOTAL = dict.fromkeys([*DIMENSIONS, "segment"], ALL) | {"window_days": 7, "app": "a"}


def churn_rows(rate_of, sizes=lambda _: SIZES, seed=3, breakdown="channel"):
    """An area is a tuple, and is also counted in the areas around it."""
    random, rows = np.random.default_rng(seed), []
    levels = ("country", "province", "city") if breakdown == "area" else (breakdown,)
    for n, today in enumerate(DAYS):
        cells = defaultdict(lambda: np.zeros(2, int))
        for name, size in sizes(n).items():
            counts = size, random.binomial(size, rate_of(n, name))
            path = name if breakdown == "area" else (name,)
            for depth in range(len(path) + 1):
                cells[path[:depth]] += counts
        rows += [
            TOTAL
            | dict(zip(levels, path, strict=False))
            | {"day": today, "breakdown": breakdown, "cohort_users": users, "churned_users": lost}
            for path, (users, lost) in cells.items()
        ]
    return pl.DataFrame(rows)


def churn(*arguments, **named):
    return what_changed(churn_rows(*arguments, **named), DAYS)


def shifts(*arguments, **named):
    return find_shifts(named_cells(churn_rows(*arguments, **named)), DAYS)


def test_chance_weekends_and_lasting_differences_seldom_raise_an_alarm():
    changes = churn(lambda n, channel: 0.3 + int(channel[1:]) / 100 + 0.04 * (n % 7 > 4))
    assert changes["day"].n_unique() == 53
    assert changes.filter("unusual", pl.col("excess_churned") > 0)["day"].n_unique() <= 5


def test_the_largest_real_loss_comes_first_and_a_tiny_cell_is_not_marked():
    rates = {"c0": 1.0, "c5": 0.6, "c6": 0.5}
    changes = churn(lambda n, channel: rates.get(channel, 0.4) if n == 59 else 0.4).filter(
        day=day(59)
    )
    assert changes.filter("unusual")["cell"].to_list() == ["c6", "c5"]
    assert changes["excess_low"][0] < 500 < changes["excess_high"][0]


def test_a_new_cell_is_held_against_its_app():
    changes = churn(
        lambda _, c: 0.7 if c == "new" else 0.4, lambda n: SIZES | ({"new": 400} if n > 55 else {})
    )
    top = changes.filter(day=day(59)).row(0, named=True)
    assert (top["cell"], top["against"], top["unusual"]) == ("new", "its app", True)


@pytest.mark.parametrize("weekend", [0, 0.04, 0.25])
def test_a_quiet_history_has_no_shifts(weekend):
    assert shifts(lambda n, c: 0.3 + int(c[1:]) / 100 + weekend * (n % 7 > 4)) == []


def test_part_lost_days_do_not_hide_a_release_and_are_no_segments_doing():
    def rate(n, version):
        return 0.75 if n in (44, 48) else 0.55 if version == "new" else 0.4

    def sizes(n):
        return {"old": 5000, "older": 3000} | ({"new": 2000} if n >= 54 else {})

    marked = churn(rate, sizes).filter("unusual", cell="new")
    assert marked["day"].to_list() == DAYS[54:]
    found = {(each.cell, each.first, each.last): each for each in shifts(rate, sizes)}
    release = found.pop(("new", day(54), day(59)))
    assert release.is_ongoing and release.excess == pytest.approx(6 * 2000 * 0.15, rel=0.1)
    assert found.keys() == {(ALL, day(44), day(44)), (ALL, day(48), day(48))}


def test_a_lasting_loss_keeps_its_beginning_after_it_has_become_usual():
    [loss] = shifts(lambda n, channel: 0.5 if channel == "c6" and n >= 15 else 0.4)
    assert (loss.cell, loss.first, loss.is_ongoing) == ("c6", day(15), True)
    assert loss.excess == pytest.approx(45 * 5000 * 0.1, rel=0.1)


def test_a_loss_that_ended_and_a_gain_are_told_apart():
    changes = {("c6", n): 0.1 for n in range(30, 35)} | {("c13", n): -0.2 for n in range(50, 60)}
    found = shifts(lambda n, channel: 0.4 + changes.get((channel, n), 0))
    assert [(each.cell, each.first, each.last, each.excess > 0) for each in found] == [
        ("c13", day(50), day(59), False),
        ("c6", day(30), day(34), True),
    ]


@pytest.mark.parametrize(("hit", "told"), [("Only", "X / P / Only"), ("Q", "X / Q")])
def test_a_place_is_told_once(hit, told):
    cities = [("X", "P", "Only"), ("X", "Q", "A"), ("X", "Q", "B"), ("Y", "R", "C")]
    arguments = (
        lambda n, place: 0.6 if hit in place and n > 56 else 0.4,
        lambda _: dict.fromkeys(cities, 2000),
    )
    assert [each.cell for each in shifts(*arguments, breakdown="area")] == [told]
    assert "X / P" not in churn(*arguments, breakdown="area")["cell"]

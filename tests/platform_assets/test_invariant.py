"""Whatever happens in whatever order, a plain run ends as a fresh build of the kept rows would.

The model knows nothing of ledgers. It follows what a person did to each feed: which rows they
wrote, took away or threw out with their file, and what they said should become of those.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count, product
from random import Random

import pytest

from spark_jobs.daily_activity import distinct_again
from spark_jobs.errors import InputError
from tests.generated import PRODUCTS, random_events, random_lines
from tests.sandbox import TABLES, Sandbox, day

SOURCES = ("events", "orders")
PUBLISHED = ("churn", "counters", "retention", "engagement", "top_products")
PUBLISHED += ("cohorts", "sales", "best_sellers")
POLICIES = list(product(["ask", "replace", "keep"], ["keep", "forget"]))
SETTINGS = [
    lambda random: {"churn": {"windows": random.sample(range(1, 6), 2)}},
    lambda random: {"start": day(random.randrange(3))},
    lambda random: {"end": day(random.randrange(6, 10))},
    lambda random: {"top": {"n": random.randint(1, 3), "ties": random.choice(["first", "all"])}},
    lambda random: {"events": {"gaps": random.choice(["closed", "unknown"])}},
    lambda random: {"spark": {"rows_per_task": random.choice([200, 10**6])}},
    lambda random: {
        "cohorts": {"users": {"period": random.choice(["day", "week"]), "by": ["plan"]}}
    },
]


@dataclass(eq=False)
class Feed:
    """A log, an export or a set of part files, under whatever names it goes by."""

    source: str
    files: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    """Its rows at the last run."""
    kept: list = field(default_factory=list)

    def lost(self):
        return [row for row in self.seen if row not in self.rows]


def order_of(line):
    return line["time"][:10], line["order_id"]


class World:
    def __init__(self, project, random, rewritten, removed):
        self.project, self.random, self.numbers = project, random, count()
        self.rewritten, self.removed = rewritten, removed
        self.feeds, self.archived, self.questions = [], [], 0
        rules = {"rewritten": rewritten, "removed": removed}
        project.write_rows("products.csv", PRODUCTS)
        project.configure(
            churn={"windows": [1, 3]},
            events={"source": "events", "start_events": ["start"], "dimensions": ["plan"], **rules},
            orders={"source": "orders", **rules},
            products={"source": "products.csv"},
            cohorts={"users": {"period": "day"}, "buyers": {"of": "orders", "first_time": False}},
        )
        for source in SOURCES * 2:
            self.add(source)

    def new_rows(self, source, days=None):
        """In order of time. No two are at the same moment."""
        first = self.random.randrange(7)
        days = days or range(first, first + self.random.randint(1, 3))
        if source == "events":
            rows = random_events(self.random, days, users=8, gaps=False, own=["plan"])
            rows = [row | {"event": self.random.choice(["start", "start", "view"])} for row in rows]
        else:
            rows = random_lines(self.random, days, prefix=f"o{next(self.numbers)}-")
            rows = [row | {"customer_id": self.random.choice(["", *"abcdef"])} for row in rows]
            # One line for each product of an order, or splitting a file would make an overlap.
            rows = list({(*order_of(row), row["product_id"]): row for row in rows}.values())
        for row in rows:
            clock = timedelta(
                seconds=self.random.randrange(80_000), milliseconds=next(self.numbers)
            )
            row["time"] = str(datetime.fromisoformat(row["time"]) + clock)
        return sorted(rows, key=lambda row: row["time"])

    def name(self, feed):
        return f"{feed.source}/{next(self.numbers)}.csv"

    def put(self, feed, rows, names=None):
        """In place unless other names are given. Several names share the rows out."""
        names = names or feed.files[:1]
        for name in set(feed.files) - set(names):
            (self.project.folder / name).unlink()
        for n, name in enumerate(names):
            self.project.write_rows(name, rows[n :: len(names)])
        feed.files, feed.rows = names, rows

    def add(self, source):
        self.feeds.append(feed := Feed(source))
        self.put(feed, self.new_rows(source), [self.name(feed)])

    def grow(self, feed):
        self.put(feed, feed.rows + self.new_rows(feed.source))

    def add_late_and_wrong_clock_rows(self, feed):
        strays = [self.new_rows(feed.source, [on])[0] for on in (0, -20_000, 12)]
        self.put(feed, [*strays, *feed.rows])

    def rotate_out_at_midday(self, feed):
        last_day = (datetime.fromisoformat(feed.rows[-1]["time"]).date() - day(0)).days
        self.put(feed, self.new_rows(feed.source, [last_day, last_day + 1]))

    def rotate_within_the_folder(self, feed):
        name, log = feed.files[0], Feed(feed.source)
        self.put(feed, feed.rows + self.new_rows(feed.source), [self.name(feed)])
        self.put(log, self.new_rows(feed.source), [name])
        self.feeds.append(log)

    def roll_on(self, feed):
        self.put(feed, feed.rows[len(feed.rows) // 3 :] + self.new_rows(feed.source))

    def corrected(self, feed):
        rows, n = list(feed.rows), self.random.randrange(len(feed.rows))
        field = self.random.choice(["channel", "plan"]) if feed.source == "events" else "quantity"
        rows[n : n + 1] = self.random.choice([[], [rows[n] | {field: str(next(self.numbers))}]])
        return rows or feed.rows

    def correct_in_place(self, feed):
        self.put(feed, self.corrected(feed))

    def overwrite_part_files(self, feed):
        if len(feed.rows) > 6:
            rows = self.random.choice([feed.rows, self.corrected(feed)])
            self.put(feed, rows, [self.name(feed) for _ in range(self.random.randint(2, 3))])

    def rename(self, feed):
        self.put(feed, feed.rows, [self.name(feed) for _ in feed.files])

    def remove(self, feed):
        if sum(each.source == feed.source for each in self.feeds) > 1:
            for name in feed.files:
                (self.project.folder / name).unlink()
            self.feeds.remove(feed)
            self.archived += [feed] if self.removed == "keep" else []

    def change(self):
        steps = [
            *(self.grow, self.add_late_and_wrong_clock_rows, self.correct_in_place, self.roll_on),
            *(self.rotate_out_at_midday, self.rotate_within_the_folder),
        ]
        for feed in self.random.sample(self.feeds, min(3, len(self.feeds))):
            in_place = steps if len(feed.files) == 1 else []
            self.random.choice([*in_place, self.overwrite_part_files, self.rename, self.remove])(
                feed
            )
        self.add(self.random.choice(SOURCES))

    def settle(self, source, attempt):
        """`attempt` reads the source with an answer or with none, and says whether it could."""
        feeds = [feed for feed in self.feeds if feed.source == source]
        answer = self.rewritten
        if answer == "ask" and any(r.get("event") != "view" for f in feeds for r in f.lost()):
            assert not attempt(None)
            answer, self.questions = self.random.choice(["replace", "keep"]), self.questions + 1
        assert attempt(answer if answer != self.rewritten else None)
        for feed in feeds:
            feed.kept += feed.lost() if answer == "keep" else []
            if source == "orders":
                won = set(map(order_of, feed.rows))
                feed.kept = [line for line in feed.kept if order_of(line) not in won]
            feed.seen = feed.rows

    def fresh_copy(self, folder):
        fresh = Sandbox(folder).configure(**self.project.written)
        fresh.write_rows("products.csv", PRODUCTS)
        for source in SOURCES:
            feeds = (feed for feed in self.feeds + self.archived if feed.source == source)
            fresh.write_rows(f"{source}/all.csv", [r for f in feeds for r in f.kept + f.seen])
        return fresh


def published(project):
    return {name: sorted(project.sqlite(f"select * from {name}"), key=str) for name in PUBLISHED}


@pytest.mark.slow
@pytest.mark.parametrize(("rewritten", "removed"), POLICIES)
def test_any_history_ends_like_a_fresh_build(project, tmp_path, rewritten, removed):
    random = Random(rewritten + removed)
    world = World(project, random, rewritten, removed)

    def run(only, answer):
        first = random.randrange(2, 7)
        days = random.choice([[], ["--from", day(first), "--to", day(min(6, first + 2))]])
        options = ["--only", only, *days, *(["--rewritten", answer] if answer else [])]
        outcome = project.command("run", *options)
        assert outcome.status == 0 or "rewritten" in outcome.err, outcome.err
        return outcome.status == 0

    for turn in range(4):
        if turn:
            world.change()
            project.configure(**random.choice(SETTINGS)(random))
        world.settle("events", lambda answer: run(random.choice(["churn", "insights"]), answer))
        world.settle("orders", lambda answer: run("orders", answer))
    project.run()

    fresh = world.fresh_copy(tmp_path / "fresh")
    fresh.run()
    assert project.tables(TABLES) == fresh.tables(TABLES)
    assert published(project) == published(fresh)
    assert all(published(fresh).values())
    assert bool(world.questions) == (rewritten == "ask")


def lake_rows(project, source):
    """Each day's counters and rows. Those of events come with how many each stands for."""
    lake = project.opened().lake
    ledger, days = lake.ledger(source), {}
    for on in ledger.by_day:
        rows = []
        if parts := ledger.parts(on):
            stored = lake.files.read(parts)
            rows = (distinct_again(stored) if source == "events" else stored).rows()
        days[on] = ledger.counters(on), sorted(rows, key=str)
    return days, {on: census.users for on, census in ledger.census.items()}


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3, 4))])
@pytest.mark.parametrize(("rewritten", "removed"), POLICIES)
def test_any_longer_history_stores_the_rows_that_were_kept(
    project, tmp_path, rewritten, removed, seed
):
    world = World(project, Random(f"{rewritten} {removed} {seed}"), rewritten, removed)

    def read(source, answer):
        try:
            return project.take_in(source, rewritten=answer or "ask")
        except InputError as error:
            assert "rewritten" in str(error)
            return None

    for turn in range(7):
        if turn:
            world.change()
        for source in SOURCES:
            world.settle(source, lambda answer, source=source: read(source, answer))

    fresh = world.fresh_copy(tmp_path / "fresh")
    for source in SOURCES:
        fresh.take_in(source)
        assert lake_rows(project, source) == lake_rows(fresh, source)

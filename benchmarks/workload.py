"""Seeded projects to measure on. Users upgrade, travel and change network within a day."""

import shutil
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from tests.services.base import LOCAL

DATA = LOCAL / "bench"
START = date(2026, 1, 1)
USERS, LINES, PRODUCTS = 300_000, 300_000, 100_000


def day(number):
    return START + timedelta(number)


def _skewed(random, choices, skew, size):
    return (random.random(size) ** skew * choices).astype(np.int32)


def _named(prefix, numbers):
    names = pl.Series(
        [f"{prefix}{n}" for n in range(numbers.max(initial=0) + 1)], dtype=pl.Categorical
    )
    return names.gather(numbers)


def _times(random, on, size):
    seconds = pl.Series(np.sort(random.integers(0, 86_400, size)))
    return (seconds * 10**6).cast(pl.Duration("us")) + datetime.combine(day(on), time())


class Population:
    """Four times the daily users: the loyal come daily, most seldom."""

    def __init__(self, daily_users, seed):
        random, size = np.random.default_rng(seed), 4 * daily_users
        self.seed, self.habit = seed, random.random(size) ** 3
        digits = (
            np.frombuffer(random.bytes(18 * size).hex().encode(), np.uint8).reshape(size, 36).copy()
        )
        digits[:, [8, 13, 18, 23]] = ord("-")
        self.ids = pl.Series(digits.view("S36").ravel()).cast(pl.String)
        shapes = {
            "app": (3, 2),
            "platform": (3, 2),
            "channel": (40, 3),
            "city": (340, 2),
            "isp": (5, 2),
            "lag": (20, 1),
        }
        self.home = {name: _skewed(random, *shape, size) for name, shape in shapes.items()}

    def events(self, on):
        random = np.random.default_rng([self.seed, on + 10_000])
        active = np.flatnonzero(random.random(len(self.habit)) < self.habit)
        visits = random.integers(1, 13, len(active))
        order = random.permutation(visits.sum())
        user = np.repeat(active, visits)[order]
        nth = (np.arange(len(user)) - np.repeat(np.cumsum(visits) - visits, visits))[order]

        def mostly(name, chance_of_other):
            other = random.integers(0, self.home[name].max() + 1, len(user))
            return np.where(
                random.random(len(user)) < chance_of_other, other, self.home[name][user]
            )

        city = mostly("city", 0.03)
        return pl.DataFrame(
            {
                "time": _times(random, on, len(user)),
                "event": pl.Series(["start", "view", "view"], dtype=pl.Categorical).gather(nth % 3),
                "user_id": self.ids.gather(user),
                **{
                    name: _named(name, self.home[name][user])
                    for name in ("app", "platform", "channel")
                },
                "version": _named("5.", (on % 400 + 20 - self.home["lag"][user] + (nth > 5)) // 10),
                "country": _named("country", city // 300),
                "province": _named("province", city // 10),
                "city": _named("city", city),
                "isp": _named("isp", mostly("isp", 0.15)),
            }
        ).cast({pl.Categorical: pl.String})


def order_lines(on, lines, seed=0):
    """One product takes a fifth of the lines, and a few lines are for unlisted products."""
    random = np.random.default_rng([seed, on % 10_000, 1])
    product = np.where(random.random(lines) < 0.2, 0, _skewed(random, PRODUCTS + 100, 2, lines))
    return pl.DataFrame(
        {
            "order_id": f"O{on}-"
            + pl.Series(random.integers(0, lines // 5 + 1, lines)).cast(pl.String),
            "time": _times(random, on, lines),
            "product_id": "P" + pl.Series(product).cast(pl.String),
            "quantity": 1 + _skewed(random, 6, 2, lines),
        }
    )


def products():
    random, number = np.random.default_rng(0), pl.int_range(PRODUCTS, eager=True).cast(pl.String)
    cents = pl.Series(1 + _skewed(random, 50_000, 3, PRODUCTS))
    return pl.DataFrame(
        {
            "product_id": "P" + number,
            "product_name": "Product " + number,
            "category": _named("C", _skewed(random, 50, 2, PRODUCTS)),
            "price": cents.cast(pl.Decimal(12, 2)) / 100,
        }
    )


def write_project(folder, files, start=START):
    """`files` yields (name, frame). A folder that is already complete is left as it is."""
    if not (folder / "ebbline.toml").exists():
        shutil.rmtree(folder, ignore_errors=True)  # Text files are appended to.
        for name, rows in files:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".parquet"):
                rows.write_parquet(path, row_group_size=122_880, compression_level=1)
            elif name.endswith(".jsonl"):
                with path.open("ab") as file:
                    rows.write_ndjson(file)
            else:
                with path.open("ab") as file:
                    rows.write_csv(file, include_header=not file.tell(), datetime_format="%F %T")
        sections = {
            "events": '[events]\nsource = "events"\nstart_events = ["start"]\n',
            "orders": '[orders]\nsource = "orders"\n[products]\nsource = "products.csv"\n',
        }
        present = (text for name, text in sections.items() if (folder / name).exists())
        (folder / "ebbline.toml").write_text(f"start = {start}\n{''.join(present)}")
    return folder


def event_files(days, daily_users, suffix="parquet", seed=0):
    population = Population(daily_users, seed)
    for on in days:
        yield f"events/{day(on)}.{suffix}", population.events(on)


def order_files(days, lines, seed=0):
    yield "products.csv", products()
    for on in days:
        yield f"orders/{day(on)}.csv", order_lines(on, lines, seed)


def in_pieces(files, count):
    """Each file becomes a folder of that many."""
    for name, rows in files:
        folder, suffix = name.split(".")
        for n, piece in enumerate(np.array_split(np.arange(len(rows)), count)):
            yield f"{folder}/{n}.{suffix}", rows[piece]


def with_plans(files):
    """One event in fifty has another plan, and a tenth of the views are sign-ups or purchases."""
    user, chance = pl.col("user_id").hash(), pl.int_range(pl.len()).hash() % 100
    is_view = pl.col("event") == "view"
    event = pl.when(is_view, chance < 2).then(pl.lit("sign_up"))
    event = event.when(is_view, chance < 10).then(pl.lit("purchase")).otherwise("event")
    plan, arm = pl.format("plan{}", (user + (chance > 97)) % 4), pl.format("arm{}", user // 4 % 2)
    return ((name, rows.with_columns(event=event, plan=plan, arm=arm)) for name, rows in files)


def sixty_days():
    return write_project(DATA / "events", event_files(range(60), USERS))


@contextmanager
def not_yet_arrived(folder, on):
    """That day's files are back afterwards, even those that a killed benchmark left hidden."""
    for file in folder.glob(f"*/{on}.*"):
        if file.parent.name in ("events", "orders") and file.suffix != ".tmp":
            file.rename(f"{file}.tmp")
    try:
        yield
    finally:
        for file in folder.glob(f"*/{on}.*.tmp"):
            file.rename(file.with_suffix(""))

"""Two apps whose users come, stay a while and drift off, until a release drives some away."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
import polars as pl

BAD_APP, BAD_RELEASE = "garden", "3.2.0"

_USERS = 24_000
_BAD_RELEASE_AGE = 16
_PLACES = {
    "United States/California/San Francisco": 10,
    "United States/California/Los Angeles": 12,
    "United States/New York/New York": 14,
    "United Kingdom/England/London": 12,
    "United Kingdom/Scotland/Edinburgh": 4,
    "Germany/Berlin/Berlin": 8,
    "Germany/Bavaria/Munich": 6,
    "China/Shanghai/Shanghai": 12,
    "China/Guangdong/Shenzhen": 10,
    "Brazil/São Paulo/São Paulo": 12,
}
_CHANNELS = {"Store search": 40, "Friend referral": 20, "Video ads": 25, "Newsletter": 15}
_LOYALTY = {"Store search": 1.0, "Friend referral": 1.25, "Video ads": 0.65, "Newsletter": 1.1}
_PLANS = {"Free": 65, "Plus": 25, "Family": 10}
_PLAN_LOYALTY = {"Free": 0.85, "Plus": 1.3, "Family": 1.6}
_BUYS_ON_A_VISIT = {"Free": 0.05, "Plus": 0.14, "Family": 0.2}


def daily_events(
    start: date, days: int, random: np.random.Generator
) -> Iterator[tuple[date, pl.DataFrame]]:
    """Nothing is drawn by the date, so the story is the same whenever it starts."""
    draw = partial(drawn, count=_USERS, random=random)

    place = draw(_PLACES).str.split_exact("/", 2).struct.unnest()
    users = pl.DataFrame(
        {
            "user_id": [f"u{each:012x}" for each in random.integers(0, 2**48, _USERS)],
            "app": draw({BAD_APP: 70, "recipes": 30}),
            "platform": draw({"android": 55, "ios": 35, "web": 10}),
            "channel": draw(_CHANNELS),
            **dict(zip(("country", "province", "city"), place, strict=True)),
            "isp": draw({"mobile": 60, "broadband": 40}),
            "plan": draw(_PLANS),
        }
    )
    loyalty = users["channel"].replace_strict(_LOYALTY).to_numpy()
    buys = loyalty * users["plan"].replace_strict(_BUYS_ON_A_VISIT).to_numpy()
    loyalty = loyalty * users["plan"].replace_strict(_PLAN_LOYALTY).to_numpy()
    habit = np.minimum(0.95, random.beta(1.6, 2.0, _USERS) * loyalty)
    arrives = random.integers(-120, days, _USERS)
    leaves = arrives + random.exponential(60 * loyalty)
    lag = random.integers(0, 10, _USERS)
    # A staged roll-out: it reaches some of the app's users, and nobody gets the fix in time.
    gets_bad = (users["app"] == BAD_APP).to_numpy() & (random.random(_USERS) < 0.45)
    bad_from = np.where(gets_bad, days - _BAD_RELEASE_AGE + lag // 4, days)

    for n in range(days):
        day = start + timedelta(n)
        on_bad = bad_from <= n
        active = (arrives == n) | ((arrives < n) & (n <= leaves) & (random.random(_USERS) < habit))
        crashes = active & (random.random(_USERS) < np.where(on_bad, 0.35, 0.004))
        leaves[crashes & on_bad & (random.random(_USERS) < 0.45)] = n
        version = np.where(on_bad, BAD_RELEASE, np.where(n >= lag * 5 - 10, "3.1.0", "3.0.4"))
        today = users.with_columns(version=pl.Series(version))
        chosen = {
            "sign_up": arrives == n,
            "app_open": active,
            "screen_view": active & (random.random(_USERS) < 0.3),
            "purchase": active & (random.random(_USERS) < buys),
            "crash": crashes,
        }
        events = pl.concat(
            today.filter(rows).select(pl.lit(name).alias("event"), pl.all())
            for name, rows in chosen.items()
        )
        yield day, events.insert_column(0, times_of_day(day, len(events), random)).sort("time")


def drawn(weights: Mapping[str, int], count: int, random: np.random.Generator) -> pl.Series:
    shares = np.array(list(weights.values())) / sum(weights.values())
    return pl.Series(list(weights)).gather(random.choice(len(weights), count, p=shares))


def times_of_day(day: date, count: int, random: np.random.Generator) -> pl.Series:
    seconds = pl.Series("time", random.integers(0, 86_400, count))
    return (seconds * 10**6).cast(pl.Duration("us")) + datetime.combine(day, time())

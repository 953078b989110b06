"""The garden app's shop: customers, some of whom come back, and guests."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import polars as pl

from ebbline.demo.events import drawn, times_of_day

_PRODUCTS = {
    "Seeds": {"Basil": "2.49", "Cherry tomato": "3.19", "Sunflower": "1.99", "Lavender": "2.89"},
    "Tools": {"Hand trowel": "11.50", "Pruning shears": "24.00", "Watering can": "17.95"},
    "Pots": {"Clay pot": "6.75", "Window box": "21.00", "Self-watering planter": "34.90"},
    "Care": {"Potting mix": "8.40", "Plant food": "9.99", "Moisture meter": "14.25"},
}
_COUNTRIES = {"United States": 45, "United Kingdom": 25, "Germany": 20, "Brazil": 10}
_NEW_CUSTOMERS_A_DAY, _GUESTS_A_DAY = 70, 20


def product_table() -> pl.DataFrame:
    rows = [(name, kind, price) for kind, each in _PRODUCTS.items() for name, price in each.items()]
    return pl.DataFrame(
        [(f"P{number:03}", *row) for number, row in enumerate(rows, 1)],
        ["product_id", "product_name", "category", "price"],
        orient="row",
    )


def daily_orders(
    start: date, days: int, random: np.random.Generator
) -> Iterator[tuple[date, pl.DataFrame]]:
    count = _NEW_CUSTOMERS_A_DAY * days
    customers = pl.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(1, count + 1)],
            "country": drawn(_COUNTRIES, count, random),
        }
    )
    arrives = np.sort(random.integers(0, days, count))
    leaves = arrives + random.exponential(35, count)
    habit = random.beta(1.0, 14.0, count)
    for n in range(days):
        returns = (arrives < n) & (n <= leaves) & (random.random(count) < habit)
        guests = pl.DataFrame({"country": drawn(_COUNTRIES, _GUESTS_A_DAY, random)})
        buyers = pl.concat([customers.filter((arrives == n) | returns), guests], how="diagonal")
        day = start + timedelta(n)
        yield day, _lines(day, buyers[random.permutation(len(buyers))], random)


def _lines(day: date, buyers: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Of one order for each buyer."""
    ids, orders = product_table()["product_id"], len(buyers)
    order = np.repeat(np.arange(orders), random.geometric(0.4, orders))
    return pl.DataFrame(
        {
            "order_id": [f"{day:%y%m%d}-{number:03}" for number in order],
            "time": times_of_day(day, orders, random).sort().gather(order),
            "product_id": ids.gather((random.random(len(order)) ** 1.6 * len(ids)).astype(int)),
            "quantity": random.geometric(0.6, len(order)),
        }
    ).hstack(buyers[order])

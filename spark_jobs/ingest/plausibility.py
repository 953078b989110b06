"""Errors about a whole source. They look at all its lines, and stop at the first good one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import polars as pl

from spark_jobs.errors import InputError
from spark_jobs.ports import Part, Reader


def require_a_match(lines: Sequence[Part], products: Sequence[Part], reader: Reader) -> None:
    if lines and not any(map(len, _matches(lines, products, reader))):
        raise InputError(
            "No order line matches a product. "
            "Check orders.columns.product_id and products.columns.product_id.\n"
            f"  Lines have ids such as {_sample(lines, reader)}; "
            f"products have ids such as {_sample(products, reader)}."
        )


def require_an_amount(lines: Sequence[Part], products: Sequence[Part], reader: Reader) -> None:
    def has_amount(part: Part) -> bool:
        own = reader.read([part], ["amount", "unit_price"]).count()
        matches = _matches([part], (each for each in products if is_priced(each)), reader)
        return any(own.row(0)) or any(each["price"].count() for each in matches)

    is_priced = cache(lambda part: has_prices([part], reader))
    if lines and not any(map(has_amount, lines)):
        raise InputError(
            "Nothing can be ranked: no order line has an amount, a unit price or a product with "
            "a price. Map orders.columns.amount, orders.columns.unit_price or "
            'products.columns.price, or set top.by = "quantity".'
        )


def has_prices(products: Sequence[Part], reader: Reader) -> bool:
    return any(reader.read([part], ["price"])["price"].count() for part in products)


def _matches(
    lines: Sequence[Part], products: Iterable[Part], reader: Reader
) -> Iterator[pl.DataFrame]:
    for product_part in products:
        listed = reader.read([product_part], ["product_id", "price"])
        for part in lines:
            yield listed.join(reader.read([part], ["product_id"]), on="product_id", how="semi")


def _sample(parts: Sequence[Part], reader: Reader) -> list[str]:
    if not parts:
        return []
    ids = reader.read(parts[:1], ["product_id"])["product_id"]
    return ids.fill_null("").unique().sort().head(5).to_list()

"""A changed price list. It is a question only if it would alter a line that is already priced."""

from collections import Counter
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TypeVar

import polars as pl
from msgspec import structs

from resources.lake.files import LakeFiles, fragments_folder
from resources.lake.lake import Lake
from resources.lake.ledger import Ledger
from resources.sources.rewritten import ANSWER_ONCE, Policy
from resources.spark.session import Spark
from spark_jobs.days import describe, few
from spark_jobs.errors import InputError
from spark_jobs.fingerprint import fingerprint
from spark_jobs.ingest.content import UNDATED, DayRows
from spark_jobs.order_lines import ORDER_LINES
from spark_jobs.ports import Days, HashRange, Part, hash_ranges, row_count
from spark_jobs.products import PriceLists, price_history
from spark_jobs.tasks import Work, run_all

T = TypeVar("T")


def price_lists(ledger: Ledger) -> PriceLists:
    lists: dict[date, list[Part]] = {}
    for content in ledger.contents.values():
        lists.setdefault(content.until, []).extend(content.parts())
    return lists


def settle_prices(old: Ledger, ledger: Ledger, policy: Policy, lake: Lake, spark: Spark) -> Ledger:
    """`ledger` has the new lists. With "keep", the old prices join them for the built days."""
    built = sorted(lake.days(ORDER_LINES.name))
    changed = old.contents.keys() ^ ledger.contents.keys()
    if policy == "replace" or not (built and changed and old.contents):
        return ledger
    before, after, files = price_lists(old), price_lists(ledger), lake.files
    names = sorted({(old if key in old.contents else ledger).files[key] for key in changed})

    def for_each_range(task: Callable[[HashRange], T]) -> list[T]:
        rows = row_count([*old.all_parts(), *ledger.all_parts()])
        work = [Work(partial(task, ids), rows) for ids in hash_ranges(rows, files)]
        with spark.working("Comparing the prices") as session:
            return run_all(session, work)

    if policy == "ask":
        lines = {day: lake.ledger("orders").parts(day) for day in built}
        found = for_each_range(partial(_repriced_lines, before, after, lines, files))
        if repriced := sum(found, Counter[date]()):
            raise _question(names, repriced)
        return ledger

    found_parts = for_each_range(partial(_keep, before, after, built[-1], files))
    if not (parts := [part for each in found_parts for part in each]):
        return ledger
    key = min(old.contents.keys() - ledger.contents.keys() or old.contents)
    rows = DayRows({"products.read": row_count(parts)}, parts)
    kept = structs.replace(old.contents[key].cut_to({UNDATED: rows}), until=built[-1], rejects=[])
    return ledger.changed({fingerprint(parts): kept})


def _lost_prices(old: pl.DataFrame, new: pl.DataFrame, last_day: date) -> pl.DataFrame:
    """The old history, up to that day, of the products that were repriced or delisted in it."""
    old, new = (
        each.with_columns(pl.col("last_day").clip(upper_bound=last_day)).filter(
            pl.col("first_day") <= last_day
        )
        for each in (old, new)
    )
    stretch = ["product_id", "price", "first_day", "last_day"]
    repriced = old.drop_nulls("price").join(new, stretch, "anti")
    delisted = old.join(new, "product_id", "anti")
    return old.join(pl.concat([repriced, delisted]), "product_id", "semi", maintain_order="left")


def _keep(
    before: PriceLists, after: PriceLists, last_day: date, files: LakeFiles, ids: HashRange
) -> list[Part]:
    old, new = (price_history(lists, ids, files) for lists in (before, after))
    # What an earlier answer kept is stored already.
    lost = _lost_prices(old, new, last_day).filter(until=date.max).sort("id_hash")
    rows = lost.drop("last_day", "until").rename({"first_day": "valid_from"})
    return [files.put_new(fragments_folder("products"), rows)] if len(rows) else []


def _repriced_lines(
    before: PriceLists, after: PriceLists, lines: Days, files: LakeFiles, ids: HashRange
) -> Counter[date]:
    old, new = (price_history(lists, ids, files) for lists in (before, after))
    lost, repriced = _lost_prices(old, new, max(lines)).drop_nulls("price"), Counter[date]()
    for day, parts in lines.items():
        holds = pl.lit(day).is_between("first_day", "last_day")
        changed = lost.filter(holds).join(new.filter(holds), ["product_id", "price"], "anti")
        if len(changed):
            for part in parts:
                sold = files.read([part], ["product_id", "quantity", "unit_price", "amount"])
                has_no_price = pl.all_horizontal(pl.col("unit_price", "amount").is_null())
                priced = sold.filter(has_no_price, pl.col("quantity") != 0)
                repriced[day] += len(priced.join(changed, "product_id", "semi"))
    return repriced


def _question(files: list[str], repriced: Counter[date]) -> InputError:
    return InputError(
        f"{few(files)} changed, which would alter the amount of {repriced.total():,} order line(s) "
        f"of {describe(repriced)}. If the old prices were wrong, set "
        'products.rewritten = "replace" to price history again. If the new ones hold from now '
        f'on, set products.rewritten = "keep". {ANSWER_ONCE}'
    )

"""Choose the unused columns to offer as dimensions, and give each a name that is legal and free."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from ebbline.onboarding.kinds import suits_a_dimension, words_of
from ebbline.onboarding.look import Look
from spark_jobs.ingest.chunks import column_key
from spark_jobs.ingest.settings import EventTables
from spark_jobs.kernels.breakdowns import MOST_OWN_DIMENSIONS

# Lines and their headers have one list of dimensions between them.
_SHARING = (("events",), ("order_headers", "orders"))
_PREFIX = {"events": "event", "order_headers": "order", "orders": "line"}
_LONGEST_STEM = 50
_VAGUE_ALONE = {"name", "title", "label", "type", "kind", "code", "value", "status", "level"}


class Offer(NamedTuple):
    name: str
    column: str
    values: Counter[str]
    is_mapped: bool
    may_lack: bool


def offers_of(looks: Mapping[str, Look]) -> dict[str, list[Offer]]:
    offers: dict[str, list[Offer]] = {name: [] for name in looks}
    for sources in _SHARING:
        group = [looks[name] for name in sources if name in looks]
        found = [(look, column) for look in group for column in _suitable(look)]
        # If there are too many, those that most rows have, and then those with fewest values.
        best = sorted(found, key=lambda each: _rank(*each))[:MOST_OWN_DIMENSIONS]
        names: list[str] = []
        for look, column in best:
            name = next(n for n in _names(look, column) if _is_free(n, look, column, group, names))
            names.append(name)
            # HBase is asked for a qualifier by its exact spelling.
            own = column if isinstance(look.source, EventTables) else column.lower()
            lacks = column_key(column) in look.not_in_every_file
            offer = Offer(name, column, look.sample[column], name != own, lacks)
            offers[look.source.name].append(offer)
    return offers


def _suitable(look: Look) -> Iterator[str]:
    used = [*look.chosen.values(), *look.passed_over, *look.source.fields()]
    used += [key for name in look.source.derive for key in look.spec.keys_behind(name)]
    if look.source.name == "orders":
        used += look.spec.currency_columns
    keys = set(map(column_key, used))
    for column, values in look.sample.items():
        if column_key(column) not in keys and suits_a_dimension(column, values):
            yield column


def _rank(look: Look, column: str) -> tuple[float, int]:
    values, rows = look.sample[column], max(each.total() for each in look.sample.values())
    return -round(values.total() / rows, 1), len(values)


def _names(look: Look, column: str) -> Iterator[str]:
    """The plainest first."""
    whole, prefix = words_of(column)[:_LONGEST_STEM], _PREFIX[look.source.name]
    if (last := words_of(column.rpartition(".")[2])) not in _VAGUE_ALONE:
        yield last
    yield whole
    yield f"{prefix}_{whole}"
    yield from (f"{prefix}_{whole}_{number}" for number in count(2))


def _is_free(name: str, own: Look, column: str, group: Sequence[Look], taken: list[str]) -> bool:
    """Another column of that name would be taken for the dimension, or be confused with it."""
    for look in group:
        others = (c for c in {*look.columns, *look.sample} if look is not own or c != column)
        if column_key(name) in map(column_key, others):
            return False
        try:
            look.source.own_dimensions([*taken, name])
        except ValueError:
            return False
    return True

"""The columns whose names suit a field."""

from ebbline.onboarding.look import Look
from spark_jobs.ingest.chunks import column_key
from spark_jobs.ingest.names import candidates

FIGURES = ("quantity", "unit_price", "amount")
_OF_A_LINE = ("product_id", "product_name", "category", *FIGURES)
# `customer.id` is no order's id, nor `customer.name` a product's name.
_VAGUE = ("id", "name", "title", "description", "total", "amount", "count")


def named_like(look: Look, name: str) -> list[str]:
    """Likeliest first, and none that another field has taken."""
    source, spec = look.source, look.spec
    free = [column for column in look.columns if column not in look.chosen.values()]
    inside = [column for column in free if spec.is_in_list(column)]
    beside = [
        column
        for column in candidates(source.name, name, [c for c in free if c not in inside])
        if not _is_anothers(column, name)
    ]
    if name not in _OF_A_LINE or not spec.lines:
        return beside
    # A line's plain `id` is its product's, and a figure beside the list is the whole order's.
    found = candidates("products" if name == "product_id" else source.name, name, inside)
    return found or ([] if name in FIGURES else beside)


def is_own_name(column: str, name: str) -> bool:
    return column_key(column.rpartition(".")[2]) == column_key(name)


def _is_anothers(column: str, name: str) -> bool:
    owner, _, last = column_key(column).rpartition(".")
    fitting: tuple[str, ...] = (name.partition("_")[0], "properties", "data")
    if name in _OF_A_LINE:
        fitting += ("item",)
    return bool(owner) and last in _VAGUE and not owner.endswith(fitting)

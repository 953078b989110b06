"""Which values a condition needs of one column, so that other rows need not be fetched."""

from collections.abc import Callable

import sqlglot
from sqlglot import exp

from spark_jobs.ingest.sql.uses import dotted_name

Needed = frozenset[str] | None
"""None if a row with any value, or with none, may match."""

Meaning = Callable[[str, str], Needed]
"""What `column = 'text'` needs."""


def needed_by(sql: str, meaning: Meaning) -> Needed:
    """The condition is true for no row with another value. What is not understood needs None."""
    return _needed(sqlglot.parse_one(sql, dialect="duckdb"), meaning)


def any_of(needs: list[Needed]) -> Needed:
    known = [each for each in needs if each is not None]
    return frozenset[str]().union(*known) if len(known) == len(needs) else None


def _needed(node: exp.Expr, meaning: Meaning) -> Needed:
    node = node.unnest()
    if isinstance(node, exp.Or):
        return any_of([_needed(each, meaning) for each in node.flatten()])
    if isinstance(node, exp.And):
        needs = (_needed(each, meaning) for each in node.flatten())
        known = [each for each in needs if each is not None]
        return frozenset.intersection(*known) if known else None
    if isinstance(node, exp.EQ | exp.NullSafeEQ):
        left, right = node.this.unnest(), node.expression.unnest()
        return _equal(right, left, meaning) if left.is_string else _equal(left, right, meaning)
    if isinstance(node, exp.In) and not node.args.get("negate"):
        texts = [each for each in node.expressions if not isinstance(each, exp.Null)]
        needs = (_equal(node.this.unnest(), each.unnest(), meaning) for each in texts)
        return any_of(list(needs)) if texts else None
    return None


def _equal(column: exp.Expr, text: exp.Expr, meaning: Meaning) -> Needed:
    # Not a number: `7` also equals `07` and `7.0`.
    if isinstance(column, exp.Column) and text.is_string:
        return meaning(dotted_name(column), text.name)
    return None

"""Make a user's SQL tell instants from wall-clock times, which DuckDB's timestamps do not."""

from sqlglot import exp

from spark_jobs.ingest.sql.uses import is_from_epoch
from spark_jobs.ingest.times import is_in_utc

# `epoch_ms` goes both ways, and only its timestamps are instants.
# `on_clock` gives a time as it was in another zone than the session's, and leaves a date alone.
MACROS = """
create macro in_utc(value timestamp) as timezone('UTC', value), (value bigint) as value;
create macro on_clock(name, value timestamptz) as timezone(name, value),
    (name, value timestamp) as timezone(name, value::timestamptz),
    (name, value date) as value,
    (name, value varchar) as coalesce(
        if(length(value) > 10, timezone(name, try_cast(value as timestamptz))::varchar, null), value
    )
"""

_WALL_CLOCK = ("timestamp", "timestampntz", "date")
_FOR_OFFSET = "for_offset"


def mark_instants(tree: exp.Expr) -> None:
    for node in list(tree.walk()):
        if _is_moved_by_hand(node):
            continue
        if _is_utc_without_zone(node):
            marked = exp.Anonymous(this="in_utc")
            node.replace(marked)
            marked.set("expressions", [node])
        elif (
            isinstance(node, exp.Cast)
            and isinstance(node.this, exp.Column)
            and node.to.is_type(*_WALL_CLOCK)
        ):
            # A plain cast would drop the offset that the text may have.
            node.set("this", type(node)(this=node.this, to=exp.DataType.build("timestamptz")))
            node.this.meta[_FOR_OFFSET] = True


def count_days_in(timezone: str, tree: exp.Expr) -> None:
    """For a session in the source's zone: a cast to a date still gives the project's day."""
    zone = exp.convert(timezone)
    for cast in list(tree.find_all(exp.Cast, exp.Date)):
        is_to_date = cast.to.is_type("date") if isinstance(cast, exp.Cast) else cast.this
        if is_to_date and not any(map(_is_moved_by_hand, cast.this.walk())):
            value = cast.this.this if cast.this.meta.get(_FOR_OFFSET) else cast.this
            cast.set("this", exp.Anonymous(this="on_clock", expressions=[zone.copy(), value]))


def _is_utc_without_zone(node: exp.Expr) -> bool:
    if isinstance(node, exp.StrToTime):
        return is_in_utc(node.args["format"].name)
    if isinstance(node, exp.Anonymous) and node.name.lower() == "try_strptime":
        return any(is_in_utc(each.name) for each in node.expressions[1:])
    # `to_timestamp` has no scale, and keeps its zone.
    has_zone = isinstance(node, exp.UnixToTime) and not node.args.get("scale")
    return is_from_epoch(node) and not has_zone


def _is_moved_by_hand(node: exp.Expr) -> bool:
    """By `at time zone`, or by so many hours: moving it again would move it twice."""
    parent = node.parent
    if isinstance(parent, exp.Paren):
        return _is_moved_by_hand(parent)
    if isinstance(parent, exp.Add | exp.Sub) and isinstance(parent.expression, exp.Interval):
        interval = parent.expression
        is_fixed = isinstance(interval.this, exp.Literal)
        return is_fixed and interval.text("unit").upper().startswith(("HOUR", "MINUTE"))
    is_function = isinstance(parent, exp.Anonymous) and parent.name.lower() == "timezone"
    return is_function or isinstance(parent, exp.AtTimeZone)

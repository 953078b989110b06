"""Columns that a source's files lack, where reading on without them would give wrong figures."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches

from resources.lake.ledger import Ledger
from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import column_key, is_inside
from spark_jobs.ingest.column_map import listed, no_such_column
from spark_jobs.ingest.content import Content
from spark_jobs.ingest.formats.files import naming
from spark_jobs.ingest.names import candidates
from spark_jobs.ingest.other_times import column_passed_over, is_from_path
from spark_jobs.ingest.settings import Orders, Source
from spark_jobs.ingest.spec import ReaderSpec

_QUANTITY = re.compile("qty|quantity|数量")

log = logging.getLogger("ebbline")


def require_named_columns(contents: Sequence[Content], spec: ReaderSpec) -> None:
    """A name that is in no file is taken for a mistake."""
    source, file = spec.source, contents[0].name
    found = list(dict.fromkeys(name for content in contents for name in content.columns))
    if not found:
        return
    with naming(file):
        spec.require_list(found)
    lists = [name for content in contents for name in content.lists]
    own = [] if source.shares_dimensions else source.dimensions
    by_name = (name for name in own if name not in source.columns | source.derive)
    named = {name: f"{source.name}.dimensions" for name in by_name if not spec.may_lack(name)}
    named |= {name: f"{source.name}.columns.{field}" for field, name in source.columns.items()}
    if "time" in source.columns and not source.reads_time:
        del named[source.columns["time"]]
    named |= {c: setting for c, setting in spec.sql_columns.items() if not spec.field_named(c)}
    keys, keyed = spec.keys_of(found), _keyed(contents)
    for name, setting in named.items():
        if column_key(name) in keys:
            continue
        if not (_is_rare_key(name, keyed, contents, spec) or _may_come_later(name, contents, spec)):
            cure = f"No other file has it either. {spec.lines_cure(lists)}Correct the name."
            raise InputError(f"{setting}: in {file}, {no_such_column(name, found, cure)}")
        log.warning("%s names %r, which no row has had so far", setting, name)
    if source.compares_columns:
        for field in spec.needed_fields():
            if not any(field in content.fields for content in contents):
                raise InputError(f"{file}: {spec.missing_column(field, found, lists)}")
    if isinstance(source, Orders):
        for name in source.fill or ():
            if keys.isdisjoint(spec.keys_meant_by(name)):
                cure = "No other has it either. Correct the name."
                raise InputError(f"orders.fill: in {file}, {no_such_column(name, found, cure)}")


def require_shared_dimensions(ledgers: Sequence[Ledger], sources: Sequence[Source]) -> None:
    """Of lines and their headers, one must have each own dimension."""
    contents = [content for ledger in ledgers for content in ledger.contents.values()]
    if all(ledger.at_hand for ledger in ledgers):
        for name in sources[0].dimensions:
            is_excused = any(name in source.may_lack for source in sources)
            if not (is_excused or any(ledger.has_field(name) for ledger in ledgers)):
                found = list(dict.fromkeys(column for each in contents for column in each.columns))
                cure = "Neither the lines nor the headers have it. Correct the name."
                raise InputError(f"orders.dimensions: {no_such_column(name, found, cure)}")


def require_like_columns(
    at_hand: Mapping[str, Content], contents: Sequence[Content], spec: ReaderSpec
) -> None:
    """Only a file at hand can be at fault, but any stored one shows what it should have."""
    with_rows = {name: each for name, each in at_hand.items() if _has_rows(each, spec)}
    for name, content in with_rows.items():
        _require_no_lookalike(name, content, spec)
    keyed = _keyed(contents)
    for lacked, has in _inputs(spec):
        having = [content for content in contents if has(content)]
        if not having or spec.may_lack(lacked):
            continue
        holders = [
            each for each in keyed if is_inside(spec.column_names.get(lacked, lacked), [each])
        ]
        usual = {column_key(name) for content in having for name in content.columns}
        for name, content in with_rows.items():
            if has(content) or any(each in content.columns for each in holders):
                continue
            strange = [each for each in content.unused if column_key(each) not in usual]
            strange = [each for each in strange if not is_inside(each, keyed)]
            # In JSON, a day without purchases has no prices, and nothing in their place.
            if strange or not content.sparse or lacked == "time":
                raise _question(name, lacked, f"which {having[0].name} has", strange, spec)


def _keyed(contents: Sequence[Content]) -> set[str]:
    """The columns of keys and values: only those are named both whole and by their parts."""
    names = {name for content in contents for name in content.columns}
    return names & {name.rpartition(".")[0] for name in names if "." in name}


def _is_rare_key(name: str, keyed: set[str], contents: Sequence[Content], spec: ReaderSpec) -> bool:
    """One that the rows can do without, and that is no slip for another."""
    if name in map(spec.column_names.get, spec.needed_fields()) or not is_inside(name, keyed):
        return False
    unused = {each for content in contents for each in content.unused if is_inside(each, keyed)}
    key, *others = (column_key(each).rpartition(".")[2] for each in (name, *unused))
    return not get_close_matches(key, others, cutoff=0.85)


def _may_come_later(name: str, contents: Sequence[Content], spec: ReaderSpec) -> bool:
    """A JSON key that `derive` has so far done without, and that is no slip for another."""
    derived = {f"{spec.source.name}.derive.{field}": field for field in spec.source.derive}
    unused = {column_key(each) for content in contents for each in content.unused}
    return (
        all(content.sparse for content in contents)
        and name not in (*spec.source.columns.values(), *spec.source.dimensions)
        and not get_close_matches(column_key(name), unused, cutoff=0.8)
        and all(
            name in sql.optional and any(derived.get(setting) in each.fields for each in contents)
            for setting, sql in spec.expressions.items()
            if any(operand.column == name for operand in sql.operands)
        )
    )


def _has_rows(content: Content, spec: ReaderSpec) -> bool:
    """A JSON file may lack anything if `where` has no use for it, unless it is in doubt itself."""
    read, filtered = (content.counted(f"{spec.source.name}.{n}") for n in ("read", "filtered"))
    in_where = spec.expressions.get(f"{spec.source.name}.where")
    named = {column_key(each.column) for each in in_where.operands} if in_where else set()
    return read > filtered or not named <= spec.keys_of([*content.columns, *content.fields])


def _inputs(spec: ReaderSpec) -> Iterator[tuple[str, Callable[[Content], bool]]]:
    """Each field and each column in SQL, with a test of whether a file has it."""

    def has_field(field: str) -> Callable[[Content], bool]:
        return lambda content: field in content.fields and not is_from_path(content.fields[field])

    def has_column(name: str) -> Callable[[Content], bool]:
        return lambda content: column_key(name) in spec.keys_of(content.columns)

    for field in spec.column_names:
        if not (field == "time" and spec.source.day):
            yield field, has_field(field)
    for name in spec.sql_columns:
        if spec.field_named(name) not in spec.column_names:
            yield name, has_column(name)


def _require_no_lookalike(name: str, content: Content, spec: ReaderSpec) -> None:
    times = column_passed_over(content.fields.get("time", ""))
    if times and not spec.may_lack("time"):
        why = "so all its rows would take the day in its path, but another column holds times"
        raise _question(name, "time", why, [times], spec)
    needs_quantity = "quantity" in spec.numbers and "quantity" in spec.column_names
    if needs_quantity and not spec.may_lack("quantity") and "quantity" not in content.fields:
        alike = candidates(spec.source.name, "quantity", content.unused)
        alike += [c for c in content.unused if c not in alike and _QUANTITY.search(column_key(c))]
        if alike:
            why = "so each line would be one unit, but another column is named like one"
            raise _question(name, "quantity", why, alike, spec)


def _question(
    file: str, lacked: str, why: str, suspects: Sequence[str], spec: ReaderSpec
) -> InputError:
    source, column = spec.source.name, spec.column_names.get(lacked, lacked)
    likely = candidates(source, lacked, suspects) if lacked in spec.column_names else []
    suspects = list(dict.fromkeys([*likely, *suspects]))
    message = f"{file} has no {lacked}, {why}. If it goes by another name, set {source}.renamed"
    if lacked in spec.column_names:
        message += f" (or {source}.columns.{lacked}, if it does in every file)"
    message += f'. If there really is none, add "{lacked}" to {source}.may_lack.'
    if suspects:
        message += (
            f"\nIt may be {listed(suspects)}. For the first, write under [{source}]: "
            f'renamed = {{"{suspects[0]}" = "{column}"}}'
        )
    return InputError(message)

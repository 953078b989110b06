"""Which events a scan fetches for the cohorts' conditions. It must never miss one that matches."""

from dataclasses import replace
from random import Random

import pyarrow as pa
import pytest

from resources.hbase.cells import KEY, as_chunk, cell_of
from resources.hbase.event_filter import EventFilter, EventNames, needed_events
from resources.hbase.gateway import Gateways
from resources.hbase.scan import Scan
from spark_jobs.ingest.rows import RowReader, event_key
from spark_jobs.ingest.settings import EventTables
from spark_jobs.ingest.spec import ReaderSpec
from tests.sandbox import START

NAMES = [
    *("open", "buy", "Buy", " BUY\u3000", "view", "7", "07", "8", "", "null"),
    *("o'clock (.*)", "a|b"),
    *("İptal", "iptal", "i\u0307ptal", "ΟΔΟΣ", "οδοσ", "οδος", "ß", "ẞ", "\u212a", "k", "购买"),
]


def spec_for(*conditions, counters=None, **events):
    source = EventTables(**{"source": "hbase://127.0.0.1", "start_events": ["open"]} | events)
    named = {f"cohorts.c{n}.start": sql for n, sql in enumerate(conditions)}
    return ReaderSpec(source, "UTC", counters or {}, named)


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("event = 'Buy'", {"buy", "7"}),
        ("'buy' = (EVENT)", {"buy", "7"}),
        ("en = 'buy'", {"buy"}),
        ("event in ('a', 'b', null)", {"a", "b"}),
        ("event is not distinct from 'a'", {"a"}),
        ("amount > 5 and event = 'a' and not plan = 'x'", {"a"}),
        ("(event = 'a' and amount > 5) or (en in ('b') or event = 'c')", {"a", "b", "c"}),
        ("event in ('a', 'buy') and en in ('7', 'c')", {"7"}),
        ("event = 'a' or amount > 5", None),
        ("not event = 'a'", None),
        ("event not in ('a')", None),
        ("event <> 'a'", None),
        ("(event = 'a') = false", None),
        ("(event = 'a') is null", None),
        ("event is not distinct from null", None),
        ("event = 7", None),
        ("event in ('a', plan)", None),
        ("event in 'abc'", None),
        ("event = 'a' collate noaccent", None),
        ("event like 'a%'", None),
        ("coalesce(event, 'a') = 'a'", None),
        ("other.event = 'a'", None),
        ("channel = 'a'", None),
    ],
)
def test_the_names_that_a_condition_needs(sql, names):
    needed = needed_events(spec_for(sql, labels={"event": {"7": "BUY"}}))
    assert (needed and needed.in_conditions) == names


@pytest.mark.parametrize(
    "spec",
    [
        spec_for("event = 'a'", "plan = 'x'"),
        spec_for("event = 'a'", start_events=None),
        spec_for("event = 'a'", derive={"event": "upper(en)"}),
        spec_for("event = 'a'", counters={"all": "true"}),
        spec_for("en = 'a'", columns={"event": "action"}),
        spec_for("en = 'a'", dimensions=["en"], columns={"en": "english"}),
    ],
)
def test_the_filter_is_off_where_any_row_may_count(spec):
    assert needed_events(spec) is None


def random_condition(random, names, depth=3):
    def text():
        return "'" + random.choice(names).replace("'", "''") + "'"

    if depth and random.random() < 0.6:
        one, other = (random_condition(random, names, depth - 1) for _ in range(2))
        both = [f"{one} and {other}", f"({one}) and ({other})", f"{one} or {other}"]
        return random.choice([*both, *both, f"not {one}", f"({one}) is not true"])
    column = random.choice(["event", "Event", "en", "(event)"])
    known = [f"{column} = {text()}", f"{text()} = {column}", f"{column} in ({text()}, {text()})"]
    known += [f"{column} in ({text()}, null)", f"{column} is not distinct from {text()}"]
    others = [f"{column} <> {text()}", f"{column} is null", f"{column} not in ({text()})"]
    return random.choice([*known, *known, *others, f"{column} = 7", "plan = 'x'", "plan is null"])


@pytest.mark.parametrize("seed", range(4))
def test_no_row_that_duckdb_matches_is_dropped(seed):
    random, narrowed = Random(seed), 0
    for _ in range(40):
        kind = random.choice([None, None, "int"])
        names = ["7", "8", "-1"] if kind else NAMES
        values = [None, *(cell_of(name, kind) for name in names)]
        rows = [(value, plan) for value in values for plan in (b"x", None)]
        keys = [b"%d" % n for n in range(len(rows))]
        cells = pa.table([*zip(*rows, strict=True), keys, keys], ["en", "plan", "c_uuid", KEY])
        sql = random_condition(random, [*NAMES, *names * 5] if kind else NAMES)
        labels = {"event": {code: random.choice(NAMES) for code in random.sample(names, 2)}}
        spec = spec_for(sql, labels=labels, start_events=[random.choice(NAMES)])
        if (needed := needed_events(spec)) is None:
            continue
        chunk = as_chunk(cells, {"en": kind, "plan": None, "c_uuid": None})
        read = RowReader(spec, "t", START).read(chunk)
        [matches] = read.matches.values()
        passed = EventFilter("en", kind, needed).among(cells)[KEY].to_pylist()
        counting = read.fields["user_id"].filter(matches | read.kept)
        assert set(counting) <= set(map(bytes.decode, passed)), (sql, labels)
        narrowed += matches.any() and len(passed) < len(rows)
    assert narrowed > 5


@pytest.mark.slow
def test_the_server_passes_all_that_the_client_keeps_and_takes_no_name_for_a_pattern(hbase, tables):
    cells = [*NAMES, "o'clock (x)", "a", "\\x01", "\x01", b"\xff"]
    tables.put(0, {b"%d" % n: {"en": cell} for n, cell in enumerate(cells)} | {b"-": {"pl": "1"}})

    gateways = Gateways(EventTables(**hbase.events))
    whole = Scan(gateways, tables.name(0), {"en": None, "pl": None})
    rows = pa.concat_tables(whole.cells(reply)[0] for reply in whole.replies())
    for name in [*NAMES, "\\x01"]:
        as_condition = needed_events(spec_for("event = '{}'".format(name.replace("'", "''"))))
        for names in (EventNames(frozenset([event_key(name)])), as_condition):
            events = EventFilter("en", None, names)
            replies = replace(whole, events=events).replies()
            sent = {row.row for reply in replies for row in reply.rows}
            kept = set(events.among(rows)[KEY].to_pylist())
            assert b"%d" % cells.index(name) in kept and kept <= sent, name
            assert len(sent) <= 4, name
            assert sent == kept or not name.isascii() or "ptal" in name, name

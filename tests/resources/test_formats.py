"""However a file is saved, it gives the clean file's rows or an error that names the cause."""

import csv
import gzip
import json
import time
from datetime import UTC, date, datetime
from random import Random

import pyarrow as pa
import pytest

from resources.sources import one_file
from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import lines
from tests.saving import parquet, text

TABLES = {
    "events": [
        ["time", "user_id", "event", "channel", "version"],
        ["2026-03-01 10:00:00", "007", "start", "应用宝", "1.10"],
        ["2026-03-02 23:59:59", "u2", "view", 'a, "b"; c|d', ""],
        ["2026-03-02 00:00:00", "u3", "start", "two\nlines", "2"],
    ],
    "orders": [
        ["order_id", "time", "product_id", "quantity", "unit_price"],
        ["1", "2026-03-01 10:00:00", "P1", "2", "1234.50"],
        ["1", "2026-03-01 10:00:00", "", "-0.5", ""],
    ],
    "products": [
        ["product_id", "product_name", "price"],
        ["P1", '12" 小米, red', "2.50"],
        ["P2", "", "3"],
    ],
}


def json_lines(table, row=lambda values: values):
    return "".join(
        json.dumps(row(dict(zip(table[0], each, strict=True)))) + "\n" for each in table[1:]
    )


FORMS = {
    "semicolons": lambda t: text(t, delimiter=";"),
    "tabs": lambda t: text(t, delimiter="\t"),
    "pipes": lambda t: text(t, delimiter="|"),
    "a byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "CRLF": lambda t: text(t).replace("\n", "\r\n"),
    "CR": lambda t: text(t).replace("\n", "\r"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spaces before quotes": lambda t: "".join(
        ", ".join(text([[c]], quoting=1)[:-1] for c in r) + "\n" for r in t
    ),
    "empty rows": lambda t: "\n" + text([t[0], [], [""] * len(t[0]), [" "], *t[1:], [], ["", ""]]),
    "many empty rows": lambda t: "\n" * 500 + text(t),
    "backslashes": lambda t: text(t, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "titles": lambda t: "Export, March 2026\n\nBy day\n" + text(t),
    "a separator hint": lambda t: "sep=;\n" + text(t, delimiter=";"),
    "header case and spaces": lambda t: text(
        [[f" {n.upper().replace('_', ' ')} " for n in t[0]], *t[1:]]
    ),
    "a repeated header": lambda t: text(t[:2]) + "\ufeff" + text([t[0], *t[2:]]),
    "padded values": lambda t: text([[f" {value} " for value in row] for row in t]),
    "extra columns": lambda t: text([["", *row, "x\ny"] for row in t]),
    "trailing separators": lambda t: text([t[0], *([*row, ""] for row in t[1:])]),
    "another order": lambda t: text([row[::-1] for row in t]),
    "no final newline": lambda t: text(t)[:-1],
    "JSON Lines": json_lines,
    "JSON with absent keys": lambda t: (
        "\n" + json_lines(t, lambda r: {k.title(): v for k, v in r.items() if v})
    ),
    "Parquet": lambda t: parquet({name: list(values) for name, *values in zip(*t, strict=True)}),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_result(reading, kind, form):
    clean = reading(text(TABLES[kind]), kind)
    assert len(clean.rows) == len(TABLES[kind]) - 1
    assert reading(FORMS[form](TABLES[kind]), kind) == clean


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_declared_encoding_is_read_and_an_undeclared_one_is_named(reading, encoding):
    content = text(TABLES["events"]).encode(encoding)
    assert reading(content, encoding=encoding) == reading(text(TABLES["events"]))
    line = 2 if encoding == "gbk" else 1
    with pytest.raises(
        InputError, match=rf"file.csv, line {line}: this is not utf-8.*events\.encoding"
    ):
        reading(content)


def test_paths_with_spaces_brackets_and_chinese(reading):
    found = reading("time,user_id\n2026-03-01,u", name="三月 [1] (a)*.csv")
    assert found.column("user_id") == ["u"]


@pytest.mark.parametrize(
    "content", ["", "\n\n", "\ufeff", "time,user_id\n", gzip.compress(b"", mtime=0)]
)
def test_an_empty_file_has_no_rows(reading, content):
    assert reading(content) == ([], [], {})


def test_nested_json_goes_by_dotted_names_and_numbers_keep_their_spelling(reading):
    content = (
        '{"at": 1772359200, "user": {"id": 12345678901234567890}, "app": {"v": 1.10}}\n'
        '{"at": "2026-03-01", "user": {"id": "u"}, "app": null}\n[1]\n{"at": \n'
    )
    found = reading(content, columns={"time": "at", "user_id": "User.Id", "version": "app.v"})
    assert found.column("user_id") == ["12345678901234567890", "u"]
    assert found.column("version") == ["1.10", "(unknown)"]
    assert [reject["line"] for reject in found.rejects] == [3, 4]


def test_a_json_log_that_begins_in_the_middle_of_a_line(reading):
    found = reading('id": "cut"}\n{"time": "2026-03-01", "user_id": "u"}\n')
    assert (found.column("user_id"), found.rejects[0]["line"]) == (["u"], 1)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize(
    ("zone", "expected"), [(None, date(2026, 3, 1)), ("UTC", date(2026, 3, 2))]
)
def test_parquet_timestamps(reading, unit, zone, expected):
    times = pa.array([datetime(2026, 3, 1, 16, 30)], pa.timestamp(unit, zone))
    found = reading(parquet({"time": times, "user_id": [7]}), timezone="Asia/Shanghai")
    assert (found.column("day"), found.column("user_id")) == ([expected], ["7"])


def test_parquet_from_spark_and_from_pandas(reading):
    columns = {
        "time": [datetime(2026, 3, 1, 16, 30, tzinfo=UTC)] * 3,
        "user": [{"id": 12345678901.0}, {"id": float("nan")}, {"id": 2.81772e18}],
    }
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    found = reading(content, timezone="Asia/Shanghai", columns={"user_id": "user.id"})
    assert (found.column("day"), found.column("user_id")) == ([date(2026, 3, 2)], ["12345678901"])
    assert (found.counters["events.anonymous"], found.counters["events.rejected"]) == (1, 1)


def test_rows_and_their_lines_survive_any_block_boundary(reading, monkeypatch):
    random, table, bad_lines, line = Random(5), [["time", "user_id", "channel"]], [], 2
    for n in range(300):
        row = ["2026-03-01", f"u{n}", random.choice(["a", "b\nc", 'q"\n\n"r', "d,e"])]
        if random.random() < 0.1:
            row = random.choice([["never", *row[1:]], [*row, "extra"]])
            bad_lines.append(line)
        table.append(row)
        line += text([row]).count("\n")
        if random.random() < 0.1:
            table.append([])
            line += 1
    whole = reading(text(table))
    assert sorted(reject["line"] for reject in whole.rejects) == bad_lines
    monkeypatch.setattr(lines, "BLOCK", 97)
    pieces = reading(text(table))
    assert (pieces.rows, pieces.counters) == (whole.rows, whole.counters)
    assert sorted(pieces.rejects, key=str) == sorted(whole.rejects, key=str)


MANY = "time,user_id\n" + "".join(f"2026-03-01,u{n}\n" for n in range(2000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "time,uuid\n2026-03-01,u",
            r"no column 'user_id'.*events\.columns\.user_id.*\n.*'time', 'uuid'",
        ),
        ("user_id\nu", r"no column 'time'.*events\.day"),
        ("time,userid,User ID\n2026-03-01,a,b", "could each be 'user_id'"),
        ('time,user_id\n2026-03-01,"a\n2026-03-01,b\n2026-03-01,c"\n', "line 2: a quote"),
        (b"7z\xbc\xaf\x27\x1c", "a 7z archive, which is not read"),
        (b"a.csv".ljust(257, b"\0") + b"ustar\0", "a tar archive"),
        (MANY + "x" * (lines.LONGEST_LINE + 1), "line 2002: longer than the limit of 4 MiB"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_an_unreadable_file_is_refused_with_its_cause(reading, content, message):
    with pytest.raises(InputError, match=f"^in/file.csv.*{message}"):
        reading(content)


@pytest.mark.parametrize("block", [lines.BLOCK, 1])
@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    ("cut", "sound"),
    [
        ('"u1","ca', '"u2","b"'),
        ('"u', '"u2","b"'),
        ('"u', "u2,b"),
        ('"u1","a ""q', 'u2,"b\nc"'),
    ],
)
def test_a_line_cut_inside_a_quote_costs_only_itself(
    reading, monkeypatch, block, delimiter, cut, sound
):
    monkeypatch.setattr(lines, "BLOCK", block)
    content = f'"user_id","channel"\n{cut}\n{sound}\nu3,x\n{cut}'.replace(",", delimiter)
    found = reading(content, day=date(2026, 3, 1))
    assert found.column("user_id") == ["u2", "u3"]
    assert [each["line"] for each in found.rejects] == [2, content.count("\n") + 1]
    assert found.rejects[0]["text"] == cut.replace(",", delimiter)
    assert (found.counters["events.read"], found.counters["events.rejected"]) == (4, 2)


def names(reading, *written, delimiter=",", last=False):
    rows = [
        ("product_id", "product_name", "price"),
        *((f"P{n}", w, "1") for n, w in enumerate(written)),
    ]
    content = "".join(delimiter.join(row[:2] if last else row) + "\n" for row in rows)
    return reading(content, "products").column("product_name")


@pytest.mark.parametrize("last", [False, True])
def test_quotes_escaped_by_a_backslash(reading, last):
    meant = {
        r'"Pan 12\" wide"': 'Pan 12" wide',
        r'"Pan, 12\""': 'Pan, 12"',
        r'"\"a\",\"b\""': '"a","b"',
        r'"C:\dir\"': "C:\\dir\\",
        r'"{""a"": ""\""""}"': r'{"a": "\""}',
    }
    assert names(reading, *meant, last=last) == list(meant.values())


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "written",
    [
        ['"Best Dad" mug', '"Mum"', "Tea"],
        ['"Early Bird mug', "Tea"],
        ['"Early Bird mug', "Tea", 'Pan 12"'],
        ['"Early Bird mug', '"Best Dad" mug'],
    ],
)
def test_a_tab_separated_file_with_no_quoting_is_read_as_written(reading, written, last):
    assert names(reading, *written, delimiter="\t", last=last) == written


def test_quotes_that_do_not_span_a_value_are_kept(reading):
    assert names(reading, '"Best Dad" mug', '"a, b"') == ['"Best Dad" mug', "a, b"]


@pytest.mark.parametrize(
    ("header", "line", "total"),
    [
        ("order_id,product_id,quantity,amount", "Total,P,2,30", "Total,,2,30"),
        ("order_id,product_id,quantity,amount", "1,Total,2,30", 'Grand total:,,"1,234",30'),
        ("order_id,product_id,quantity,amount", "1,,2,30", ",合计,2,30"),
        ("order_id,product_id,quantity,amount", "1,P,2,30", "TOTAL,TOTAL,2,30"),
        ("order_id,product_id,quantity,amount", "1,P,2,30", "Total,30"),
        ("order_id,product_id,time", "Total,P,2026-03-01", "Total,1 product,"),
        ("time,order_id,product_id", "2026-03-01,1,P", "Total,1,1"),
        ("shop,order_id,product_id,amount", "Total,1,P,30", "Total,,,30"),
    ],
)
def test_a_total_row_is_rejected_and_is_no_cause_to_fail(reading, source, header, line, total):
    content, options = f"{header}\n{line}\n{total}\n", {"day": date(2026, 3, 1)}
    found = reading(content, "orders", **options)
    assert len(found.rows) == 1
    assert (found.counters["orders.read"], found.counters["orders.rejected"]) == (2, 1)
    assert [(each["text"], each["reason"]) for each in found.rejects] == [
        (total, "is a total of other rows")
    ]
    source({"a.csv": content}, "orders", max_rejected=0, **options)
    with pytest.raises(InputError, match="1 of 3 rows cannot be read, first line 4"):
        source({"a.csv": content + "junk\n"}, "orders", **options)


def test_a_total_under_events(source):
    ledger = source({"a.csv": "time,user_id\n2026-03-01,u\nTotal,1\n"}, max_rejected=0)
    [read] = ledger.contents.values()
    assert (read.counted("events.starts"), read.counted("events.rejected")) == (1, 1)


CSV_START, JSON_START = "time,user_id\n2026-03-01,u\n", '{"time":"2026-03-01","user_id":"u"}\n'


@pytest.mark.parametrize(
    ("start", "junk"), [(CSV_START, "x\n"), (CSV_START, "x,y\n"), (JSON_START, "{x\n")]
)
def test_a_flood_of_junk_is_refused_before_its_end(source, start, junk):
    flood = gzip.compress((start + junk * 4_000_000).encode())
    with pytest.raises(InputError, match=r"at least \d{3},\d{3} of at most 4,000,00\d rows"):
        source({"a.gz": flood})


def test_junk_at_the_top_is_judged_by_its_share_of_the_whole_file(source, monkeypatch):
    monkeypatch.setattr(one_file, "_REJECTS_TO_DOUBT_A_FILE", 1)
    monkeypatch.setattr(lines, "BLOCK", 600)
    content = CSV_START + "x\n" * 100 + "2026-03-01,u\r" * 99
    [read] = source({"a.csv": content}, max_rejected=0.5).contents.values()
    assert read.counted("events.rejected") == 100


def test_a_flood_of_empty_lines_is_passed_over(reading):
    content = "time,user_id" + ",x" * 198 + "\n" * 8_000_000 + "2026-03-01,u" + "," * 198
    started = time.process_time()
    assert reading(content).counters["events.read"] == 1
    assert time.process_time() - started < 15

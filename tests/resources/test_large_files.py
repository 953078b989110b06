"""A file that is read in sections gives what it would give whole."""

import io
import json
from random import Random

import polars as pl
import pytest

from resources.lake.files import FORMAT_FILE
from resources.privacy.screen import FragmentStore, Screen
from resources.sources import large_files
from resources.sources.files import read_files
from resources.sources.one_file import read_file
from spark_jobs.daily_activity import distinct_again
from spark_jobs.errors import InputError
from spark_jobs.ingest.settings import Events, Orders
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.tasks import task_failure
from tests.reading import items_of

SECTIONS = 4


def events(city=lambda n: f"c{n % 7}", time=lambda n: f"2026-03-0{1 + n // 70} 10:00:{n % 60:02}"):
    random = Random(0)
    return [
        {"time": "never" if n % 45 == 44 else time(n), "user_id": f"u{random.randrange(30)}"}
        | {"city": city(n)}
        for n in range(200)
    ]


def text(rows, **options):
    return pl.DataFrame(rows).write_csv(**options).encode()


def parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO(), row_group_size=16)
    return file.getvalue()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def lines(amount):
    return text(
        [
            {"order_id": n, "time": "2026-03-01", "product_id": "p", "amount": amount(n)}
            for n in range(200)
        ],
        separator="|",
    )


@pytest.fixture
def both_ways(spark, tmp_path, monkeypatch):
    """The file's reading in sections and whole, each with the lake's files."""
    monkeypatch.setattr(large_files, "_FEWEST_BYTES_PER_SECTION", 1)
    monkeypatch.setattr(large_files, "parallelism", lambda _: SECTIONS)
    (tmp_path / FORMAT_FILE).touch()
    files = FragmentStore(str(tmp_path), 10**6, Screen())

    def read(content, kind=Events, known=(), **settings):
        (path := tmp_path / "all").write_bytes(content)
        [item] = items_of(path, "all")
        spec = ReaderSpec(kind(source="all", **{"max_rejected": 0.1} | settings), "UTC", {})
        cut = read_files(spark, [item], spec, known, files)["all"]
        return cut, read_file(item, spec, known, files)

    read.files = files
    return read


def merged(rows):
    return distinct_again(rows) if "user_id" in rows else rows


def stored(reading, files):
    content = reading.content
    days = {
        day: (
            rows.counters,
            rows.parts and sorted(merged(files.read(rows.parts)).rows()),
            rows.marks and sorted(files.read(rows.marks).rows()),
        )
        for day, rows in content.days.items()
    }
    rejects = content.rejects and files.read(content.rejects).sort("line").rows()
    return reading.id, days, rejects, content.columns, content.fields, content.reader


def fragments(reading):
    return len(reading.content.parts())


@pytest.mark.parametrize(
    "content",
    [
        text(events()),
        b"\xef\xbb\xbf\r\nAn export\r\n" + text(events(), separator=";", line_terminator="\r\n"),
        text(events(city=lambda n: f'a,"{n % 3}"'))[:-1],
        json_lines(events()),
        parquet(events()),
    ],
    ids=["csv", "titled", "quoted", "json", "parquet"],
)
def test_sections_give_the_same_rows_counters_and_line_numbers(both_ways, content):
    cut, whole = both_ways(content)
    assert stored(cut, both_ways.files) == stored(whole, both_ways.files)
    assert len(whole.content.rejects) == 1 < len(cut.content.rejects)
    assert fragments(cut) > fragments(whole)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (text(events(city=lambda n: "x\n" * 60 + str(n % 3))), Events),
        (text(events(time=lambda n: "25/03/2026" if n < 5 else "04/03/2026")), Events),
        (
            text(events(lambda n: '"a' if n == 3 else '"b"'), separator="\t", quote_style="never"),
            Events,
        ),
        (lines(lambda n: "1,5" if n < 5 else "1.234"), Orders),
    ],
    ids=["values of several lines", "day first", "quotes as text", "decimal comma"],
)
def test_what_only_an_earlier_section_tells_is_not_guessed(both_ways, content, kind):
    cut, whole = both_ways(content, kind)
    assert stored(cut, both_ways.files) == stored(whole, both_ways.files)


def test_sections_that_contradict_each_other_are_refused_as_the_whole_is(both_ways):
    with pytest.raises(Exception, match="two ways") as raised:
        both_ways(text(events(time=lambda n: "25/03/2026" if n < 100 else "03/25/2026")))
    assert str(task_failure(str(raised.value))).startswith("all, line 2: a date")


def test_rejects_are_judged_over_the_whole_file(both_ways):
    with pytest.raises(InputError, match="all: 4 of 200 rows cannot be read, first line 46"):
        both_ways(text(events()), max_rejected=0.01)


def test_a_known_file_is_not_read_again(both_ways):
    first, _ = both_ways(text(events()))
    again, _ = both_ways(text(events()), known={first.id})
    assert (again.id, again.content) == (first.id, None)

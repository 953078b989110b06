"""Zip archives, and the limit on what a file expands to."""

import time
import zipfile
from datetime import date

import pytest

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import faults
from tests.resources.test_listing import listed
from tests.saving import COMPRESSIONS, FORMATS, workbook, zipped

ONE = "time,user_id\n2026-03-01,u\n"


def test_members_are_listed_like_a_folders_files(project):
    junk = ["__MACOSX/._a.csv", "x/.DS_Store", "README.md", "x/_SUCCESS", "empty/"]
    members = dict.fromkeys(["./a.csv", "x/b.csv", "y\\三月.csv", "../../c.csv", *junk], ONE)
    project.write("in/export.zip", zipped(members))
    project.write("in/book.xlsx", workbook(Rows=[[1]]))
    inside = [f"in/export.zip/{name}" for name in ("a.csv", "c.csv", "x/b.csv", "y/三月.csv")]
    assert listed(project, "in") == ["in/book.xlsx", *inside]
    project.write("in/export.zip", zipped({"d.csv": ONE}))
    assert listed(project, "in/*.zip") == ["in/export.zip/d.csv"]


def test_each_member_has_its_own_format_and_path(reading):
    members = {
        "app=shop/dt=2026-03-01/part-0": COMPRESSIONS["zstd"](b"user_id;x\na;1\n"),
        "app=game/2026-03-02.parquet": FORMATS["Parquet"]([{"user_id": "b"}]),
        "c.xlsx": FORMATS["workbook"]([{"user_id": "c", "app": "news"}]),
    }
    found = reading(zipped(members), name="export_2026-03-05.zip")
    assert sorted((row["user_id"], row["app"], row["day"]) for row in found.rows) == [
        ("a", "shop", date(2026, 3, 1)),
        ("b", "game", date(2026, 3, 2)),
        ("c", "news", date(2026, 3, 5)),
    ]


def test_an_error_names_the_member(source):
    with pytest.raises(InputError, match=r"^a\.zip/x/b\.csv, line 3: a date can be read two ways"):
        source({"a.zip": zipped({"a.csv": ONE, "x/b.csv": ONE + "03/04/2026,u"})})


def test_members_keep_their_order_of_age(source):
    members = {
        zipfile.ZipInfo(name, (2026, 3, day, 0, 0, 0)): f"{ONE}2026-03-01,{name}"
        for name, day in (("a", 9), ("b", 2))
    }
    contents = source({"x.zip": zipped(members)}).contents.values()
    assert [c.name for c in sorted(contents, key=lambda c: c.modified)] == ["x.zip/b", "x.zip/a"]


def with_directory_byte(offset, value):
    content = bytearray(zipped({"a.csv": ONE}))
    content[content.index(b"PK\x01\x02") + offset] = value
    return bytes(content)


def nested(times):
    return zipped({"inner": nested(times - 1)}) if times else ONE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_directory_byte(8, 1), "has a password"),
        (with_directory_byte(10, 9), "Deflate64"),
        (zipped({"a.csv": ONE, "./a.csv": ONE}), "two files of one name"),
        (zipped({"t/_delta_log/0.json": "", "t/a.csv": ONE}), "holds a Delta"),
        (zipped({"inner.zip": zipped({"a.csv": ONE, "b.csv": ONE})}), "has 2 files"),
        (nested(9), "compressed 4 times or more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_cannot_be_read_says_why(source, content, message):
    with pytest.raises(InputError, match=rf"^a\.zip.*{message}"):
        source({"a.zip": content})


@pytest.mark.parametrize("name", COMPRESSIONS)
def test_a_bomb_is_refused(source, monkeypatch, name):
    monkeypatch.setattr(faults, "_ALWAYS_ALLOWED", 2**20)
    compress = COMPRESSIONS[name]
    with pytest.raises(InputError, match=r"^a.*: it expands to more than 250 times its size"):
        source({"a": compress(b"\n" * 2**22)})
    sound = ONE + "".join(f"2026-03-01,{n}\n" for n in range(70_000))
    assert len(sound) > 2**20
    assert source({"b": compress(sound.encode())}).contents


def test_many_small_bombs_are_refused_too(source):
    bomb = COMPRESSIONS["zstd"](b"\n" * 2**22)
    with pytest.raises(InputError, match=r"^a\.zip/0: it expands"):
        source({"a.zip": zipped({str(n): bomb for n in range(100)})})


def test_a_terabyte_in_a_small_file_is_refused_in_seconds(source):
    zstd = COMPRESSIONS["zstd"]
    bomb, started = zstd(zstd(b"\n" * 2**26) * 2**14), time.process_time()
    with pytest.raises(InputError, match="expands to more than 250 times"):
        source({"a": bomb})
    assert time.process_time() - started < 10

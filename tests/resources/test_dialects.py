"""The settings `quote` and `escape`, and Hive's text files."""

import csv
from random import Random

import pytest
from pydantic import ValidationError

from spark_jobs.ingest.formats import lines
from spark_jobs.ingest.settings import Products
from spark_jobs.ingest.spec import ReaderSpec
from tests.saving import text

HEADER = ["product_id", "product_name", "category"]


def hive(*rows):
    return "".join("\x01".join(row) + "\n" for row in rows)


def test_hives_text_is_read_as_it_was_written(reading):
    names = ['"Mum"', '"Early, bird', r"C:\new", 'Pan 12"']
    content = hive(*((f"P{n}", name, r"\N") for n, name in enumerate(names)))
    found = reading(content, "products", header=HEADER, quote="")
    assert (found.column("product_name"), found.column("category")) == (names, [None] * 4)


def test_hives_escapes(reading):
    meant = {"a\\\x01b": "a\x01b", r"C:\\new": r"C:\new", r"a\nb": "a\nb", "a\\\nb": "a\nb"}
    meant |= {r"a\r\nb\tc": "a\nb\tc", '"a\\\\': '"a\\', r"\N": None}
    content = hive(*((f"P{n}", name, r"\N") for n, name in enumerate(meant)), ["short"])
    found = reading(content, "products", header=HEADER, quote="", escape="\\")
    assert found.column("product_name") == list(meant.values())
    assert set(found.column("category")) == {None}
    assert [(each["line"], each["text"]) for each in found.rejects] == [(9, "short")]


@pytest.mark.parametrize("block", [lines.BLOCK, 300])
@pytest.mark.parametrize(
    ("settings", "dialect"),
    [
        ({"quote": "'"}, {"quotechar": "'"}),
        ({"quote": "|"}, {"quotechar": "|", "quoting": csv.QUOTE_ALL}),
        ({"escape": '"'}, {}),
        ({"escape": "\\"}, {"escapechar": "\\", "doublequote": False}),
        (
            {"quote": "'", "escape": "^"},
            {"quotechar": "'", "escapechar": "^", "doublequote": False},
        ),
        (
            {"quote": "", "escape": "\\"},
            {"quotechar": None, "escapechar": "\\", "quoting": csv.QUOTE_NONE},
        ),
    ],
    ids=str,
)
def test_what_a_dialect_wrote_is_read_back(reading, monkeypatch, block, settings, dialect):
    monkeypatch.setattr(lines, "BLOCK", block)
    random = Random(3)
    names = ["".join(random.choices("n,\"'|\\^\n", k=4)) + "." for _ in range(80)]
    content = text([HEADER, *([f"P{n}", x, "c"] for n, x in enumerate(names)), ["x"]], **dialect)
    found = reading(content, "products", **settings)
    assert found.column("product_name") == [name.strip() for name in names]
    assert [each["line"] for each in found.rejects] == [content.count("\n")]


def test_a_line_cut_inside_another_quote_costs_only_itself(reading):
    content = "product_id,product_name\nP1,'12\" \\'pa\nP2,'a,b'\n"
    found = reading(content, "products", quote="'", escape="\\")
    assert found.column("product_name") == ["a,b"]
    assert [(each["line"], each["text"]) for each in found.rejects] == [(2, "P1,'12\" \\'pa")]


@pytest.mark.parametrize(
    "settings", [{"quote": "''"}, {"quote": "“"}, {"escape": ""}, {"escape": ";", "delimiter": ";"}]
)
def test_a_sign_that_cannot_work_is_refused(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        Products(source="x", **settings)


def test_they_shape_rows_only_when_set():
    settings = [{}, {"quote": '"'}, {"quote": ""}, {"escape": "\\"}, {"sheet": "March"}]
    found = [ReaderSpec(Products(source="x", **each), "UTC", {}).fingerprint for each in settings]
    assert found[0] == found[1]
    assert len(set(found)) == 4

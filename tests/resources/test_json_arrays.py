"""A file that is a JSON array."""

import json
from decimal import Decimal

import pytest

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import json_array, lines

ROWS = [{"time": "2026-03-01", "user_id": f'{n}], {{"é\n'} for n in range(40)]
USERS = [row["user_id"].strip() for row in ROWS]


@pytest.mark.parametrize("block", [1, 7, 100])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS, ensure_ascii=False),
        "\ufeff\n" + json.dumps(ROWS, indent=1).replace("\n", "\r\n") + "\n\n",
        "\n".join(map(json.dumps, [[], ROWS[:9], [], ROWS[9:], []])),
    ],
    ids=["one line", "pretty", "several"],
)
def test_it_is_streamed_however_long_its_lines(reading, monkeypatch, content, block):
    monkeypatch.setattr(lines, "BLOCK", block)
    monkeypatch.setattr(lines, "LONGEST_LINE", 200 + block)
    monkeypatch.setattr(json_array, "_ELEMENTS_PER_CHUNK", 3)
    found = reading(content)
    assert (found.column("user_id"), found.rejects) == (USERS, [])


@pytest.mark.parametrize(("indent", "line"), [(None, 3), (2, 10)])
def test_an_element_that_is_no_object_is_rejected_with_its_place(reading, indent, line):
    found = reading(json.dumps([*ROWS[:2], 17, ROWS[2]], indent=indent))
    assert [(each["line"], each["text"]) for each in found.rejects] == [(line, "17")]
    assert len(found.rows) == 3


def test_numbers_keep_their_digits_in_any_encoding(reading):
    items = '[{"product_id": 1.10, "amount": 1234567890123.4567}]'
    content = f'[{{"order_id": 12345678901234567890, "time": "2026-03-01", "items": {items}}}]'
    [row] = reading(content.encode("utf-16"), "orders", encoding="utf-16", lines="items").rows
    assert (row["order_id"], row["product_id"]) == ("12345678901234567890", "1.10")
    assert row["amount"] == Decimal("1234567890123.4567")


def test_an_empty_array_has_no_rows(reading):
    assert reading("[ ]\n") == ([], [], {})


@pytest.mark.parametrize(
    "rest",
    ["", ",", ",]", '{"a": 1}]', "] and more", "] [", "] {}", "," + "[" * 10**5],
    ids=lambda rest: rest[:12],
)
def test_a_broken_array_is_refused(reading, rest):
    with pytest.raises(InputError, match=r"line \d: the JSON array is truncated or damaged"):
        reading(f"[{json.dumps(ROWS[0])}{rest}")


@pytest.mark.parametrize("mebibytes", [5, 30])
def test_an_element_has_the_limit_of_a_line(reading, mebibytes):
    with pytest.raises(InputError, match=r"line 2: .*an element of over 4 MiB"):
        reading(json.dumps([ROWS[0], {"note": "x" * mebibytes * 2**20}]))

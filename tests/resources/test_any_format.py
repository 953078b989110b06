"""The same rows in every format and compression give the same result, and damage is named."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from spark_jobs.errors import InputError
from tests.saving import COMPRESSIONS, FORMATS, avro, zipped

TIMES = [datetime(2026, 3, 1, 23, 59, 59) + timedelta(hours=3 * n) for n in range(24)]
ROWS = {
    "events": [
        {
            "time": time,
            "user_id": f"00{n % 7}",
            "channel": ["应用宝", 'a, "b"\nc', None][n % 3],
            "version": "1.10",
        }
        for n, time in enumerate(TIMES)
    ],
    "orders": [
        {
            "order_id": 10**14 + n // 2,
            "time": TIMES[n // 2 * 2],
            "product_id": f"P{n % 5}",
            "quantity": [2, None, -1][n % 3],
            "unit_price": 0.1 + 0.2 * n,
            "amount": Decimal("1234.5678") * n,
        }
        for n in range(24)
    ],
}


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("form", FORMATS)
def test_a_format_gives_the_same_rows(reading, kind, form):
    plain = reading(FORMATS["CSV"](ROWS[kind]), kind, timezone="Asia/Tokyo")
    assert (len(plain.rows), plain.rejects) == (24, [])
    content = FORMATS[form](ROWS[kind])
    assert reading(content, kind, timezone="Asia/Tokyo") == plain
    assert reading(zipped({"a.gz": COMPRESSIONS["gzip"](content)}), kind) == plain


@pytest.mark.parametrize("form", FORMATS)
def test_the_same_bytes_under_any_compression_are_one_content(source, form):
    content = FORMATS[form](ROWS["events"])
    files = {name: compress(content) for name, compress in COMPRESSIONS.items()}
    ledger = source(files | {"plain": content, "twice": COMPRESSIONS["xz"](files["zip"])})
    assert (len(ledger.entries), len(ledger.contents)) == (7, 1)


@pytest.mark.parametrize("name", COMPRESSIONS)
def test_a_compression_gives_the_same_rows(reading, name):
    content, compress = FORMATS["CSV"](ROWS["orders"]), COMPRESSIONS[name]
    # Parallel compressors write a file as several streams.
    whole = compress(content) if name == "zip" else compress(content[:9]) + compress(content[9:])
    assert reading(whole, "orders") == reading(content, "orders")


CHECKED = [*COMPRESSIONS, "JSON array", "ORC", "Avro", "workbook"]


def whole_file(kind):
    if kind in COMPRESSIONS:
        return COMPRESSIONS[kind](FORMATS["CSV"](ROWS["events"]))
    return FORMATS[kind](ROWS["events"])


@pytest.mark.parametrize("share", [0.1, 0.6, 0.99])
@pytest.mark.parametrize("kind", [*CHECKED, "Parquet"])
def test_a_truncated_file_is_refused(source, kind, share):
    content = whole_file(kind)
    with pytest.raises(InputError, match=r"^a\.bin[:,].* is truncated or damaged"):
        source({"a.bin": content[: int(share * len(content))]})


@pytest.mark.parametrize("kind", CHECKED)
def test_a_damaged_file_is_refused(source, kind):
    content = avro(ROWS["events"], codec="deflate") if kind == "Avro" else whole_file(kind)
    start = len(content) * 6 // 10
    with pytest.raises(InputError, match=r"^a\.bin.* is truncated or damaged"):
        source({"a.bin": content[:start] + b"\x7f" * (start // 3) + content[start + start // 3 :]})


@pytest.mark.parametrize("start", ["ORCID", "BZh9", "PK", "Obj", "[id]"])
def test_text_that_begins_like_another_format(reading, start):
    assert reading(f"{start},time,user_id\n1,2026-03-01,u\n").column("user_id") == ["u"]


@pytest.mark.slow
def test_every_format_runs_to_the_same_tables(project):
    def run(folder, forms):
        for kind, rows in ROWS.items():
            size = len(rows) // len(forms)
            for n, save in enumerate(forms):
                project.write(f"{folder}/{kind}/{n}", save(rows[n * size : (n + 1) * size]))
        sources = {kind: {"source": f"{folder}/{kind}"} for kind in ROWS}
        project.configure(churn={"windows": [1]}, data_dir=f"{folder}/data", **sources)
        project.configure(warehouse={"url": f"sqlite:///{project.folder}/{folder}.db"}).run()
        return project.tables(["churn", "daily_activity", "order_lines", "sales", "counters"])

    packings = [*COMPRESSIONS.values(), bytes, bytes, bytes]
    forms = [
        lambda rows, save=save, pack=pack: pack(save(rows))
        for save, pack in zip(FORMATS.values(), packings[::-1], strict=True)
    ]
    mixed = run("mixed", forms)
    assert mixed == run("plain", [FORMATS["CSV"]])
    assert all(table.count("\n") > 10 for table in mixed.values())

    project.write("plain/orders/cut", whole_file("xz")[:-30])
    assert "plain/orders/cut: the xz data is truncated" in project.fail("run")
    assert project.tables(mixed) == mixed

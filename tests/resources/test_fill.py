"""`orders.fill`, and the question about columns that only an order's first line carries."""

import csv
import json
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from resources.sources import one_file
from resources.sources.additions import has_basis, with_additions_followed
from resources.sources.judging import acceptance
from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import lines, parquet
from spark_jobs.ingest.settings import Orders
from spark_jobs.ingest.spec import ReaderSpec
from tests.reading import judged, read
from tests.sandbox import columns

DAY = "2026-03-01"
PAID = "Status = 'paid'"
FORMATS = ["csv", "jsonl", "parquet"]


def line(order, product="p", **others):
    return {"order_id": order, "product_id": product, "time": DAY, **others}


def written(path, rows):
    names = list(dict.fromkeys(name for row in rows for name in row))
    if path.suffix == ".parquet":
        pq.write_table(pa.table({name: [row.get(name) for row in rows] for name in names}), path)
    elif path.suffix == ".jsonl":
        present = ({k: v for k, v in row.items() if v is not None} for row in rows)
        path.write_text("".join(json.dumps(row) + "\n" for row in present))
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(rows)
    return path


def spec(counters=None, **settings):
    return ReaderSpec(Orders(source="orders", **settings), "UTC", counters or {})


@pytest.fixture
def orders(tmp_path):
    def orders(rows, suffix="csv", **settings):
        return read(written(tmp_path / f"o.{suffix}", rows), "orders", **settings)

    return orders


@pytest.fixture
def small_chunks(monkeypatch):
    def small_chunks(rows):
        monkeypatch.setattr(lines, "_LINES_PER_BLOCK", rows)
        monkeypatch.setattr(parquet, "_ROWS_PER_CHUNK", rows)

    return small_chunks


def test_an_export_filtered_to_paid_orders_asks_and_then_keeps_all_their_lines(project):
    project.write(
        "orders/export.csv",
        "Name,Status,Created at,Lineitem sku,Lineitem price\n"
        f"#1,paid,{DAY},mug,3\n#1,,,pan,20\n#2,refunded,{DAY},mug,3\n#2,,,pot,9\n",
    )
    mapped = {"order_id": "Name", "time": "Created at", "product_id": "Lineitem sku"}
    mapped["unit_price"] = "Lineitem price"
    project.configure(orders={"source": "orders", "columns": mapped, "where": PAID})
    question = project.fail("run")
    assert "export.csv: only the first line of each order has 'Created at', 'Status'" in question
    assert 'orders.fill = ["Created at", "Status"]' in question
    assert "orders.fill = []" in question

    project.configure(orders={"fill": ["Created at", "Status"]}).run()
    kept = columns(project.export("order_lines"), "order_id", "product_id")
    assert sorted(kept) == [("#1", "mug"), ("#1", "pan")]
    assert project.counters(DAY)["orders.filtered"] == 2


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("seed", range(4))
def test_fill_agrees_with_a_plain_oracle(orders, small_chunks, suffix, seed):
    chance = random.Random(seed)
    rows = [
        line(
            str(chance.randrange(14)),
            f"p{n}",
            customer_id=chance.choice([None, None, None, f"c{n}"]),
            shop=chance.choice([None, None, f"s{n}"]),
        )
        for n in range(40)
    ]
    if seed % 2:
        rows.sort(key=lambda row: row["order_id"])
    settings = {"dimensions": ["shop"], "fill": ["customer_id", "shop"]}
    if seed > 1:
        rows = [{"no": row["order_id"], **row, "order_id": None} for row in rows]
        settings |= {"derive": {"order_id": "'#' || no"}} if seed > 2 else {}
        settings |= {"columns": {"order_id": "no"}} if seed == 2 else {}

    def expected(row, name):
        same = (each for each in rows if all(each.get(k) == row.get(k) for k in ("no", "order_id")))
        return row[name] or next((each[name] for each in same if each[name]), None)

    small_chunks(chance.choice([3, 7, 11]))
    found = orders(rows, suffix, **settings)
    assert found.column("customer_id") == [expected(row, "customer_id") for row in rows]
    assert found.column("shop") == [expected(row, "shop") or "(unknown)" for row in rows]


@pytest.mark.parametrize("suffix", FORMATS)
def test_sql_and_counters_see_the_values(orders, small_chunks, suffix):
    small_chunks(2)
    rows = [line("1", Status="paid", rate=1.125), line("2", Status="void", rate=2.0)]
    rows += [line("2", time=None), line("1.0", time=None), line("3")]
    found = orders(
        [row | {"price": "2,5"} for row in rows],
        suffix,
        fill=["status", "time", "rate"],
        where=PAID,
        derive={"amount": "rate * 8"},
        counters={"paid": PAID},
    )
    assert found.column("amount") == [9, 9]
    assert (found.counters["orders.paid"], found.counters["orders.filtered"]) == (2, 3)


def test_typed_values_stay_what_they_are(orders, small_chunks):
    small_chunks(1)
    first = line(1, time=datetime(2026, 3, 1, 9), unit_price=Decimal("1.125"), customer_id=7.0)
    later = line(1, time=None, customer_id=float("nan"))
    found = orders([first, later], "parquet", fill=["time", "unit_price", "customer_id"])
    assert found.rows[0] == found.rows[1]
    rows = [line(1, unit_price=1.125, amount="2,5"), line(1, amount="2,5")]
    found = orders(rows, "jsonl", fill=["unit_price"])
    assert found.column("unit_price") == [Decimal("1.125")] * 2


def test_a_derived_field_stands_for_its_columns(orders):
    rows = [line("1", email="A@x", phone=None), line("1")]
    derive = {"customer_id": "lower(coalesce(email, phone))"}
    assert orders(rows, derive=derive, fill=["customer_id"]).column("customer_id") == ["a@x"] * 2


@pytest.mark.parametrize("size", [1, 3, 100])
def test_a_number_that_is_used_again_on_another_day_is_another_order(orders, small_chunks, size):
    small_chunks(size + 1)
    rows = [line("1", customer_id="ann"), line("1", time=None)]
    rows += [line("1", time="2026-03-02"), line("1", time=None)]
    found = orders(rows, fill=["time", "customer_id"])
    assert found.column("day") == [date(2026, 3, 1)] * 2 + [date(2026, 3, 2)] * 2
    assert found.column("customer_id") == ["ann", "ann", None, None]


def test_a_line_with_no_sound_id_takes_nothing(orders):
    rows = [line(order, Status=s) for order in (None, "1.2E+11") for s in ("void", None)]
    found = orders(rows, fill=["Status"], where="Status is null")
    assert (found.counters["orders.filtered"], found.counters["orders.rejected"]) == (2, 2)
    with pytest.raises(InputError, match="a column that the order id comes from"):
        orders(rows, fill=["order_id"])


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("Status", {"where": PAID}),
        ("Status", {"counters": {"paid": PAID}}),
        ("Status", {"derive": {"category": "upper(Status)"}}),
        ("Status", {"where": PAID, "may_lack": ["Status"]}),
        ("Email", {"columns": {"customer_id": "Email"}}),
        ("shop", {"dimensions": ["shop"]}),
        ("Currency", {}),
    ],
)
def test_one_order_of_two_lines_is_enough_to_ask(orders, suffix, column, settings):
    rows = [line("1", **{column: "paid"}), line("1")]
    with pytest.raises(InputError, match=rf"o\.{suffix}: only the first line .* has '{column}'\."):
        orders(rows, suffix, **settings)
    assert orders(rows, suffix, fill=[], **settings).counters["orders.read"] == 2
    assert len(orders(rows, suffix, fill=[column], **settings).rows) == 2


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_whole_file_is_judged(orders, small_chunks, suffix):
    small_chunks(3)
    firsts = [line(str(n), Status="paid") for n in range(6)]
    with pytest.raises(InputError, match="only the first line"):
        orders([*firsts, line("0")], suffix, where=PAID)
    found = orders([line("7", Status="paid"), line("7"), *firsts, *firsts], suffix, where=PAID)
    assert len(found.rows) == 13


def test_repeated_ids_or_another_sort_order_do_not_hide_it(orders):
    rows = [line(str(n), Status=status) for n in range(12) for status in ("paid", None)]
    for each in (rows + rows[:2], rows[::-1], rows * 2):
        with pytest.raises(InputError, match="only the first line"):
            orders(each, where=PAID)


def test_columns_that_are_just_empty_at_times_are_not_asked_about(orders):
    optional = {"unit_price": 1, "amount": 2, "product_name": "Mug", "category": "k", "note": "x"}
    rows = [line("1", customer_id="ann", **optional), line("1", customer_id="ann")]
    rows += [line("2"), line("2"), line("3", customer_id="bo")]
    assert len(orders(rows, derive={"amount": "coalesce(amount, unit_price)"}).rows) == 5


def test_guests_in_a_real_shop_are_not_asked_about(real_data):
    mapped = {"order_id": "InvoiceNo", "product_id": "StockCode", "time": "InvoiceDate"}
    for path in sorted((real_data / "online_retail").glob("*.csv"))[::60]:
        assert None in read(path, "orders", columns=mapped).column("customer_id")


def test_an_orders_total_is_not_offered_for_filling(orders):
    rows = [line(str(n), Total=total) for n in range(10) for total in (30, None)]
    with pytest.raises(InputError, match="added up once for each line") as raised:
        orders(rows, columns={"amount": "Total"})
    assert '["Total"]' not in str(raised.value)
    assert orders(rows, columns={"amount": "Total"}, fill=[]).column("amount")[:2] == [30, None]


def test_filling_one_column_is_no_answer_about_another(orders):
    rows = [line("1", Status="paid", customer_id="ann"), line("1")]
    cures = r'fill = \["Status", "customer_id"\].*may_lack = \["customer_id"\]'
    with pytest.raises(InputError, match=cures):
        orders(rows, where=PAID, fill=["Status"])
    found = orders(rows, where=PAID, fill=["Status"], may_lack=["customer_id"])
    assert found.column("customer_id") == ["ann", None]
    with pytest.raises(InputError, match="names 'Staus', which is not in this file"):
        orders(rows, where=PAID, fill=["Staus"])


@pytest.mark.parametrize("doubted_at", [1, 50_000])
def test_the_question_comes_before_too_many_rejects(
    tmp_path, small_chunks, monkeypatch, doubted_at
):
    small_chunks(4)
    monkeypatch.setattr(one_file, "_REJECTS_TO_DOUBT_A_FILE", doubted_at)
    written(tmp_path / "o.csv", [line(str(n), time=t) for n in range(8) for t in (DAY, None)])
    with pytest.raises(InputError, match=r"o\.csv: only the first line of each order has 'time'"):
        judged(tmp_path, ["o.csv"], "orders")


def test_a_name_that_is_in_no_file_is_a_mistake(tmp_path):
    written(tmp_path / "o.csv", [line("1", Status="paid")])
    assert judged(tmp_path, ["o.csv"], "orders", fill=["status", "time"]).all_parts()
    for name in ("Staus", "customer_id"):
        with pytest.raises(InputError, match=rf"orders\.fill: in o\.csv, .* no column '{name}'"):
            judged(tmp_path, ["o.csv"], "orders", fill=[name])


def test_rows_whose_file_is_gone_outlive_a_fill_that_is_not_about_them(tmp_path):
    written(tmp_path / "o.csv", [line("1", Status="paid", Email="a@x", Shop="web")])
    before = {"where": f"{PAID} or Paid is null", "may_lack": ["Paid"]}
    written(tmp_path / "new.csv", [line("2", Status="paid", Paid="yes")])
    ledger = judged(tmp_path, ["o.csv", "new.csv"], "orders", gone=["o.csv"], **before)
    content = ledger.contents[ledger.entries["o.csv"].content]
    for fill in ([], ["Paid"], ["Shop"]):
        assert spec(fill=fill, **before).fingerprint_for(content.columns) == content.reader
    assert acceptance(spec(fill=[])) != acceptance(spec())
    assert not has_basis(content, spec(fill=["Status"], **before))

    added = {"dimensions": ["shop"], "columns": {"customer_id": "Email"}}
    later = spec({"web": "Shop = 'web'"}, fill=["shop", "Email"], **added, **before)
    assert has_basis(content, later)
    assert with_additions_followed(ledger, later)


def test_stored_values_of_a_dimension_cannot_be_filled_once_their_file_is_gone(tmp_path):
    written(tmp_path / "o.csv", [line("1", shop="web"), line("1")])
    ledger = judged(tmp_path, ["o.csv"], "orders", gone=["o.csv"], dimensions=["shop"], fill=[])
    with pytest.raises(InputError, match="The dimension shop has changed"):
        with_additions_followed(ledger, spec(dimensions=["shop"], fill=["shop"]))


@pytest.mark.parametrize("kind", ["orders", "order_headers"])
def test_own_dimensions_of_orders_have_a_limit(tmp_path, kind):
    written(tmp_path / "o.csv", [line(str(n), shop=n) for n in range(3)])
    assert judged(
        tmp_path, ["o.csv"], kind, dimensions=["shop"], max_values={"shop": 3}
    ).all_parts()
    with pytest.raises(InputError, match=rf"shop has 3 .* one day.* {kind}\.max_values\.shop"):
        judged(tmp_path, ["o.csv"], kind, dimensions=["shop"], max_values={"shop": 2})

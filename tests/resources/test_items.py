"""`orders.lines`: a line for each element of a JSON or Parquet list."""

import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import columnar, lines, parquet
from tests.reading import judged, read
from tests.saving import FORMATS

DAY = "2026-03-01"
MUG, PAN = {"product_id": "mug", "quantity": 2}, {"product_id": "pan", "quantity": 1}


def order(number, items, **others):
    return {"order_id": number, "time": DAY, "items": items, **others}


def written(path, rows, **options):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, **options)
    else:
        path.write_bytes(FORMATS["JSON Lines"](rows))
    return path


@pytest.fixture(params=["jsonl", "parquet"])
def path(request, tmp_path):
    return tmp_path / f"o.{request.param}"


def read_lines(path, rows, **settings):
    return read(written(path, rows), "orders", **{"lines": "items", **settings})


def judge_lines(path, rows, **settings):
    return judged(path.parent, [written(path, rows).name], "orders", **settings)


def test_each_element_is_a_line_with_the_rows_other_columns(path):
    rows = [order(1, [MUG, PAN], customer_id="ann"), order(2, [PAN], customer_id=None)]
    found = read_lines(path, rows, counters={"several": "items.quantity > 1"})
    assert found.column("order_id") == ["1", "1", "2"]
    assert found.column("product_id") == ["mug", "pan", "pan"]
    assert found.column("quantity") == [2, 1, 1]
    assert found.column("customer_id") == ["ann", "ann", None]
    assert (found.counters["orders.read"], found.counters["orders.several"]) == (3, 1)


def test_the_list_and_its_fields_may_be_nested(path):
    items = [{"product": {"sku": sku}, "price": {"net": 1.125}} for sku in ("mug", "pan")]
    rows = [{"time": DAY, "Order": {"id": 7, "lineItems": items}}]
    mapped = {"order_id": "order.id", "product_id": "order.line_items.product.sku"}
    derive = {"amount": '"order".line_items.price.net * 2'}
    found = read_lines(path, rows, lines="order.line_items", columns=mapped, derive=derive)
    assert found.column("product_id") == ["mug", "pan"]
    assert found.column("amount") == [Decimal("2.25")] * 2


def test_a_list_of_plain_values_can_be_mapped(path):
    found = read_lines(path, [order(1, ["mug", "pan"])], columns={"product_id": "items"})
    assert found.column("product_id") == ["mug", "pan"]


def test_a_figure_beside_the_list_counts_only_if_it_is_mapped(path):
    rows = [order(1, [MUG, PAN], amount=30, category="kitchen")]
    found = read_lines(path, rows)
    assert (found.column("amount"), found.column("category")) == ([None] * 2, ["kitchen"] * 2)
    assert read_lines(path, rows, columns={"amount": "amount"}).column("amount") == [30, 30]


def test_a_field_both_beside_the_list_and_in_it_is_asked_about(path):
    rows = [order(1, [MUG | {"shop": "own"}], shop="web")]
    with pytest.raises(InputError, match=r"'shop' and 'items\.shop' .* orders\.columns\.shop"):
        read_lines(path, rows, dimensions=["shop"])
    for column, value in (("shop", "web"), ("items.shop", "own")):
        found = read_lines(path, rows, dimensions=["shop"], columns={"shop": column})
        assert found.column("shop") == [value]
    only_inside = [order(1, [MUG | {"shop": "a"}])]
    assert judge_lines(path, only_inside, lines="items", dimensions=["shop"]).by_day


def test_nothing_vanishes_uncounted(path, monkeypatch):
    monkeypatch.setattr(lines, "_LINES_PER_BLOCK", 2)
    monkeypatch.setattr(parquet, "_ROWS_PER_CHUNK", 2 * columnar._ELEMENTS_PER_ROW)
    rows = [order(1, [MUG, PAN]), order(2, []), order(3, None), order(4, [None, MUG])]
    rows += [order(5, None), order(6, [PAN, MUG | {"quantity": 10**11}])]
    found = read_lines(path, rows, where="order_id != 5")
    assert found.counters == {"orders.read": 9, "orders.rejected": 4, "orders.filtered": 1}
    assert found.column("order_id") == ["1", "1", "4", "6"]
    rejects = sorted(found.rejects, key=lambda each: each["line"])
    assert [each["line"] for each in rejects] == [2, 3, 4, 6]
    reasons = ["empty list", "has no list", "not an object", "is not a number"]
    for each, reason in zip(rejects, reasons, strict=True):
        assert reason in each["reason"]
        assert each["day"] == date(2026, 3, 1)
        assert json.loads(each["text"])["order_id"] == each["line"]


def test_json_rejects_keep_their_text_and_numbers_their_digits(tmp_path):
    odd = [json.dumps(order(2, each)) for each in (MUG, "mug", ["mug"])]
    exact = '{"product_id": 12345678901234567890, "amount": 1234567890123.4567}'
    first = f'{{"order_id": 1, "time": "{DAY}", "items": [{exact}]}}'
    (path := tmp_path / "o.jsonl").write_text("\n".join([first, "", *odd]))
    found = read(path, "orders", lines="items")
    assert found.column("product_id") == ["12345678901234567890"]
    assert found.column("amount") == [Decimal("1234567890123.4567")]
    assert [(each["line"], each["text"]) for each in found.rejects] == list(enumerate(odd, 3))


def test_an_instant_in_a_parquet_list_keeps_its_zone(tmp_path):
    rows = [{"order_id": 1, "items": [MUG | {"time": datetime(2026, 3, 1, 20)}]}]
    path = written(tmp_path / "o.parquet", rows, use_deprecated_int96_timestamps=True)
    assert read(path, "orders", "Asia/Tokyo", lines="items").column("day") == [date(2026, 3, 2)]


def test_only_an_empty_list_does_not_count_towards_max_rejected(path):
    ledger = judge_lines(path, [order(1, [MUG]), order(2, [])], lines="items")
    assert ledger.counters(date(2026, 3, 1))["orders.rejected"] == 1
    with pytest.raises(InputError, match="1 of 2 rows cannot be read, first line 2"):
        judge_lines(path, [order(1, [MUG]), order(2, None)], lines="items")


def test_fill_and_its_question_are_about_the_rows_own_columns(path):
    rows = [order(1, [MUG | {"gift": "yes"}, PAN], shop="web"), order(1, [PAN], shop=None)]
    settings = {"dimensions": ["gift", "shop"], "fill": ["shop"]}
    assert read_lines(path, rows, **settings).column("shop") == ["web"] * 3


@pytest.mark.parametrize("max_rejected", [0.01, 1])
def test_a_list_that_is_in_no_file_is_a_mistake(path, max_rejected):
    with pytest.raises(InputError, match=r"(?s)no column 'itmes'\. Set orders\.lines.*'items'\?"):
        judge_lines(path, [order(1, [MUG])], lines="itmes", max_rejected=max_rejected)


def test_a_column_that_is_no_list_is_refused(path):
    with pytest.raises(InputError, match=r"is not a list|has no list"):
        judge_lines(path, [order(1, [MUG])], lines="time")


def test_delimited_text_has_no_lists(tmp_path):
    (path := tmp_path / "o.csv").write_text(f"order_id,time,items\n1,{DAY},mug\n")
    with pytest.raises(InputError, match=r"o\.csv: orders\.lines is set, but this is delimited"):
        read(path, "orders", lines="items")


@pytest.mark.parametrize("mapped", [{}, {"product_id": "items.product_id"}])
def test_a_missing_product_id_points_to_the_setting(path, mapped):
    with pytest.raises(InputError, match=r'set orders\.lines, such as to "items"'):
        judge_lines(path, [order(1, [MUG])], columns=mapped)

"""Excel and OpenDocument workbooks."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from spark_jobs.errors import InputError
from tests.saving import workbook, zipped

DAY = date(2026, 3, 1)
HEADER = ["Order ID", "Time", "Product ID", "Quantity", "Amount"]
ORDERS = [HEADER, [1, DAY, "mug", 2, 30]]
PRODUCTS = [["product_id", "product_name", "price"], ["mug", "Mug", 15]]


def test_a_report_as_people_lay_it_out(reading, source):
    rows = [
        [],
        ["Orders of March", None, DAY],
        [],
        HEADER,
        [1, datetime(2026, 3, 1, 23, 59, 59), "two\nlines", 1, 0.1 + 0.2],
        [" "],
        HEADER,
        [999_999_999_999_999, date(2026, 3, 2), 7, 1.125, "2,50"],
        [3, 1772359200123456, True, None, 1234567890.1234],
        ["Total", None, None, "=SUM(E5:E9)", 9],
    ]
    content = workbook(Orders=[[None, *row] for row in rows])
    found = reading(content, "orders")
    assert found.column("order_id") == ["1", "999999999999999", "3"]
    assert found.column("product_id") == ["two\nlines", "7", "true"]
    assert found.column("day") == [DAY, date(2026, 3, 2), DAY]
    assert found.column("quantity") == [1, Decimal("1.125"), 1]
    assert found.column("amount") == list(map(Decimal, ["0.3", "2.5", "1234567890.1234"]))
    assert [(r["line"], r["reason"]) for r in found.rejects] == [(10, "is a total of other rows")]
    source({"a.xlsx": content}, "orders", max_rejected=0)


def test_an_id_past_15_digits_is_rejected_unless_it_is_text(reading):
    ids = [1234567890123450, 1234567890123450000, "1234567890123456789"]
    found = reading(workbook(Users=[["user_id"], *([each] for each in ids)]), day=DAY)
    assert found.column("user_id") == ids[2:]
    assert [each["line"] for each in found.rejects if "rounded" in each["reason"]] == [2, 3]


def test_a_cell_at_fault_is_not_an_empty_one(reading):
    rows = [[n, DAY, "mug", each, 1] for n, each in enumerate(["#DIV/0!", "=1+1", None])]
    found = reading(workbook(Orders=[HEADER, *rows]), "orders")
    assert found.column("order_id") == ["2"]
    assert [each["reason"].split()[1] for each in found.rejects] == ["'#DIV/0!'", "'#UNCALCULATED'"]


def test_the_one_sheet_with_the_wanted_columns_is_read(reading):
    sheets = {"Notes": [["From the shop"]], "Empty": [], "Old": ORDERS, "Goods": PRODUCTS}
    content = workbook(hidden=["Old"], **sheets, Orders=[*ORDERS, [2, DAY, "pan", 1, 5]])
    assert reading(content, "orders").column("product_id") == ["mug", "pan"]
    assert reading(content, "products").column("price") == [15]
    assert reading(content, "orders", sheet="old").column("product_id") == ["mug"]
    assert reading(content, "orders", sheet="Empty").rows == []


def test_several_such_sheets_are_asked_about(reading):
    content = workbook(March=ORDERS, April=[HEADER[:3], [2, DAY, "pan"]])
    with pytest.raises(InputError, match=r"2 sheets could .* orders\.sheet.*\n.*'March', 'April'"):
        reading(content, "orders")
    with pytest.raises(InputError, match=r"no sheet 'May'.*\n.*'March', 'April'"):
        reading(content, "orders", sheet="May")


def test_a_sheet_with_no_header(reading):
    content = workbook(Orders=ORDERS[1:])
    assert reading(content, "orders", header=HEADER).column("amount") == [30]
    with pytest.raises(InputError, match=r"header has 6 names, but .* 5 columns"):
        reading(content, "orders", header=["note", *HEADER])


def test_a_cell_in_the_far_corner_is_refused(reading):
    with pytest.raises(InputError, match="over the limit of 20,000,000 cells"):
        reading(workbook(Rows={"A1": "user_id", "XFD1048576": 1}))


def spreadsheet(rows):
    """OpenDocument's, with the least that it needs."""
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    table = f'<table:table table:name="Rows">{rows}</table:table>'
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": table})


def text_cell(text, more=""):
    return (
        f'<table:table-cell office:value-type="string" {more}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def test_opendocument(reading):
    day = '<table:table-cell office:value-type="date" office:date-value="2026-03-01T10:00:00"/>'
    rows = [text_cell("time") + text_cell("user_id"), day + text_cell("007")]
    found = reading(spreadsheet("".join(f"<table:table-row>{r}</table:table-row>" for r in rows)))
    assert (found.column("day"), found.column("user_id")) == ([DAY], ["007"])


@pytest.mark.slow
def test_a_cell_that_is_said_to_repeat_for_ever_is_refused(reading):
    cell = text_cell("x" * 1000, 'table:number-columns-repeated="9000"')
    row = f'<table:table-row table:number-rows-repeated="9000">{cell}</table:table-row>'
    with pytest.raises(InputError, match="over the limit"):
        reading(spreadsheet(row))

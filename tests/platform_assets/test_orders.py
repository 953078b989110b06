"""Orders, from files to the exported tables."""

import os
from datetime import date
from random import Random

import duckdb
import pytest

from tests.generated import PRODUCTS, random_lines
from tests.oracles import exact, order_tables
from tests.sandbox import START, TABLES, columns, day

HEADER = "order_id,time,product_id,quantity\n"
ORDER_TABLES = ("order_lines", "top_order_lines", "top_products")


@pytest.fixture
def shop(project):
    project.write("products.csv", "product_id,product_name,price\nP1,Tea,5.00\nP2,Cake,5.00\n")
    return project.configure(orders={"source": "orders/"}, products={"source": "products.csv"})


def test_the_classic_join(project):
    project.write(
        "o.txt", "1001\t20150710\tP0001\t2\n1002\t20150710\tP0001\t3\n1002\t20150710\tP0002\t3\n"
    )
    project.write("p.txt", "P0001\t小米5\t1000\t2\nP0002\t锤子T1\t1000\t3\n")
    mapping = {"order_id": "id", "time": "date", "product_id": "pid", "quantity": "amount"}
    project.configure(
        start=date(2015, 7, 10),
        orders={"source": "o.txt", "header": list(mapping.values()), "columns": mapping},
        products={"source": "p.txt", "header": ["product_id", "product_name", "category", "price"]},
    ).run()
    assert columns(project.export("order_lines"), "product_name", "amount") == [
        ("小米5", "4.0000"),
        ("小米5", "6.0000"),
        ("锤子T1", "9.0000"),
    ]


def test_the_classic_top_n_does_not_leak_between_orders(project):
    lines = [
        "1 a 222.8",
        "1 e  25.8",
        "2 c 325.8",
        "2 d 522.8",
        "2 e 122.4",
        "3 a 222.8",
        "3 a 322.8",
    ]
    project.write("o.txt", "\n".join(lines))
    header = ["order_id", "product_id", "amount"]
    orders = {"source": "o.txt", "header": header, "day": START, "delimiter": "whitespace"}
    project.configure(orders=orders, top={"n": 2}).run()
    assert columns(project.export("top_order_lines"), "order_id", "rank", "amount") == [
        *(("1", "1", "222.8000"), ("1", "2", "25.8000")),
        *(("2", "1", "522.8000"), ("2", "2", "325.8000")),
        *(("3", "1", "322.8000"), ("3", "2", "222.8000")),
    ]


@pytest.mark.slow
def test_ties_and_a_changed_ranking_that_leaves_the_join_alone(shop):
    shop.write("orders/a.csv", f"{HEADER}1,{START},P2,1\n1,{START},P1,1\n")
    shop.configure(top={"n": 1}).run()
    joined = shop.stored_files("order_lines")
    for table in ORDER_TABLES[1:]:
        assert set(columns(shop.export(table), "product_id", "rank")) == {("P1", "1")}

    shop.configure(top={"ties": "all"}).run()
    for table in ORDER_TABLES[1:]:
        assert set(columns(shop.export(table), "product_id", "rank")) == {("P1", "1"), ("P2", "1")}
    assert shop.rebuilt_since("order_lines", joined) == set()


def test_unknown_and_empty_products_stay_and_warn_until_the_product_table_changes(shop):
    shop.write("orders/a.csv", f"{HEADER}1,{START},P1,1\n1,{START},,1\n1,{START},P9,1\n")
    outcome = shop.command("run")
    assert outcome.status == 0
    assert "2 line(s) match no product, such as ['', 'P9']" in outcome.err
    rows = shop.export("order_lines")
    assert columns(rows, "product_id", "matched") == [
        ("", "false"),
        ("P1", "true"),
        ("P9", "false"),
    ]
    assert shop.counters(START)["orders.unmatched"] == 2

    shop.write("products.csv", "product_id,price\nP1,5\nP9,7\n")
    shop.run()
    assert columns(shop.export("order_lines", product_id="P9"), "amount") == [("7.0000",)]


def test_overlapping_exports_never_double_the_revenue(shop):
    shared = f"1,{START},P1,2\n"
    os.utime(shop.write("orders/new.csv", f"{HEADER}{shared}3,{START},P1,1\n"), (2000, 2000))
    os.utime(
        shop.write("orders/old.csv", f"{HEADER}{shared}1,{START},P2,1\n" + f"2,{START},P2,1\n" * 2),
        (1000, 1000),
    )
    error = shop.fail("run")
    assert "orders/old.csv and orders/new.csv" in error and "orders.overlap" in error
    assert "Trying again" not in error
    assert f"{START}  failed" in shop.succeed("status")

    shop.configure(orders={"overlap": "newest"}).run()
    rows = columns(shop.export("order_lines"), "order_id", "product_id")
    assert rows == [("1", "P1"), ("2", "P2"), ("2", "P2"), ("3", "P1")]
    assert shop.counters(START)["orders.filtered"] == 2

    shop.configure(orders={"overlap": "add"}).run()
    assert len(shop.export("order_lines")) == 6


@pytest.mark.parametrize(
    ("orders", "products", "expected"),
    [
        (f"{HEADER}1,{START},0001,1", "product_id,price\nP1,2", ["['0001']", "['P1']"]),
        (f"{HEADER}1,{START},P1,1", "product_id,price\nP1,2\nP1,3", ["'P1' is listed twice"]),
        (f"{HEADER}1,{START},P1,1", "product_id,category\nP1,x", ["Nothing can be ranked"]),
        (
            f"order_id,time,product_id,amount\n1,{START},P1,2",
            "product_id,price\nP1,2",
            ['quantity = "amount"'],
        ),
    ],
)
def test_errors_about_a_whole_source(shop, orders, products, expected):
    shop.write("orders/a.csv", orders)
    shop.write("products.csv", products)
    error = shop.fail("run")
    assert all(text in error for text in expected), error


def test_too_large_an_amount_fails_at_once_and_keeps_the_row_off_the_first_line(shop):
    shop.write("orders/a.csv", f"{HEADER}A-77,{START},P1,9000000000\n")
    shop.write("products.csv", "product_id,price\nP1,9000000\n")
    error = shop.fail("run")
    first = next(line for line in error.splitlines() if "more than 14 digits" in line)
    assert "orders.where" in first and "A-77" not in first
    assert "A-77" in error and "Trying again" not in error


def test_lines_that_tie_on_all_else_go_by_their_other_columns(shop):
    lines = [f"1,{START},P9,1,{name},3\n" for name in "cab"] + [f"2,{START},P1,1,,\n"]
    shop.write("orders/a.csv", f"{HEADER[:-1]},product_name,unit_price\n{''.join(lines)}")
    shop.configure(top={"n": 2}).run()
    assert columns(shop.export("top_order_lines", order_id=1), "product_name") == [("a",), ("b",)]


def test_a_whole_source_is_judged_whatever_the_range(shop):
    shop.write("orders/a.csv", f"{HEADER}1,{day(0)},P9,1\n2,{day(1)},P1,1\n")
    shop.run("--to", day(0))
    assert columns(shop.export("order_lines"), "matched") == [("false",)]


@pytest.mark.parametrize(
    ("seed", "top", "settings"),
    [
        (1, {"n": 3, "by": "amount", "ties": "first"}, {}),
        pytest.param(
            2,
            {"n": 2, "by": "amount", "ties": "all"},
            {"spark": {"rows_per_task": 15}},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            3,
            {"n": 2, "by": "quantity", "ties": "first"},
            {"products": {"broadcast_rows": 0}},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_orders_agree_with_the_oracle(shop, seed, top, settings):
    lines = random_lines(Random(seed), [0, 1, 3])
    shop.write_rows("orders/a.csv", lines)
    shop.write_rows("products.csv", PRODUCTS + PRODUCTS[:1])
    shop.configure(top=top, **settings).run()
    for table, expected in order_tables(lines, PRODUCTS, **top).items():
        names = TABLES[table].exported
        if table == "top_order_lines" and top["ties"] == "first":
            # The oracle does not choose between lines that differ only in these.
            names = [
                name for name in names if name not in ("product_name", "category", "unit_price")
            ]
        assert exact(shop.export(table), names) == exact(expected, names), table


@pytest.mark.slow
def test_a_real_shop_agrees_with_sql(project, real_data):
    folder = real_data / "online_retail"
    mapping = {"order_id": "InvoiceNo", "product_id": "StockCode", "time": "InvoiceDate"}
    orders = {"source": str(folder), "columns": mapping | {"product_name": "Description"}}
    project.configure(start=date(2010, 12, 1), orders=orders).run()

    sql = duckdb.connect()
    sql.read_csv(f"{folder}/*.csv", all_varchar=True).create_view("files")
    sql.execute("""
        create table order_lines as select InvoiceDate[:10] as day, InvoiceNo as order_id,
          StockCode as product_id, nullif(trim(Description), '') as product_name,
          null::text as category, Quantity::decimal(18, 4) as quantity,
          UnitPrice::decimal(18, 4) as unit_price, 'true' as matched,
          CustomerID::double::bigint::text as customer_id,
          round(files.Quantity::decimal(19, 4) * UnitPrice::decimal(19, 4), 4) as amount from files;
        create table top_order_lines as select *, row_number() over (
            partition by day, order_id order by amount desc, product_id, quantity desc) as rank
          from order_lines qualify rank <= 3;
        create table top_products as select *, row_number() over (
            partition by day, category order by amount desc, product_id) as rank
          from (select day, c as category, product_id, min(product_name) as product_name,
                  sum(quantity) as quantity, sum(amount) as amount
                from order_lines, (values ('(all)'), ('(unknown)')) t(c) group by all)
          qualify rank <= 3""")
    for table in ORDER_TABLES:
        names, expected = TABLES[table].exported, sql.table(table).to_arrow_table().to_pylist()
        assert exact(project.export(table), names) == exact(expected, names), table

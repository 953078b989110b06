"""`sales`, `best_sellers`, `customers` and cohorts of orders, with and without order headers."""

import os
from datetime import date, timedelta
from random import Random

import duckdb
import pytest

from platform_assets.automation import sensor
from spark_jobs.errors import InputError
from tests import period_oracles as oracles
from tests.daemon import Daemon
from tests.generated import PRODUCTS, random_lines
from tests.oracles import ALL, exact, order_tables
from tests.sandbox import START, TABLES, columns, day

HEADERS, LINES = "order_id,time,customer_id,status\n", "order_id,product_id,amount\n"
COHORTS = {
    "weeks": {"period": "week", "periods": 2, "by": ["country", "category"]},
    "months": {"period": "month", "first_time": False},
}


def assert_equal(project, table, expected, *options):
    names = TABLES[table].exported
    assert exact(project.export(table, *options), names) == exact(expected, names) != [], table


@pytest.mark.parametrize(
    ("seed", "top", "rows_per_task"),
    [
        (1, {"n": 2, "by": "amount", "ties": "first"}, None),
        pytest.param(2, {"n": 2, "by": "quantity", "ties": "all"}, 40, marks=pytest.mark.slow),
        pytest.param(3, {"n": 30, "by": "amount", "ties": "all"}, 200, marks=pytest.mark.slow),
    ],
)
def test_a_shop_with_headers_agrees_with_the_oracle(project, seed, top, rows_per_task):
    random, start, last = Random(seed), date(2025, 11, 26), date(2026, 1, 6)
    days = [(start - START).days + n for n in (0, 3, 4, 5, 6, 20, 33, 35, 36, 37, 40, 41)]
    lines = [line for n in days for line in random_lines(random, [n], prefix=f"o{n}-")]
    headers = {
        line["order_id"]: {name: line[name] for name in ("order_id", "time")}
        | {"customer_id": random.choice(["", "", *"abcdefghijkl"])}
        | {"country": random.choice(["DE", "NA", ""]), "status": random.choice("ppppx")}
        for line in lines
    }

    def most_of(rows):
        return random.sample(rows, len(rows) * 3 // 4)

    bare = [{name: each for name, each in line.items() if name != "time"} for line in lines]
    never = random.choice(list(headers))
    early_headers, early_orders = most_of(list(headers)), most_of(list(headers))
    # Some orders are first listed on a wrong day, for another customer, or as unpaid.
    wrong = {"time": str(start + timedelta(1)), "customer_id": "z", "status": "x"}
    mistaken = {id: dict([random.choice(list(wrong.items()))]) for id in early_headers[:12]}
    early = [headers[id] | mistaken.get(id, {}) for id in early_headers if id != never]
    os.utime(project.write_rows("headers/early.csv", early), (1000, 1000))
    project.write_rows(
        "lines/early.csv", [line for line in bare if line["order_id"] in early_orders]
    )
    project.write_rows("products.csv", PRODUCTS)
    project.configure(
        start=start,
        orders={"source": "lines", "dimensions": ["country"]},
        order_headers={"source": "headers", "where": "status = 'p'", "overlap": "newest"},
        products={"source": "products.csv"},
        cohorts={name: each | {"of": "orders"} for name, each in COHORTS.items()},
        counters={"orders": {"returns": "quantity < 0"}},
        top=top,
        spark={"rows_per_task": rows_per_task},
    ).run()
    late = [id for id in headers if id != never and (id in mistaken or id not in early_headers)]
    project.write_rows("headers/late.csv", [headers[id] for id in late])
    project.write_rows(
        "lines/late.csv", [line for line in bare if line["order_id"] not in early_orders]
    )
    outcome = project.command("run")

    waiting = sum(line["order_id"] == never for line in lines)
    assert f"{waiting} line(s) have no header yet" in outcome.err and outcome.status == 0
    assert project.counters("")["orders.waiting"] == project.counters("")["orders.read"] == waiting
    headed = [line | headers[line["order_id"]] for line in lines if line["order_id"] != never]
    for on in {line["time"] for line in headed}:
        of_day, counted = [line for line in headed if line["time"] == on], project.counters(on)
        assert [counted[f"orders.{name}"] for name in ("read", "filtered", "returns")] == [
            len(of_day),
            sum(line["status"] == "x" for line in of_day),
            sum(line["quantity"] == "-1" for line in of_day),
        ]

    paid = [line for line in headed if line["status"] == "p"]
    joined = order_tables(paid, PRODUCTS, **top)["order_lines"]
    assert_equal(project, "order_lines", joined)
    joined = [line | priced for line, priced in zip(paid, joined, strict=True)]
    assert_equal(project, "sales", oracles.sales(joined, ["country"]))
    periods = ("week", "month", "year")
    best = [row for kind in periods for row in oracles.best_sellers(paid, PRODUCTS, top, kind)]
    assert_equal(project, "best_sellers", best)
    assert project.sqlite("select count(*) from best_sellers") == [(len(best),)]
    first, as_of = date(2025, 11, 30), date(2025, 12, 31)
    in_range = [line for line in paid if first <= oracles.day_of(line) <= as_of]
    whole = oracles.best_sellers(in_range, PRODUCTS, top, "whole", first)
    assert_equal(project, "best_sellers", whole, "--whole", "--from", first, "--to", as_of)
    assert_equal(project, "customers", oracles.customers(joined, last))
    away = [row for row in oracles.customers(joined, as_of) if row["days_away"] >= 2]
    assert_equal(project, "customers", away, "--to", as_of, "--away", 2)

    bought = [line | {"app": ALL, "user_id": id} for line in joined if (id := line["customer_id"])]
    cohorts = [
        row
        for name, shape in COHORTS.items()
        for row in oracles.cohorts(name, bought, bought, lambda _, on: on >= start, last, **shape)
    ]
    assert sorted(columns(project.export("cohorts"), *TABLES["cohorts"].exported)) == sorted(
        cohorts
    )
    assert "Nothing to do" in project.run()


@pytest.fixture
def shop(project):
    headers = {"source": "headers", "where": "status = 'paid'"}
    return project.configure(orders={"source": "lines"}, order_headers=headers)


def test_a_changed_header_mends_just_its_own_periods(shop):
    def headers(customer):
        others = "".join(f"{n},{day(n)},c,paid\n" for n in (0, 20, 33))
        return f"{HEADERS}{others}10,{day(10)},{customer},paid\n"

    shop.write("lines/all.csv", LINES + "".join(f"{n},P,1\n" for n in (0, 10, 20, 33)))
    shop.write("headers/all.csv", headers("c"))
    shop.configure(order_headers={"rewritten": "replace"}).run()
    before = {table: shop.stored_files(table) for table in ("order_lines", "sales")}
    shop.write("headers/all.csv", headers("d"))
    shop.run()
    assert shop.rebuilt_since("order_lines", before["order_lines"]) == {day(10)}
    assert shop.rebuilt_since("sales", before["sales"]) == {START, day(8), day(10)}
    year = "select orders, customers from sales where period = 'year' and dimension = '(all)'"
    assert shop.sqlite(year) == [(4, 2)]


@pytest.mark.slow
def test_the_schedule_and_the_sensor_bring_earlier_periods_up_to_date(shop, alerts, monkeypatch):
    def orders_of_the_year():
        return shop.sqlite("select orders from sales where period = 'year' and dimension = '(all)'")

    monkeypatch.setattr(sensor, "SECONDS_TO_SETTLE", 0)
    shop.write("lines/all.csv", LINES + "".join(f"{n},P,1\n" for n in (2, 3)))
    shop.write("headers/a.csv", f"{HEADERS}2,{day(2)},c,paid\n")
    daemon = Daemon(shop)
    assert daemon.run_schedule(day(3)).success and orders_of_the_year() == [(1,)]
    shop.write("headers/late.csv", f"{HEADERS}3,{day(3)},c,paid\n")
    launched, reason = daemon.settle()
    # The first day's run is for the counter of waiting lines, which is published with it.
    assert [days for _, *days in launched[2:]] == [[str(each)] * 2 for each in (START, day(3))]
    assert (orders_of_the_year(), reason) == ([(2,)], "Every day is up to date.")
    assert [each["message"] for each in alerts] == [
        "orders: 1 line(s) have no header yet, and wait for it"
    ]


def test_a_month_that_becomes_the_first_takes_its_year_along(project):
    project.write("orders/a.csv", f"order_id,time,product_id,amount\n1,{START},P,1\n")
    project.configure(start=day(-1), orders={"source": "orders"}).take_in("orders")
    before = project.opened().plan.expected("sales")[START]
    assert project.configure(start=START).opened().plan.expected("sales")[START] != before


def test_an_order_listed_twice_with_different_values_is_an_error_that_names_it(shop):
    shop.write("headers/a.csv", f"{HEADERS}A-7,{START},c,paid\nB,{START},,paid\n")
    shop.write("headers/b.csv", f"{HEADERS}B,{START},,paid\n")
    shop.take_in("order_headers")
    shop.write("headers/c.csv", f"{HEADERS}A-7,{day(1)},c,paid\n")
    with pytest.raises(InputError, match="listed twice") as raised:
        shop.take_in("order_headers")
    first, _, rest = str(raised.value).partition("\n")
    assert "A-7" not in first and all(each in rest for each in ("A-7", "a.csv", "c.csv"))


def test_rolling_exports_of_both_tables_keep_each_line_once(shop):
    def lines_by_day():
        shop.take_in("order_headers")
        ledger = shop.take_in("orders")
        return {on: ledger.counters(on)["orders.read"] for on in ledger.by_day}

    shop.configure(orders={"rewritten": "keep"}, order_headers={"rewritten": "keep"})
    shop.write("headers/h.csv", f"{HEADERS}1,{day(0)},c,paid\n2,{day(1)},c,paid\n")
    shop.write("lines/l.csv", f"{LINES}1,P,1\n2,P,1\n3,P,1\n")
    assert lines_by_day() == {day(0): 1, day(1): 1, date.min: 1}
    shop.write("headers/h.csv", f"{HEADERS}2,{day(2)},c,paid\n3,{day(3)},c,paid\n")
    shop.write("lines/l.csv", f"{LINES}2,P,1\n2,Q,1\n3,P,1\n")
    assert lines_by_day() == {day(0): 1, day(2): 2, day(3): 1}


def test_customers_can_be_mapped_when_old_files_are_gone(project):
    lines = "order_id,time,product_id,amount,Client\n"
    old = project.write("orders/old.csv", f"{lines}1,{START},P,1,c\n")
    project.write("orders/new.csv", f"{lines}2,{day(1)},P,1,c\n")
    project.configure(orders={"source": "orders"}).take_in("orders")
    old.unlink()
    project.configure(
        orders={"columns": {"customer_id": "Client"}}, cohorts={"c": {"of": "orders"}}
    )
    assert f"rows of {START} cannot be read again for the field customer_id" in project.run()
    totals = project.export("sales", dimension=ALL)
    assert sorted(columns(totals, "period", "orders", "customers")) == [
        *(("day", "1", ""), ("day", "1", "1"), ("month", "2", "")),
        *(("week", "1", ""), ("week", "1", "1"), ("year", "2", "")),
    ]
    assert columns(project.export("cohorts"), "cohort_users") == [("",), ("",), ("1",)]


@pytest.mark.slow
def test_a_real_shop_agrees_with_its_published_cohort_and_with_sql(project, real_data):
    folder = real_data / "online_retail"
    mapping = {"order_id": "InvoiceNo", "product_id": "StockCode", "time": "InvoiceDate"}
    orders = {"source": str(folder), "columns": mapping | {"product_name": "Description"}}
    orders |= {"where": "Quantity > 0 and UnitPrice > 0", "dimensions": ["country"]}
    cohorts = {"monthly": {"of": "orders", "period": "month"}}
    project.configure(start=date(2010, 12, 1), orders=orders, cohorts=cohorts).run()
    december = project.export("cohorts", cohort_start="2010-12-01")
    assert columns(december, "cohort_users", "retained_users") == [("885", "885"), ("885", "324")]

    sql = duckdb.connect()
    sql.read_csv(f"{folder}/*.csv", all_varchar=True).create_view("files")
    sql.execute("""
        create table lines as from (
          select InvoiceDate[:10]::date as day, InvoiceNo as order_id, StockCode as product_id,
            nullif(trim(Description), '') as product_name, Country as country,
            CustomerID::double::bigint::text as customer_id, Quantity::decimal(19, 4) as quantity,
            UnitPrice::decimal(19, 4) as price, round(files.Quantity::int * price, 4) as amount
          from files) where quantity > 0 and price > 0;
        create view periods as select *, date_trunc(period, day)::date as period_start
          from lines, (values ('day'), ('week'), ('month'), ('year')) t(period);
        create table sales as select period, period_start, dimension,
            case dimension when 'country' then country when 'category' then '(unknown)'
              else '(all)' end as segment,
            count(distinct (day, order_id)) as orders, count(distinct customer_id) as customers,
            sum(quantity) as quantity, sum(amount) as amount
          from periods, (values ('(all)'), ('category'), ('country')) t(dimension) group by all;
        create table best_sellers as select *, row_number() over (
            partition by period, period_start, category order by amount desc, product_id) as rank
          from (select period, period_start, category, product_id, min(product_name) product_name,
                  sum(quantity) as quantity, sum(amount) as amount
                from periods, (values ('(all)'), ('(unknown)')) t(category)
                where period <> 'day' group by all)
          qualify rank <= 3;
        create table customers as select customer_id, min(day) as first_day, max(day) as last_day,
            count(distinct (day, order_id)) as orders, sum(amount) as amount,
            date '2011-01-31' - max(day) as days_away
          from lines where customer_id is not null group by all""")
    for table in ("sales", "best_sellers", "customers"):
        assert_equal(project, table, sql.table(table).to_arrow_table().to_pylist())

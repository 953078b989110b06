"""Users' tables, through the same door as the built-in ones."""

import runpy
from decimal import Decimal

import dagster as dg
import polars as pl
import pytest

import ebbline
from platform_assets.automation import sensor
from platform_assets.execution import step
from tests.daemon import Daemon
from tests.manual import python_file
from tests.sandbox import START, columns, day, event

HEAD = "import ebbline\nfrom pyspark.sql import functions as F\n"


def sell(project, name, *amounts):
    lines = "".join(f"{name}{on},{day(on)},P,{amount}\n" for on, amount in amounts)
    project.write(f"orders/{name}.csv", f"order_id,time,product_id,amount\n{lines}")


def declare(project, *tables, **options):
    """Each table is its signature and the expression that it returns."""
    decorator = f"@ebbline.table({', '.join(f'{k}={v}' for k, v in options.items())})"
    functions = (f"{decorator}\ndef {head}:\n    return {result}\n" for head, result in tables)
    project.write("mine.py", HEAD + "".join(functions))


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setattr(sensor, "SECONDS_TO_SETTLE", 0)
    monkeypatch.setattr(step, "SECONDS_BEFORE_RETRY", (0, 0, 0))
    sell(project, "a", *((on, 10) for on in range(10)))
    return project.configure(modules=["mine.py"], orders={"source": "orders"})


def test_the_manuals_chain_is_built_published_and_mended_by_the_sensor(shop, mysql, monkeypatch):
    database = mysql.database()
    for name in ("mine.py", "monthly.py", "definitions.py", "notebook.py"):
        shop.write(name, python_file(name))
    shop.configure(modules=["mine.py", "monthly.py"], warehouse={"url": mysql.url(database)}).run()

    def revenue():
        return [
            n for (n,) in mysql.query(database, "select revenue from weekly_revenue order by day")
        ]

    assert revenue() == [10, 20, 30, 40, 50, 60, 70, 70, 70, 70]
    before, daemon = shop.stored_files("weekly_revenue"), Daemon(shop)
    sell(shop, "late", (1, 5))
    assert ("build_custom", str(day(1)), str(day(7))) in daemon.settle()[0]
    assert revenue() == [10, 25, 35, 45, 55, 65, 75, 75, 70, 70]
    assert shop.rebuilt_since("weekly_revenue", before) == {day(n) for n in range(1, 8)}
    assert shop.export("weekly_revenue", day=day(1)) == [{"day": str(day(1)), "revenue": "25.0000"}]
    assert "weekly_revenue" in shop.succeed("status")

    key = dg.AssetKey("order_totals")
    latest = (
        daemon.instance.fetch_materializations(dg.AssetRecordsFilter(key, [str(day(1))]), limit=1)
        .records[0]
        .asset_materialization
    )
    assert [latest.metadata[f"{n}.rows"].value for n in ("order_lines", "order_totals")] == [2, 2]

    job = daemon.definitions.resolve_implicit_global_asset_job_def()
    monthly = job.execute_in_process(
        instance=daemon.instance,
        asset_selection=[dg.AssetKey("monthly_revenue")],
        partition_key=str(START),
    )
    assert monthly.output_for_node("monthly_revenue") == 105

    monkeypatch.chdir(shop.folder)
    host = runpy.run_path("definitions.py")["defs"]
    dg.Definitions.validate_loadable(host)
    assert host.resolve_assets_def(["shop", "monthly_revenue"]).dependency_keys == {
        key.with_prefix("shop")
    }
    notebook = runpy.run_path("notebook.py")
    assert notebook["totals"]["amount"].sum() == 105
    assert {row.churn_rate for row in notebook["churn"].collect()} == {0.5}
    assert [(row.product_id, row.amount) for row in notebook["best"].collect()] == [("tea", 6)]


def test_when_its_module_changes_it_is_stale_and_its_warehouse_table_follows(shop):
    shop.write("helpers.py", "FACTOR = 2\n")
    declare(shop, ("mine(order_lines)", "order_lines.select('day', 'order_id')"), publish=True)
    shop.run()
    joined = shop.stored_files("order_lines")
    doubled = "F.udf(lambda n: helpers.FACTOR * int(n), 'int')('amount').alias('order')"
    declare(shop, ("mine(order_lines)", f"order_lines.select('day', {doubled})"), publish=True)
    shop.write("mine.py", "import helpers\n" + (shop.folder / "mine.py").read_text())
    assert f"{START}  built       stale" in shop.succeed("status")
    shop.run()
    assert shop.sqlite('select count(*), sum("order") from mine') == [(10, 200)]

    shop.write("helpers.py", "FACTOR = 3\n")
    shop.run("--only", "custom")
    assert ebbline.read("mine", START, START, shop.file).rows() == [(START, 30)]
    assert shop.rebuilt_since("order_lines", joined) == set()


def test_a_failure_is_explained_and_stops_only_what_depends_on_it(shop):
    declare(
        shop,
        ("raises(order_lines)", "1 / 0"),
        ("after(raises)", "raises"),
        ("dayless(order_lines)", "order_lines.select('amount')"),
        ("misspelt(order_lines)", "order_lines.select('day', 'amont')"),
        ("nothing(order_lines)", "None"),
        ("sound(order_lines)", "order_lines.select('day', 'amount')"),
    )
    error = shop.fail("run")
    assert "raises failed: mine.py, line 5, raised ZeroDivisionError" in error
    assert error.count("Trying again") == 3
    assert "dayless returned no `day` column" in error
    assert "misspelt failed: mine.py, line 14, raised AnalysisException" in error
    assert "nothing failed: It returned a NoneType" in error
    assert (len(shop.export("sound")), shop.export("after")) == (10, [])
    assert shop.sqlite("select count(distinct day) from top_products") == [(10,)]


@pytest.mark.slow
def test_columns_that_depend_on_the_data_are_refused(shop):
    declare(shop, ("wide(order_lines)", "order_lines.groupBy('day').pivot('order_id').count()"))
    shop.run("--to", START)
    assert "must not depend on the data" in shop.fail("run")
    assert len(shop.export("wide")) == 1


def test_inputs_of_every_kind_and_a_table_that_waits_for_both_feeds(shop):
    shop.write_rows("events.csv", [event(0, "a"), event(0, "b"), event(1, "a"), event(2, "a")])
    shop.write("products.csv", "product_id,product_name\nP,=Tea\n")
    shop.configure(
        events={"source": "events.csv"}, products={"source": "products.csv"}, churn={"windows": [1]}
    )
    declare(
        shop,
        (
            "gone(lapsed_users)",
            "lapsed_users.groupBy('day').agg(F.collect_list('user_id').alias('ids'))",
        ),
        (
            "both(engagement, order_lines)",
            "engagement.join(order_lines, 'day').select('day', 'daily_users', 'amount')",
        ),
        (
            "named(top_products, products)",
            "top_products.select('day').distinct().crossJoin(products.select('product_name'))",
        ),
    )
    shop.run("--only", "custom")
    assert columns(shop.export("gone"), "day", "ids") == [(str(day(1)), '["b"]')]
    both = ebbline.read("both", config=shop.file)
    assert both.drop("day").rows() == [(2, Decimal(10)), (1, Decimal(10)), (1, Decimal(10))]
    assert both.schema["day"] == pl.Date
    assert {row["product_name"] for row in shop.export("named")} == {"'=Tea"}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([("a(order_line)", "0")], "`order_line` names no table. Did you mean `order_lines`?"),
        ([("a(churn)", "0")], "`churn` names no table"),
        ([("a(b)", "0"), ("b(a)", "0")], "it is built from itself"),
        ([("churn(order_lines)", "0")], "that name is taken"),
        ([("a()", "0")], "it needs a parameter"),
        ([("a(order_lines)", "(")], "mine.py, line 5, raised SyntaxError"),
    ],
)
def test_a_wrong_declaration_is_explained(shop, tables, message):
    declare(shop, *tables)
    assert message in shop.fail("run", status=2)


def test_an_unknown_table_cannot_be_exported(shop):
    declare(shop, ("mine(order_lines)", "0"))
    assert "Did you mean mine?" in shop.fail("export", "mien", status=2)

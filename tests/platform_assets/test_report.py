"""The demo, its report in a real browser, and the exports."""

import re
from datetime import timedelta
from decimal import Decimal

import polars as pl
import pyarrow.parquet as pq
import pytest

import ebbline
from ebbline.demo.events import BAD_APP, BAD_RELEASE
from ebbline.demo.project import write_demo
from platform_assets.whole_range import best_sellers_over
from resources.settings.load import load_settings
from spark_jobs.errors import SettingsError
from spark_jobs.kernels.breakdowns import ALL
from tests.report_page import Report, numbers
from tests.sandbox import IN_EVERY_PROJECT, START, TABLES, Sandbox, columns, day, event

HOSTILE = "</script><script>document.title = 'broken'</script><img src=x>"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("demo") / "project")
    production = project.folder.with_name("production")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EBBLINE_WAREHOUSE__URL", f"sqlite:///{production}/reports.db")
        patch.setenv("EBBLINE_DATA_DIR", str(production))
        project.printed = project.succeed("demo", project.folder)
        project.run()
    project.read = lambda table: ebbline.read(table, config=project.file)
    project.report = project.folder / "report.html"
    return project


def test_the_demo_keeps_to_its_folder_and_prints_its_findings(demo):
    assert not demo.folder.with_name("production").exists()
    assert f"Report: {demo.report}" in demo.printed
    assert "week 4" in demo.printed and "Best sellers in the week of" in demo.printed
    assert BAD_RELEASE in demo.printed.partition("What changed")[2].splitlines()[3]


def test_the_report_opens_with_the_release_and_equals_the_exports(demo, page):
    report, churn = Report(page, demo.report), demo.read("churn").filter(window_days=7)
    worse, cause, revenue = page.locator("#answer li").all_inner_texts()
    totals = churn.filter(breakdown="channel", platform=ALL, channel=ALL).sort("day", "app")
    now, before = (_churn_of(totals.tail(2 * days).head(28)) for days in (14, 28))
    assert worse.startswith("Churn is worse") and re.search(f"{now:.1%}.*{before:.1%}", worse)
    release = churn.filter(version=BAD_RELEASE, platform=ALL)
    assert cause.startswith(f"Version {BAD_RELEASE} of {BAD_APP} explains most of it.")
    assert f"Since {release['day'].min()}" in cause and f"{_churn_of(release):.1%}" in cause
    assert revenue.startswith("Revenue is up")
    assert page.inner_text("#notes").startswith("No data is missing.")
    assert [row["Where"] for row in report.saved("what-changed")] == [
        f"version {BAD_RELEASE} of {BAD_APP}"
    ]
    assert [row["By province"] for row in report.saved("churn-by-province")] == [
        "United States / California"
    ]

    report.choose(app="recipes", platform="ios", segment="plan:Plus")
    plus = churn.filter(app="recipes", platform="ios", segment="Plus")
    assert numbers(report.saved("churn-by-day"), "Users 7 days before", "Of those, lost") == (
        plus.select("cohort_users", "churned_users").rows()
    )
    buyers = demo.read("cohorts").filter(name="buyers", app="recipes", segment="Plus")
    saved = report.saved("buyers-cohorts")
    assert numbers(saved, "Users", "Returned") == buyers["cohort_users", "retained_users"].rows()
    assert [row["Complete"] == "true" for row in saved] == buyers["complete"].to_list()
    starred = page.locator("#buyers-cohorts td", has_text="*").count()
    assert starred == len(buyers.filter(~pl.col("complete")))
    active = demo.read("engagement").filter(app="recipes")
    assert numbers(report.saved("active-users"), "On the day", "New") == (
        active["daily_users", "new_users"].rows()
    )
    for section, ignored in (("changes", "platform or segment"), ("activity", "platform or")):
        assert f"Does not follow the {ignored}" in page.inner_text(f"#{section} .scope")
    assert "Does not follow" not in page.inner_text("#churn")

    sales, customers = demo.read("sales").filter(period="day"), demo.read("customers")
    shown = page.locator("#sales strong").all_inner_texts()
    assert shown == [
        f"{sales.filter(dimension=ALL)['amount'].sum():,.2f}",
        f"{sales.filter(dimension=ALL)['orders'].sum():,}",
        f"{len(customers):,}",
        f"{(customers['orders'] > 1).mean():.1%}",
    ]
    report.choose(orders="country:Brazil")
    assert numbers(report.saved("sales-by-day"), "Revenue", "Customers") == (
        sales.filter(segment="Brazil")["amount", "customers"].rows()
    )
    assert report.faults == []


def _churn_of(rows):
    return rows["churned_users"].sum() / rows["cohort_users"].sum()


def test_back_and_a_sent_link_show_what_the_filters_say(demo, page):
    def state():
        chosen = [page.input_value(f"#{name}") for name in ("app", "platform", "window")]
        return chosen, page.inner_text("#sections")

    report = Report(page, demo.report)
    everyone = state()
    report.choose(app="recipes", platform="ios", window="30")
    filtered, link = state(), page.url
    assert filtered[0] == ["recipes", "ios", "30"] and filtered[1] != everyone[1]
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert state() == filtered
    for _ in range(3):
        page.go_back()
    page.wait_for_function("() => !document.querySelector('select.set')")
    assert state() == everyone
    for address, expected in ((link, filtered), (f"{demo.report.as_uri()}#app=gone", everyone)):
        page.goto("about:blank")
        page.goto(address)
        assert state() == expected
    page.locator("#quality").scroll_into_view_if_needed()
    assert page.locator("#filters").bounding_box()["y"] == 0
    assert report.faults == []


def test_a_range_is_ranked_as_spark_ranks_a_stored_week(demo):
    weeks = demo.read("best_sellers").filter(period="week")
    names = weeks.columns[2:]
    for (monday,), stored in weeks.partition_by("period_start", as_dict=True).items():
        [whole] = best_sellers_over(demo.opened(), monday, monday + timedelta(6))
        assert whole.sort("category", "rank")[names].rows() == stored[names].rows()


def test_the_demo_follows_the_environment_only_when_told_to(project, monkeypatch):
    monkeypatch.setenv("EBBLINE_WAREHOUSE__PREFIX", "theirs_")
    for use_environment, prefix in ((True, "theirs_"), (False, ""), (True, "theirs_")):
        file = write_demo(project.folder, use_environment=use_environment)
        assert load_settings(file).warehouse.prefix == prefix


def test_a_demo_follows_a_gateway_that_moved_but_never_leaves_its_files(demo, project):
    with pytest.raises(SettingsError, match="reads files"):
        write_demo(demo.folder, "hbase://a:1")
    with pytest.raises(SettingsError, match="HOST:PORT"):
        write_demo(project.folder, "a:1")
    for url in ("hbase://a:1", "hbase://b:2"):
        assert load_settings(write_demo(project.folder, url)).events.source == url


def test_the_demo_leaves_other_folders_alone(project):
    project.write("mine.txt", "")
    assert "not empty" in project.fail("demo", project.folder, status=2)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Cohorts that retain 0 of 4 and 1 of 1, a day with no cohort, and text that is not tame."""
    project = Sandbox(tmp_path_factory.mktemp("awkward") / "project")
    rows = [event(0, user, channel="<script>") for user in ("=1+1", "-5", "+8613800138000", "@x")]
    rows += [event(n, "u", channel=HOSTILE) for n in (2, 4, 5)]
    project.write_rows("events.csv", [row | {"app": HOSTILE} for row in rows])
    line = {"order_id": "007", "time": START, "product_id": "-P1", "product_name": HOSTILE}
    project.write_rows("orders.csv", [line | {"quantity": "-10", "unit_price": "0.25"}])
    sources = {name: {"source": f"{name}.csv"} for name in ("events", "orders")}
    project.configure(churn={"windows": [2]}, **sources).run()
    return project


def test_means_are_weighted_gaps_are_blank_and_text_stays_text(awkward, page):
    report = Report.of(awkward, page)
    assert re.search(r"(?s)80\.0%.*4 of 5", page.inner_text("#churn .tiles"))
    assert columns(report.saved("churn-by-day"), "Day", "2-day churn") == [
        (str(day(n)), rate) for n, rate in ((2, "1"), (3, ""), (4, "0"), (5, ""))
    ]
    channels = page.locator("#churn-by-channel td:first-child").all_inner_texts()
    assert channels == ["<script>", HOSTILE]
    report.choose(segment=f"channel:{HOSTILE}")
    assert HOSTILE in page.inner_text("#churn") and HOSTILE in page.inner_text("#best-sellers")
    assert columns(report.saved("best-sellers-overall"), "Product id", "Revenue") == [
        ("'-P1", "-2.5")
    ]
    assert page.title().startswith("ebbline report") and report.faults == []


def test_csv_is_safe_in_a_spreadsheet_and_parquet_is_exact(awkward):
    users = awkward.export("daily_activity", "--to", day(0))
    assert [row["user_id"] for row in users] == ["+8613800138000", "-5", "'=1+1", "'@x"]
    names = ("order_id", "product_id", "quantity", "amount")
    assert columns(awkward.export("order_lines"), *names) == [("007", "'-P1", "-10", "-2.5000")]

    file = awkward.folder / "lines.parquet"
    awkward.succeed("export", "order_lines", "--output", file)
    assert columns(pq.read_table(file).to_pylist(), *names) == [
        ("007", "-P1", -10, Decimal("-2.5"))
    ]


def test_a_refused_export_leaves_the_old_file_and_prints_no_header(project):
    project.write_rows("events.csv", [event(0, "u")])
    project.configure(events={"source": "events.csv"}).take_in("events")
    file, export = project.write("users.csv", "yesterday's"), ("export", "users", "--to", START)
    assert "is not built" in project.fail(*export, "--output", file)
    assert file.read_text() == "yesterday's" and project.command(*export).out == ""


@pytest.mark.parametrize("table", IN_EVERY_PROJECT)
def test_every_table_exports_also_when_it_is_empty(awkward, table):
    header = ",".join(TABLES[table].exported) + "\n"
    assert awkward.succeed("export", table).startswith(header)
    assert awkward.succeed("export", table, "--from", day(50)) == header

"""The report of a project with missing, thin and rejected data, many cells and long names."""

import re
import shutil
from datetime import date

import polars as pl
import pytest

import ebbline
from ebbline.report import views
from ebbline.report.period import Period, Span
from spark_jobs.kernels.breakdowns import ALL
from tests.report_page import A4_INSIDE_MARGINS, Report, numbers
from tests.sandbox import START, Sandbox, columns, day, event

DAYS, GAP, THIN = 20, 16, 12
NO_ORDERS, SHORT = (5, 6, 7, 19), 14
LONG, SECRET = "Partner" * 20, "ann@example.com"
OF_BOTH_FEEDS = """import ebbline

@ebbline.table()
def days_of_both(engagement, top_products):
    return engagement.select("day", "app")
"""


def _events():
    """`main` keeps all its regulars, half of a partner's, and few of a rare version's."""
    for n in range(DAYS):
        regulars = range(5 if n == THIN else 240)
        for user in regulars:
            yield event(n, f"r{user}", app="main", version=f"v{user % 12}", channel="store")
        for user in range(0 if n == THIN else 30):
            name = f"n{n - 1}-{user + 10}" if user < 10 else f"n{n}-{user}"
            yield event(n, name, app="main", version="v0", channel=LONG)
        for user in range(0 if n == THIN else 6):
            yield event(n, f"rare{n}-{user}", app="main", version="rare", channel="store")
        for user in range(0 if n == GAP else 100):
            yield event(n, f"f{n}-{user}", app="fickle", version="v1", channel="store")
        for app in range(12):
            yield event(n, "one", app=f"small{app}", version="v1", channel="store")
    yield event(3, "late") | {"time": SECRET}


def _orders():
    for n in sorted(set(range(DAYS)) - set(NO_ORDERS)):
        for product in range(12 if n == SHORT else 100):
            # The last day's winner is not the period's.
            price = 5000 if (n, product) == (18, 0) else 1000 + 100 * product
            yield {
                "order_id": product,
                "time": day(n),
                "product_id": f"P{product}",
                "product_name": f"={LONG}" if product == 99 else f"Product {product}",
                "category": f"C{product % 25}",
                "quantity": SECRET if (n, product) == (2, 2) else 1,
                "unit_price": price * 10,
            }


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("troubled") / "project")
    project.write_rows("events.csv", list(_events()))
    project.write_rows("orders.csv", list(_orders()))
    sources = {name: {"source": f"{name}.csv"} for name in ("events", "orders")}
    project.write("mine.py", OF_BOTH_FEEDS)
    project.configure(modules=["mine.py"])
    project.configure(end=day(DAYS - 1), churn={"windows": [1, 7]}, **sources).run()
    return project


def test_what_is_missing_is_said_at_the_top_as_status_says_it(troubled, page):
    report = Report.of(troubled, page)
    said, status = page.inner_text("#notes"), troubled.succeed("status")
    for n, in_status, in_report in (
        (GAP, "no active user of fickle", None),
        (THIN, "main has 5 of a usual 276 users", None),
        (SHORT, "orders.read fell to 12 from a usual 100", "order lines fell to 12"),
    ):
        assert re.search(f"(?m)^{day(n)} .*{in_status}", status)
        assert f"{day(n)}: {in_report or in_status}" in said
    assert re.findall("(?m)^(\\S+) .*gap +no orders$", status) == [str(day(n)) for n in (5, 6, 7)]
    assert f"There are no orders on 3 days. {day(5)} to {day(7)}." in said
    assert re.search(f"(?m)^{day(19)} .*missing", status)
    assert f"The latest orders are missing. Nothing has been read for {day(19)}." in said
    assert "1 row of events could not be read. Found 1 with an unreadable time." in said
    assert f"orders could not be read. Found 1 with an unreadable number, on {day(2)}." in said
    assert "Events are missing on 1 day." in said and "Events are far short" not in said
    assert "No data is missing" not in said
    assert not re.search(f"{SECRET}|rare3-1|r239", report.file.read_text())

    # Without `fickle`, which loses everyone, a day's churn would seem to fall.
    assert page.inner_text("#answer").startswith("Churn is about the same.")
    assert "Revenue is about the same, on the days that compare." in page.inner_text("#answer")
    marked = [row["Day"] for row in report.saved("churn-by-day") if row["Note"]]
    assert marked == [str(day(n)) for n in (THIN, THIN + 1, GAP, GAP + 1, THIN + 7)]
    assert page.locator("#churn g:not(.faint) circle.doubtful").count() == 4
    report.choose(app="fickle")
    blank = [row["Day"] for row in report.saved("churn-by-day") if not row["1-day churn"]]
    assert blank == [str(day(GAP)), str(day(GAP + 1))]
    assert report.faults == []


def test_a_range_has_its_own_best_sellers_and_its_cohorts_later_returns(troubled, page):
    days = ("--from", day(3), "--to", day(9))
    report = Report.of(troubled, page, *days)
    saved = report.saved("best-sellers-overall") + report.saved("best-sellers-by-category")
    exported = troubled.export("best_sellers", "--whole", *days)
    assert sorted(columns(saved, "Category", "Rank", "Product id", "Product", "Units")) == (
        columns(exported, "category", "rank", "product_id", "product_name", "quantity")
    )
    assert (saved[0]["Product"], saved[0]["Revenue"]) == (f"'={LONG}", str(4 * 109_000))
    assert "24 of 75 rows" in page.inner_text("#best-sellers")

    report.choose(app="main")
    retention = ebbline.read("retention", day(3), day(9), troubled.file)
    retention = retention.filter(app="main", platform=ALL)
    for cohort, first in (("active", day(3)), ("new", day(7))):
        rows = retention.filter(pl.col("cohort_day") >= first, cohort=cohort, channel=ALL)
        assert numbers(report.saved(f"retention-of-{cohort}-users"), "Users", "Returned") == (
            rows["cohort_users", "retained_users"].rows()
        )
    assert "first 7 days of data are left out" in page.inner_text("#retention")
    by_channel = report.saved("new-users-by-channel")
    assert columns(by_channel, "Channel", "New users", "Day 1") == [
        (LONG, "60", "0.5"),
        ("store", "18", "0"),
    ]
    assert report.faults == []


def test_every_cell_is_reachable_and_fits_a_phone_and_a4(troubled, page):
    report = Report.of(troubled, page)
    assert page.locator("#app option").count() == 1 + 14
    report.choose(app="main")
    versions = page.locator("#churn-by-version tbody tr")
    assert versions.count() == 11 and versions.last.inner_text().startswith("rarehigh")
    report.unfold()
    assert versions.count() == 13 and page.locator("#sales-by-category tbody tr").count() == 25
    assert report.clipped(360) == report.clipped(710) == report.clipped(1200) == []

    # A desktop's tables, as they come onto paper.
    page.evaluate("() => addEventListener('resize', (e) => e.stopImmediatePropagation(), true)")
    page.emulate_media(media="print")
    assert report.clipped(A4_INSIDE_MARGINS) == []
    assert not page.locator("#filters").is_visible() and "main" in page.inner_text("#churn .scope")
    splittable = "(all) => all.filter((n) => getComputedStyle(n).breakInside != 'avoid').length"
    assert page.locator("figure").count() == 4
    assert page.locator("figure").evaluate_all(splittable) == 0
    assert re.search(rb"/MediaBox \[0 0 59[45]\.\d* 84[12]", page.pdf(prefer_css_page_size=True))
    assert report.faults == []


def test_a_cut_is_stated_and_spares_what_is_unusual():
    offer = views.Offer()
    rows = pl.DataFrame({"cell": list("aabbccdd"), "users": [9, 9, 5, 5, 3, 3, 1, 1]})
    kept = offer.fitted(rows, ["cell"], pl.sum("users"), "It has {}.", pl.col("cell") == "d", 4)
    assert kept["cell"].to_list() == list("aadd") and offer.cuts == ["It has 2 of 4."]

    apps = pl.DataFrame({"app": [f"a{n}" for n in range(60)], "users": range(60, 0, -1)})
    offer.choose("app", apps, kept={"a59"})
    assert offer.choices["app"] == [*apps["app"][:50], "a59"] and "51 of 60 apps" in offer.cuts[1]
    assert offer.offered(apps).filter(app=ALL)["users"].sum() == apps["users"].sum()


@pytest.mark.parametrize(
    ("first", "last", "compared"),
    [(None, 99, 28), (None, 40, 14), (None, 5, 3), (None, 0, 0), (60, 99, 40), (30, 99, 28)],
)
def test_a_period_is_held_against_as_many_days_before_it(first, last, compared):
    asked = Span(date.min if first is None else day(first), day(last))
    recent = Period(max(asked.first, START), asked.last, asked).recent(Span(START, day(200)))
    assert recent == (Span(day(last - compared + 1), day(last)) if compared else None)


def test_six_bare_days_half_built_and_cut_off_from_source_and_warehouse(project, page):
    project.write_rows("events/a.csv", [event(n, u) for n in range(6) for u in range(n, n + 9)])
    project.configure(end=day(5), events={"source": "events"}, churn={"windows": [1, 7]})
    project.run("--only", "churn")
    shutil.rmtree(project.folder / "events")
    project.configure(warehouse={"url": f"sqlite:///{project.file}/not-a-folder/a.db"})

    report = Report.of(project, page)
    assert "It is too early to tell what is unusual." in page.inner_text("#answer")
    assert page.inner_text("#notes") == f"Retention: not built for 6 days. {START} to {day(5)}."
    headings = ["In short", "Churn", "What changed", "Churn by segment", "Data"]
    assert page.locator("h2").all_inner_texts() == headings
    assert "(unknown)" not in page.inner_text("body") and not page.locator("select").count()
    assert page.locator("#churn text.y").all_text_contents() == ["11%", "12%"]
    assert report.clipped(360) == report.faults == []

"""The manual's examples work, and its links lead somewhere."""

import re

import pytest

from resources.settings.load import load_settings
from tests.manual import PAGES, examples
from tests.sandbox import START, event


@pytest.mark.parametrize("text", examples("toml"), ids=lambda text: str(len(text)))
def test_example_settings_load(project, text):
    assert load_settings(project.write("ebbline.toml", text)).sources


def test_example_queries_find_rows_in_both_databases(project, mysql):
    project.write_rows("events.csv", [event(0, "u1"), event(7, "u1")])
    project.write("orders.csv", f"order_id,time,product_id,amount\n1,{START},P,2\n")
    project.configure(**{name: {"source": f"{name}.csv"} for name in ("events", "orders")}).run()
    database = mysql.database()
    project.configure(warehouse={"url": mysql.url(database), "top_order_lines": True}).run()
    for sql in examples("sql"):
        assert len(project.sqlite(sql)) == len(mysql.query(database, sql)) > 0, sql
    assert mysql.query(database, "select order_id, matched from top_order_lines") == [("1", 1)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert heading in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]

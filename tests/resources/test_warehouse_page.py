"""The SQL of docs/warehouse.md that needs a shop, a cohort or a dimension, after a real run."""

from datetime import date

import pytest

from tests.manual import examples
from tests.resources.warehouse_rig import Target, server
from tests.sandbox import Sandbox, day, event

__all__ = ["server"]

ORDERS = """order_id,time,product_id,amount,customer_id,country
1,2026-03-02,P,0.5,ann,NO
1,2026-03-02,Q,2,ann,NO
2,2026-03-09,P,4,ann,NO
3,2026-03-03,Q,8,bob,SE
4,2026-03-16,P,1,,SE
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("shop") / "project")
    visits = [(1, "a", "free"), (1, "b", "free"), (1, "c", "paid"), (8, "a", "paid")]
    project.write_rows("events.csv", [event(on, user, plan=plan) for on, user, plan in visits])
    project.write("orders.csv", ORDERS)
    return project.configure(
        start=day(1),
        events={"source": "events.csv", "dimensions": ["plan"]},
        orders={"source": "orders.csv", "dimensions": ["country"]},
        churn={"breakdowns": ["plan"], "windows": [7]},
        cohorts={"buyers": {"of": "orders"}},
    )


@pytest.mark.slow
def test_the_figures_once_a_taken_name_is_freed(shop, server):
    target = Target(shop.configure(warehouse=None), server)
    target.publish(day(0), ["a"], project_id="another")
    target.sql("drop table sales")
    target.sql("create table sales as select 1 as theirs")
    shop.configure(events={"source": "events.csv"})
    assert "has sales, which ebbline did not create" in shop.fail("run", "--take-over")
    assert target.sql("select cohort_users, retained_users from churn_totals") == [(3, 1)]
    assert target.sql("select count(*) from best_sellers") != [(0,)]
    target.sql("alter table sales rename to our_sales")
    shop.run()

    def plain(value):
        return str(value) if isinstance(value, date) else value

    found = [[tuple(map(plain, row)) for row in target.sql(q)] for q in examples("sql settings")]
    assert found == [
        [("free", 1, 0.5), ("paid", 1, 1.0)],
        [(0, 2, 1.0, 5.25), (1, 2, 0.5, 2.0)],
        [("2026-03-01", 4, 2, 15.5)],
        [("SE", 2, 9), ("NO", 2, 6.5)],
        [(1, "Q", None, 10), (2, "P", None, 5.5)],
    ]

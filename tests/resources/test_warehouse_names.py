"""A database may already use the names that revision 3 added."""

import pytest

from spark_jobs.errors import InputError
from tests.resources.test_warehouse_upgrade import code, is_ours, old
from tests.resources.warehouse_rig import DAY, NEWER, marks, server, target

__all__ = ["code", "old", "server", "target"]

pytestmark = pytest.mark.parametrize(
    "server",
    [
        "sqlite",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("mysql", "mysql-5.7", "mariadb", "required-keys")
        ),
    ],
    indirect=True,
)


def test_what_has_a_new_name_is_left_alone_and_stops_only_its_own_copy(old, caplog):
    theirs = {
        "cohorts": "table",
        "sales": "view",
        "retention_totals": "view",
        "best_sellers_by_day": "view",
    }
    for name, kind in theirs.items():
        old.sql(f"create {kind} {name} as select 1 as day")
    assert old.open().published() == marks(without=NEWER)
    old.open().claim(is_ours)
    assert "goes without cohorts, cohorts_totals, sales" in caplog.text
    old.fill(without=["cohorts", "sales"])
    assert old.open().published() == marks(without=["cohorts", "sales"])
    for copy in ("cohorts", "sales"):
        refused = pytest.raises(InputError, match=f"has {copy}, which .* Rename what is yours")
        with refused, old.open().publishing(copy):
            pass
    old.open().take_over()
    for name in theirs:
        assert old.sql(f"select * from {name}") == [(1,)]

    old.sql("alter table cohorts rename to our_cohorts")
    old.sql("drop view sales")
    old.fill()
    assert old.open().published() == marks()
    assert old.sql("select * from cohorts_totals") == []
    assert old.sql("select * from our_cohorts") == [(1,)]


def test_a_new_warehouse_is_refused_whole_only_if_the_project_needs_the_name(target):
    target.sql("create table sales as select 1 as day")
    target.project.configure(orders={"source": "none"})
    with pytest.raises(InputError, match=r"has sales.*warehouse\.prefix"):
        target.publish(DAY, ["a"])
    assert target.dump() == {"sales": [(1,)]}
    target.project.configure(orders=None)
    target.publish(DAY, ["a"])
    assert target.open().published() == {"churn": {DAY: "a"}}


def test_a_published_table_with_our_very_columns_is_still_the_users(target, monkeypatch):
    target.publish(DAY, ["a"])
    target.sql("drop table sales")
    names = "period period_start dimension segment orders customers quantity amount"
    with monkeypatch.context() as as_in_revision_2:
        as_in_revision_2.setattr("resources.warehouse.user_tables._check_name", lambda *_: None)
        as_in_revision_2.setattr("resources.warehouse.survey.Survey.is_sound", True)
        target.publish_own({name: [1] for name in names.split()}, "sales")
    with pytest.raises(InputError, match="has sales"), target.open().publishing("sales"):
        pass
    assert target.sql("select amount from sales") == [(1,)]
    target.sql("alter table sales rename to my_sales")
    target.fill()
    assert target.sql("select count(*) from sales") == [(16,)]

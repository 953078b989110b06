"""A project that the last release really wrote opens whole, with its files gone, and carries on."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.conftest import skipping_if_unavailable
from tests.released import released, released_code
from tests.sandbox import START, TABLES, Sandbox, columns, day, event
from tests.traces import KEY, files_with, masked

LINES = "order_id,time,product_id,quantity\n"
PUBLISHED = {
    "churn": ", ".join(TABLES["churn"].exported[:-1]),
    "engagement": "*",
    "counters": "day, name, value",
    "retention": "cohort_day, cohort, platform, channel, days_since, retained_users",
    "top_products": "day, category, `rank`, product_id, amount",
}
EXPORTED = ("churn", "retention", "engagement", "lapsed_users", "counters", "rejects")
EXPORTED += ("daily_activity", "order_lines", "top_order_lines", "top_products")


@pytest.fixture(scope="module")
def written(tmp_path_factory, mysql):
    """The project, its MySQL database, and its exports."""
    with skipping_if_unavailable():
        code = released_code(tmp_path_factory.mktemp("released"))
    project, database = Sandbox(tmp_path_factory.mktemp("old") / "project"), mysql.database()
    project.configure(
        churn={"windows": [1]},
        counters={"events": {"of_a": "user_id = 'a'"}},
        events={"source": "events", "max_rejected": 0.5},
        orders={"source": "orders"},
        products={"source": "products.csv"},
    )
    project.write("products.csv", "product_id,price\n7.0,2\nP,3\n")
    project.write("orders/a.csv", f"{LINES}1,{day(1)},P,1\n2,{day(3)},7.0,2\n")
    project.write("events/bad.csv", f"time,user_id\n{START},a\nnever,b\n")
    project.write_rows("events/floats.csv", [event(3, "17850.0"), event(3, "undefined")])
    project.write_rows("events/rolling.csv", [event(0, "a"), event(1, "b"), event(2, "undone")])
    released(code, "run", cwd=project.folder)
    project.write_rows("events/rolling.csv", [event(1, "c"), event(2, "b"), event(3, "c")])
    released(code, "run", cwd=project.folder)
    released(code, "run", "--config", with_mysql(project, mysql, database), cwd=project.folder)
    exports = {name: released(code, "export", name, cwd=project.folder) for name in EXPORTED}
    return project, database, exports


def with_mysql(project, mysql, database):
    return project.write(
        "mysql.toml", f'{project.file.read_text()}\n[warehouse]\nurl = "{mysql.url(database)}"\n'
    )


@pytest.fixture
def old(written, project):
    shutil.copytree(written[0].folder, project.folder, dirs_exist_ok=True)
    project.written = written[0].written
    return project


@pytest.mark.parametrize("warehouse", ["sqlite", "mysql"])
def test_with_its_files_gone_it_opens_whole_and_carries_on(old, written, mysql, warehouse):
    _, database, exports = written
    query = old.sqlite
    if warehouse == "mysql":
        old.file, query = old.folder / "mysql.toml", lambda sql: mysql.query(database, sql)

    def published_until(last):
        return {
            table: sorted(query(f"select {names} from {table} where day <= '{last}'"), key=str)
            for table, names in PUBLISHED.items()
        }

    for file in [*old.folder.glob("*/*.csv"), old.folder / "products.csv"]:
        file.unlink()
    published, stored = published_until(day(2)), old.stored_files("daily_activity")
    assert without_new_columns(old.tables(EXPORTED)) == exports
    assert f"events/rolling.csv (an earlier version): 2 row(s) of {START} to" in old.succeed(
        "status"
    )

    old.write_rows("events/next.csv", [event(4, "17850.0"), event(4, "undefined")])
    old.write("orders/b.csv", f"{LINES}3,{day(4)},7.0,1\n")
    old.run()
    assert published_until(day(2)) == published and all(published.values())
    assert old.rebuilt_since("daily_activity", stored) == {day(3), day(4)}
    totals = f"select cohort_users, retained_users from churn_totals where day = '{day(4)}'"
    assert query(totals) == [(2, 1)]
    assert columns(old.export("order_lines"), "product_id", "amount") == [
        ("P", "3.0000"),
        ("7", "4.0000"),
        ("7", "2.0000"),
    ]
    assert "Nothing to do" in old.run()


def without_new_columns(exports):
    for table, name, value in (("churn", "segment", "(all)"), ("order_lines", "customer_id", "")):
        header, *rows = exports[table].splitlines()
        lines = [header.removesuffix(f",{name}"), *(row.removesuffix(f",{value}") for row in rows)]
        exports[table] = "".join(f"{line}\n" for line in lines)
    return exports


@pytest.mark.slow
def test_with_its_files_gone_it_takes_additions_and_keeps_its_history(old):
    for file in old.folder.glob("*/*.csv"):
        file.unlink()
    old.write_rows("events/next.csv", [event(n, "c", plan="pro", event="buy") for n in (4, 5)])
    old.write("orders/b.csv", f"{LINES[:-1]},Client,shop\n3,{day(4)},P,1,c,web\n")
    old.configure(
        events={"dimensions": ["plan"]},
        orders={"dimensions": ["shop"], "columns": {"customer_id": "Client"}},
        counters={"events": {"of_a": "user_id = 'a'", "buys": "event = 'buy'"}},
        cohorts={"all": {"period": "day"}, "buy": {"period": "day", "start": "event = 'buy'"}},
    )
    before = old.export("churn", "--to", day(2))
    old.run("--from", day(4), "--only", "churn")
    assert old.export("churn", "--to", day(2)) == before != []

    assert f"rows of {START} to {day(3)} cannot be read again for the dimension plan" in old.run()
    assert [
        row for row in old.export("churn", "--to", day(2)) if row["breakdown"] != "plan"
    ] == before
    plans = old.export("churn", "--to", day(4), breakdown="plan")
    assert set(columns(plans, "segment")) == {("(all)",), ("(unknown)",)}
    assert columns(old.export("churn", segment="pro", platform="(all)"), "day") == [(str(day(5)),)]
    counted = columns(old.export("counters", day=START), "name", "value")
    assert {("events.of_a", "2"), ("events.buys", "")} <= set(counted)
    for name, sizes in {"all": ["1", "2", "1"], "buy": ["", "", "", "", "1"]}.items():
        assert [
            r["cohort_users"] for r in old.export("cohorts", name=name, periods_since=0)
        ] == sizes
    days = old.export("sales", period="day", dimension="shop")
    assert columns(days, "segment", "customers", "amount") == [
        *(("(unknown)", "", "3.0000"), ("(unknown)", "", "4.0000"), ("web", "1", "3.0000"))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("mask", [True, False])
def test_with_its_files_gone_it_can_be_masked_or_erased_from(project, tmp_path, monkeypatch, mask):
    with skipping_if_unavailable():
        code = released_code(tmp_path / "released")
    ids = ("alpha-51c2e9", "beta-7d90aa", "gamma-e4410f", "90210555")
    good = [event(0, ids[0]), event(1, ids[0]), event(0, f"{ids[3]}.0"), event(1, ids[3])]
    project.write_rows("events/a.csv", [*good, {"time": "never", "user_id": ids[1]}])
    derive = {"channel": "substr(md5('pepper-3e7b' || user_id), 1, 0)"}
    events = {"source": "events", "max_rejected": 0.5, "derive": derive}
    project.configure(churn={"windows": [1]}, events=events)
    released(code, "run", cwd=project.folder)
    project.write("events/b.csv", f"{START},{ids[2]}\n")
    with pytest.raises(AssertionError, match=ids[2]):
        released(code, "run", cwd=project.folder)
    for file in project.folder.glob("events/*"):
        file.unlink()
    assert all(files_with(project, each) for each in (*ids, "pepper-3e7b"))

    if mask:
        monkeypatch.setenv("EBBLINE_PRIVACY__KEY", KEY)
        project.configure(privacy={"mask": True}).run()
    else:
        assert "Erased 2 of 3" in project.succeed("erase", *ids[1:])
    assert files_with(project, *ids[0 if mask else 1 :], "pepper-3e7b") == set()
    left = sorted(map(masked, (ids[0], ids[3]))) if mask else [ids[0]]
    assert columns(project.export("users"), "user_id", "active_days") == [(n, "2") for n in left]
    assert project.sqlite("select cohort_users, retained_users from churn_totals") == [
        (len(left), len(left))
    ]
    assert project.counters(START)["events.starts"] == 2
    assert "channel       <- derived: substr(" in project.succeed("status")


def test_files_at_hand_are_read_again_and_only_days_that_differ_are_rebuilt(old):
    stored = old.stored_files("daily_activity")
    old.write_rows("events/rolling.csv", [event(1, "c"), event(2, "b"), event(3, "c")])
    old.run()
    assert old.rebuilt_since("daily_activity", stored) == {day(3)}
    assert old.counters(day(3))["events.anonymous"] == 1
    assert "build_churn" in old.succeed("logs", first_run_of(old, "build_churn"))


def test_a_log_that_rotates_as_ebbline_is_upgraded_is_a_question(old):
    old.write_rows("events/rolling.csv", [event(3, "c"), event(4, "c")])
    assert f"2 stored row(s) of {day(1)} to {day(2)}" in old.fail("run", "--only", "churn")
    old.run("--only", "churn", "--rewritten", "keep")
    assert [old.counters(day(n))["events.read"] for n in range(5)] == [2, 2, 1, 3, 1]


def test_another_project_cannot_have_its_warehouse(old, tmp_path):
    other = Sandbox(tmp_path / "other")
    other.write_rows("e.csv", [event(5, "u")])
    url = f"sqlite:///{old.folder}/.ebbline/warehouse.db"
    other.configure(events={"source": "e.csv"}, warehouse={"url": url})
    assert "not known to be this project's" in other.fail("run", "--only", "churn")
    assert old.sqlite("select max(day) from counters") == [(str(day(3)),)]


def first_run_of(project, job):
    with closing(sqlite3.connect(project.folder / ".ebbline/dagster/history/runs.db")) as history:
        sql = "select run_id from runs where pipeline_name = ? order by id"
        return history.execute(sql, [job]).fetchone()[0]

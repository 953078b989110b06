"""The real webserver and daemon, driven from a real browser."""

import re
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from platform_assets.instance import open_instance
from platform_assets.runs import UNFINISHED
from tests.daemon import Daemon
from tests.sandbox import EBBLINE, day, event
from tests.services.base import free_port, is_alive, wait_until

PATIENCE = 240


@pytest.fixture
def served(project):
    project.write_rows("events/first.csv", [event(0, "u1")])
    project.configure(end=day(5), events={"source": "events"}, churn={"windows": [2]}).run()
    with serving(project) as url:
        yield url


@contextmanager
def serving(project):
    port = free_port()
    command = [EBBLINE, "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"http://127.0.0.1:{port}" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}"
            family = psutil.Process(server.pid).children(recursive=True)
            pids, sockets = {each.pid for each in family}, psutil.net_connections()
            listening = {c.laddr.ip for c in sockets if c.pid in pids and c.status == "LISTEN"}
            assert {"127.0.0.1"} <= listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        finally:
            server.terminate()
    assert server.returncode == 0
    wait_until(lambda: not any(is_alive(each) for each in family), 60, "its processes to end")


def materialize_all(page, url, partitions):
    page.goto(f"{url}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    dialog = page.get_by_role("dialog").first
    dialog.get_by_role("button", name="Custom").click()
    dialog.get_by_role("textbox").first.fill(partitions)
    dialog.get_by_role("textbox").first.press("Enter")
    dialog.get_by_role("button", name=re.compile("^Launch")).click()
    expect(dialog).to_be_hidden(timeout=60_000)


def wait_to_see(page, url, text):
    def is_shown():
        page.goto(url)
        with suppress(AssertionError):
            expect(page.get_by_text(text).locator("visible=true").first).to_be_visible(
                timeout=10_000
            )
            return True
        return False

    wait_until(is_shown, PATIENCE, f"{text!r} at {url}")


def switch_sensor(page, url, *, on):
    page.goto(f"{url}/locations/ebbline/sensors/mend_stale_days")
    switch = page.get_by_role("checkbox").first
    expect(switch).to_be_checked(checked=not on, timeout=60_000)
    switch.dispatch_event("click")
    expect(switch).to_be_checked(checked=on, timeout=60_000)


def test_a_day_a_backfill_and_the_sensor_mending_a_late_file(project, served, page):
    page.set_default_timeout(60_000)
    instance = open_instance(project.opened().settings)

    def wait_for(users_by_day):
        sql = "select sum(daily_users) from engagement group by day order by day"

        def is_done():
            assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
            is_idle = not instance.get_runs_count(dg.RunsFilter(statuses=UNFINISHED))
            return is_idle and [users for (users,) in project.sqlite(sql)] == users_by_day

        wait_until(is_done, PATIENCE, f"daily users of {users_by_day}")

    switch_sensor(page, served, on=False)
    project.write_rows("events/rest.csv", [event(n, "u1") for n in range(1, 6)])
    materialize_all(page, served, str(day(1)))
    wait_for([1, 1])
    materialize_all(page, served, f"[{day(2)}...{day(5)}]")
    wait_for([1] * 6)
    assert project.sqlite("select count(*) from churn_totals") == [(4,)]

    before = {table: project.stored_files(table) for table in ("daily_activity", "churn")}
    project.write_rows("events/late.csv", [event(1, "u2")])
    switch_sensor(page, served, on=True)
    wait_for([1, 2, 1, 1, 1, 1])
    assert project.rebuilt_since("daily_activity", before["daily_activity"]) == {day(1)}
    assert project.rebuilt_since("churn", before["churn"]) == {day(1), day(3)}
    assert project.sqlite(f"select cohort_users from churn_totals where day = '{day(3)}'") == [(2,)]

    project.configure(end=day(9))
    wait_to_see(page, f"{served}/assets/churn?view=partitions", str(day(9)))


SLOW_TABLE = """
import pathlib, time, ebbline

@ebbline.table(publish=True)
def visitors(daily_activity):
    if (hold := pathlib.Path(__file__).with_name("hold")).exists():
        hold.with_name("holding").touch()
        time.sleep(600)
    return daily_activity.groupBy("day").count()
"""


@pytest.mark.slow
def test_the_ui_tells_the_truth_on_mysql_with_an_alert_hook(project, page, mysql, alerts):
    page.set_default_timeout(60_000)
    database, yesterday = mysql.database(), datetime.now(UTC).date() - timedelta(1)
    days = [yesterday - timedelta(n) for n in (4, 3, 2, 1)]
    project.write_rows(
        "events/a.csv", [{"time": on, "user_id": "u"} for on in (days[0], *days[2:])]
    )
    project.write("mine.py", SLOW_TABLE)
    project.configure(start=days[0], modules=["mine.py"], events={"source": "events"})
    project.configure(churn={"windows": [2]}, warehouse={"url": mysql.url(database)}).run()
    instance = open_instance(project.opened().settings)

    def newest_run(**filters):
        return next(iter(instance.get_runs(dg.RunsFilter(**filters), limit=1)), None)

    def last_skip_reason():
        [sensor] = [s for s in instance.all_instigator_state() if s.name == "mend_stale_days"]
        [tick] = instance.get_ticks(sensor.instigator_origin_id, sensor.selector_id, limit=1)
        return tick.skip_reason or ""

    def ended(status, after, **filters):
        def has_ended():
            run = newest_run(**filters)
            return run and run.run_id != after.run_id and run.status.name == status and run

        return wait_until(has_ended, PATIENCE, f"a run to end in {status}")

    with serving(project) as url:
        # A dead feed: the day stays missing, and the hook hears of it.
        Daemon(project).run_schedule(yesterday + timedelta(1))
        assert [each["kind"] for each in alerts if "feed is late" in each["message"]] == ["gap"]
        wait_to_see(
            page, f"{url}/assets/churn?view=partitions&partition={yesterday}", "Missing (1)"
        )

        # A warning outlives a run of a sound day.
        before = newest_run()
        materialize_all(page, url, str(days[3]))
        before = ended("SUCCESS", before)
        wait_to_see(
            page,
            f"{url}/assets/daily_activity?view=checks&checkDetail=no_new_gap",
            f"{days[1]}: a gap begins",
        )

        # A broken file turns the source red, and taking it away turns it green.
        broken = project.write("events/broken.csv", "no,such\n1,2\n")
        before = ended("FAILURE", before, job_name="read_sources")
        wait_to_see(page, f"{url}/assets?asset-selection=key%3A%22event_files%22", "Failed")
        assert any(each["kind"] == "failure" and "broken.csv" in each["message"] for each in alerts)
        broken.unlink()
        before = ended("SUCCESS", before, job_name="read_sources")
        wait_to_see(page, f"{url}/assets?asset-selection=key%3A%22event_files%22", "Materialized")

        # Terminate stops a run, and it stays stopped.
        project.write("hold", "")
        project.write_rows("events/late.csv", [{"time": days[3], "user_id": "v"}])
        wait_until((project.folder / "holding").exists, PATIENCE, "the slow table to begin")
        held = newest_run(job_name="build_custom")
        page.goto(f"{url}/runs/{held.run_id}")
        page.get_by_role("button", name="Terminate").click()
        page.get_by_role("dialog").get_by_role("button", name=re.compile("^Terminate")).click()
        assert ended("CANCELED", before, job_name="build_custom").run_id == held.run_id
        wait_until(lambda: "was cancelled" in last_skip_reason(), PATIENCE, "the sensor to look")
        assert newest_run().run_id == held.run_id
    assert mysql.query(database, "select sum(daily_users) from engagement") == [(4,)]
    assert mysql.query(database, "select sum(count) from visitors") == [(3,)]

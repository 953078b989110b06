"""The SQL of docs/mapreduce.md, on real servers, gives the figures that the old job would."""

import pytest

from tests.manual import examples
from tests.resources.test_warehouse_servers import ON_SERVERS
from tests.resources.warehouse_rig import server, target
from tests.sandbox import day, event

__all__ = ["server", "target"]

CHANNELS = {
    -7: {"stays": "web", "early": "web"},
    0: {"stays": "web", "moves": "web", "leaves": "web", "new": "Web", "also leaves": "商店"},
    7: {"stays": "web", "moves": "商店", "new": "Web"},
}
"""Each day's users, with their channels."""


def lost_by_the_old_job(channel, window):
    def users(on):
        return {user for user, theirs in CHANNELS[on].items() if channel in (theirs, "all")}

    return len(users(7 - window) - users(7)) if users(7 - window) else None


@ON_SERVERS
@pytest.mark.parametrize("charset", ["utf8", "utf8mb4"])
def test_the_old_figure_and_the_old_tables(target, charset):
    def run(script):
        return [target.sql(each) for each in script.split(";") if each.strip()][-1]

    side_by_side, old_tables, switch, dashboard = examples("mysql")
    run(f"alter database {target.database} character set {charset}; {old_tables}")
    run("insert into dimension_channel values (1, 'all'), (2, 'web')")
    run(f"insert into stats_churn values ('{day(6)}', 'a', 2, 70, 140, 300)")
    run(f"insert into stats_churn values ('{day(7)}', 'a', 2, 71, 141, 301)")
    events = [
        event(on, user, channel=channel)
        for on, users in CHANNELS.items()
        for user, channel in users.items()
    ]
    target.project.write_rows("events.csv", events)
    target.project.configure(start=day(-7), events={"source": "events.csv"}).run("--only", "churn")

    assert run(side_by_side) == [("(all)", 2, 2), ("Web", 0, 0), ("web", 2, 1), ("商店", 1, 1)]
    run(switch)
    assert run(dashboard) == [
        (day(6), "web", 70, 140),
        *(
            (day(7), channel, lost_by_the_old_job(channel, 7), lost_by_the_old_job(channel, 14))
            for channel in ("Web", "all", "web", "商店")
        ),
    ]
    assert run("select name from dimension_channel where id > 0 order by id") == [
        ("all",),
        ("web",),
    ]

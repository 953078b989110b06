"""Figures that rest on few of the rows, or that gaps left empty, say so."""

from tests.sandbox import day, event


def test_anonymous_starts_and_gaps(project):
    rows = [event(0, user, event="open") for user in ("ann", "", "")]
    rows += [event(2, "ann", event="open"), *[event(2, "", event="view")] * 5]
    project.write_rows("e.csv", rows)
    project.configure(events={"source": "e.csv", "start_events": ["open"]}, churn={"windows": [2]})
    warned = project.command("run", "--only", "churn").err
    assert f"{day(0)}: 2 of 3 start events have no user id" in warned
    assert warned.count("no user id") == 1 and "also on" not in warned
    assert project.counters(day(2))["events.anonymous"] == 5

    def warning(*arguments):
        return project.command("export", *arguments).err

    for table in ("lapsed_users", "engagement", "retention", "churn"):
        assert f'on {day(1)}. If nobody could be active then, set gaps = "closed"' in warning(table)
    assert "gaps" not in warning("lapsed_users", "--to", day(0)) + warning("daily_activity")
    project.configure(events={"gaps": "closed"})
    assert warning("lapsed_users") == ""

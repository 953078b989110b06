"""Late events that change nobody's first day leave `first_seen` fresh, and so the insights too,
but for the days that look back to them."""

from datetime import timedelta
from itertools import takewhile

from msgspec import structs

from platform_assets.planning.plan import Plan, followed_by
from platform_assets.project import Project
from resources.lake.ledger import Ledger
from resources.spark.session import Spark
from spark_jobs.daily_activity import DAILY_ACTIVITY
from spark_jobs.days import describe
from spark_jobs.engagement import LOOK_BACK
from spark_jobs.first_seen import FIRST_SEEN, first_change

# With more, most of the insights are built again anyway.
_MOST_DAYS_TO_COMPARE = 31


def with_same_newcomers(project: Project, old: Ledger, new: Ledger, spark: Spark) -> Ledger:
    """The new ledger of events, noting the changed days whose newcomers are the stored ones."""
    before, now = (
        Plan(
            project.settings,
            project.graph.assets,
            {"events": each}.__getitem__,
            project.plan.stored,
        )
        for each in (old, new)
    )
    built = list(takewhile(before.fresh(FIRST_SEEN.name).__contains__, now.horizon("events")))
    old_marks, marks = (plan.as_input(DAILY_ACTIVITY.name) for plan in (before, now))
    changed = [day for day in built if marks[day] != old_marks[day]]
    if not 0 < len(changed) <= _MOST_DAYS_TO_COMPARE:
        return new
    if changed[0] + timedelta(LOOK_BACK) >= built[-1]:
        return new  # Every later day looks back to it.

    starts = now.without_thin({day: new.parts(day) for day in changed})
    first_seen = {day: project.lake.days(FIRST_SEEN.name)[day].parts for day in built}
    with spark.working(f"Looking for new users on {describe(changed)}") as session:
        differs_from = first_change(session, starts, first_seen, project.lake.files)
    history = before.history(DAILY_ACTIVITY.name, old.same_newcomers)
    alike = {
        day: (followed_by(history.get(day - timedelta(1), ""), marks[day]), history[day])
        for day in changed
        if day < differs_from
    }
    return structs.replace(new, same_newcomers=new.same_newcomers | alike)

"""See whether the days without events follow the week, as those of a shop that shuts."""

import calendar
from collections import Counter

from ebbline.onboarding.look import Look
from spark_jobs.days import days_from, describe

_USUALLY, _MOST_CLOSED_WEEKDAYS = 0.75, 3


def propose_gaps(look: Look) -> None:
    if not look.active_days or not look.is_complete:
        return
    days = days_from(min(look.active_days), max(look.active_days))
    if not (gaps := [day for day in days if day not in look.active_days]):
        return
    every, empty = (Counter(day.weekday() for day in each) for each in (days, gaps))
    closed = sorted(n for n in empty if empty[n] >= max(2, _USUALLY * every[n]))
    others = [day for day in gaps if day.weekday() not in closed]
    is_else_open = len(others) <= (1 - _USUALLY) * (len(days) - len(gaps) + len(others))
    if 0 < len(closed) <= _MOST_CLOSED_WEEKDAYS and is_else_open:
        weekdays = " and ".join(f"{calendar.day_name[n]}s" for n in closed)
        also = f", nor on {describe(others)}" if others else ""
        look.propose(gaps="closed")
        look.doubt(
            "gaps",
            f"there are no events on {weekdays}{also}. Such days are taken as closed, with nobody "
            "active. Remove this if their data is missing.",
        )
    else:
        look.doubt(
            "gaps",
            f"there are no events on {describe(gaps)}, so figures across those days are left "
            "empty. If nobody could be active then, say so.",
            {"gaps": "closed"},
        )

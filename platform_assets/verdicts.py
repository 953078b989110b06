"""Each warning check's verdict on each day, so that a warning lasts as long as its day is bad.

They are kept in `state_dir`, and worked out again if they are lost.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta

import msgspec

from platform_assets.checks import Check, Findings, Summaries
from platform_assets.project import Project
from spark_jobs.days import days_from, describe
from spark_jobs.fingerprint import fingerprint
from spark_jobs.storage.locations import OWNER_ALONE


class _Verdict(msgspec.Struct, array_like=True):
    on: str
    """A fingerprint of all that was judged."""
    problem: str | None


class _Stored(msgspec.Struct):
    checks: dict[str, dict[date, _Verdict]] = {}
    expected_until: date = date.min
    """The last day that the schedule has asked for."""


class Verdicts:
    def __init__(self, project: Project, table: str) -> None:
        self._project, self._asset = project, project.graph.assets[table]
        self._file = project.settings.state_folder / "verdicts" / f"{table}.json"
        self._stored = _Stored()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._stored = msgspec.json.decode(self._file.read_bytes(), type=_Stored)

    def outdated(self, check: Check) -> dict[date, str]:
        """The fresh days that have no verdict on what they are now, with a fingerprint of that."""
        plan, known = self._project.plan, self._stored.checks.get(check.name, {})
        fresh = plan.fresh(self._asset.name)
        marks = [
            mark if day in fresh else None for day, mark in plan.expected(self._asset.name).items()
        ]
        judged = {
            day: fingerprint(
                marks[max(0, n - check.look_back) : n + 1], check.depends_on(self._project, day)
            )
            for n, day in enumerate(plan.expected(self._asset.name))
            if day in fresh
        }
        return {day: on for day, on in judged.items() if day not in known or known[day].on != on}

    def judge(
        self, check: Check, reported: Collection[date], built: Collection[date], summary: Summaries
    ) -> tuple[Findings, list[date]]:
        """What the check finds on the reported and the outdated days, and which of that is news."""
        known, outdated = self._stored.checks.setdefault(check.name, {}), self.outdated(check)
        found = check.judge(self._project, sorted({*reported, *outdated}), summary)
        news = [
            day
            for day in sorted(found.problems.keys() & outdated.keys())
            if (day in known and not known[day].problem)
            or (day in built and (day not in known or known[day].problem != found.problems[day]))
        ]
        known |= {day: _Verdict(on, found.problems.get(day)) for day, on in outdated.items()}
        return found, news

    def problems(self, check: Check) -> dict[date, str]:
        """On every day in the range."""
        shown, known = (
            self._project.plan.expected(self._asset.name),
            self._stored.checks.get(check.name, {}),
        )
        problems = {
            day: each.problem for day, each in known.items() if each.problem and day in shown
        }
        return problems | (self.late_feed() if check.watches_feed else {})

    def expects(self, day: date) -> bool:
        """Notes that the schedule has asked for a day, and says if that is for the first time."""
        before = self._stored.expected_until
        self._stored.expected_until = max(day, before)
        return day > before

    def late_feed(self) -> dict[date, str]:
        settings, arrived = self._project.settings, self._project.plan.expected(self._asset.name)
        first = max(arrived) + timedelta(1) if arrived else settings.start
        late = days_from(first, min(self._stored.expected_until, settings.last_day))
        problem = (
            f"the {self._asset.feeds[0]} feed is late: nothing has arrived for {describe(late)}"
        )
        return {late[-1]: problem} if late else {}

    def save(self) -> None:
        self._file.parent.mkdir(OWNER_ALONE, exist_ok=True)
        self._file.write_bytes(msgspec.json.encode(self._stored))

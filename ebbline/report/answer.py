"""The sentences that open the report: better or worse, by how much, where, and since when."""

from collections.abc import Iterator
from math import sqrt

import polars as pl

from ebbline.report.churn import Churn
from ebbline.report.period import Period, Span
from ebbline.report.shop import Shop
from ebbline.report.words import Note, counted
from platform_assets.project import Project
from spark_jobs.churn import CHURN
from spark_jobs.kernels.breakdowns import ALL, UNKNOWN
from spark_jobs.kernels.changes import FEWEST_TRAILING_DAYS
from spark_jobs.kernels.shifts import Shift

_MOST_SHIFTS = 3
_SMALLEST_CHANGE, _CHANCE_ERRORS = 0.005, 2
_SMALLEST_CHANGE_IN_SALES = 0.02


def about_churn(project: Project, period: Period, churn: Churn | None) -> Iterator[Note]:
    """Of all apps, in the shortest window."""
    if churn is None:
        if CHURN.name in project.graph.assets:
            yield _no_churn(project, period)
        return
    window, recent = next(iter(churn.recent.items()))
    totals = churn.compared().filter(window_days=window)
    now, before = (totals.filter(is_recent=each) for each in (True, False))
    cause = None
    if recent and len(now):
        change = _clear_change(now, before)
        yield _verdict(window, recent, now, before, change)
        excess = change * now["cohort_users"].to_numpy().sum()
        cause = _cause(churn.shifts or [], window, recent, excess) if change else None
        if cause:
            yield _shift(cause, is_cause=True)
        elif change and churn.shifts is not None:
            yield Note("plain", "No single segment explains it.")
    else:
        lead = f"{window}-day churn is {_rate(totals.filter(period.holds())):.1%}."
        yield Note("plain", lead, "There are no earlier days to compare it with.")
    yield from _other_losses(churn, cause)


def about_sales(shop: Shop) -> Note:
    name = "Revenue is" if shop.measure == "amount" else "Units sold are"
    now, before = (float(shop.pairs[side].sum()) for side in ("now", "before"))
    if not shop.recent or before <= 0:
        lead = f"{name} {shop.sold(shop.span):,.0f} for {shop.span}."
        return Note("plain", lead, "There are no earlier sales to compare with.")
    change = now / before - 1
    how = f"{'up' if change > 0 else 'down'} {abs(change):.1%}"
    is_slight = abs(change) < _SMALLEST_CHANGE_IN_SALES
    lead = f"{name} {'about the same' if is_slight else how}"
    text = f"The total was {now:,.0f} {_against(shop.recent, f'{before:,.0f}')}"
    in_all = shop.sold(shop.recent), shop.sold(shop.recent.before())
    if in_all != (now, before):
        lead += ", on the days that compare"
        text += (
            " Days with few or no orders are left out on both sides; "
            f"with them, it is {in_all[0]:,.0f} against {in_all[1]:,.0f}."
        )
    if is_slight:
        return Note("plain", f"{lead}.", text)
    return Note("good" if change > 0 else "bad", f"{lead}.", text)


def _no_churn(project: Project, period: Period) -> Note:
    window = project.settings.churn.windows[0]
    if project.plan.fresh(CHURN.name).isdisjoint(period):
        return Note("caution", "Churn is not built for these days.")
    text = f"{window}-day churn needs users on two days that are {counted(window, 'day')} apart."
    return Note("plain", "It is too early to tell churn.", text)


def _rate(rows: pl.DataFrame) -> float:
    return float(rows["churned_users"].sum()) / float(rows["cohort_users"].sum())


def _clear_change(now: pl.DataFrame, before: pl.DataFrame) -> float:
    """Zero if it is slight, or no more than chance would give."""
    variances = (_rate(r) * (1 - _rate(r)) / float(r["cohort_users"].sum()) for r in (now, before))
    change = _rate(now) - _rate(before)
    least = max(_SMALLEST_CHANGE, _CHANCE_ERRORS * sqrt(sum(variances)))
    return change if abs(change) > least else 0


def _against(recent: Span, before: str) -> str:
    days = "day" if len(recent) == 1 else f"{len(recent)} days"
    return f"for {recent}, against {before} for the {days} before."


def _verdict(
    window: int, recent: Span, now: pl.DataFrame, before: pl.DataFrame, change: float
) -> Note:
    text = f"{window}-day churn was {_rate(now):.1%} {_against(recent, f'{_rate(before):.1%}')}"
    if len(now) < len(recent) * now["app"].n_unique():
        text += " Days with missing data are left out on both sides."
    if not change:
        return Note("plain", "Churn is about the same.", text)
    # From the rates as they are written, so that the sentence adds up.
    points = f"{abs(round(_rate(now), 3) - round(_rate(before), 3)) * 100:.1f} points"
    if change > 0:
        return Note("bad", f"Churn is worse, by {points}.", text)
    return Note("good", f"Churn is better, by {points}.", text)


def _cause(shifts: list[Shift], window: int, recent: Span, excess: float) -> Shift | None:
    """The clearest shift that makes up half of the change, by beginning or by ending."""
    for each in shifts:
        moved = each.excess_on(recent) - each.excess_on(recent.before())
        if each.window_days == window and moved / excess >= 0.5:
            return each
    return None


def _other_losses(churn: Churn, cause: Shift | None) -> Iterator[Note]:
    if churn.shifts is None:
        needs = f"That takes {FEWEST_TRAILING_DAYS + 1} days of up-to-date churn figures."
        yield Note("plain", "It is too early to tell what is unusual.", needs)
        return
    told = [cause] if cause else []
    for each in sorted(churn.losses, key=lambda loss: loss.window_days):
        if not any(_repeats(each, earlier) for earlier in told):
            told.append(each)
    others = [each for each in told if each is not cause]
    yield from (_shift(each, is_cause=False) for each in others[:_MOST_SHIFTS])
    if more := others[_MOST_SHIFTS:]:
        yield Note("plain", f"“What changed” has {len(more):,} more.")
    if not churn.losses:
        yield Note("good", "Nothing is unusual.", "No segment lost clearly more users than usual.")


def _repeats(shift: Shift, told: Shift) -> bool:
    """A longer window shows the same loss later, and at first across the whole app."""
    is_echo = shift.window_days != told.window_days and shift.dimension == ALL
    is_same = (shift.dimension, shift.cell) == (told.dimension, told.cell)
    return shift.app == told.app and (is_same or (is_echo and shift.overlaps(told)))


def _shift(shift: Shift, *, is_cause: bool) -> Note:
    app = "the app" if shift.app == UNKNOWN else shift.app
    who = f"{shift.dimension[0].upper()}{shift.dimension[1:]} {shift.cell}"
    who += "" if shift.app == UNKNOWN else f" of {app}"
    if shift.dimension == ALL:
        lead = f"Churn {'rose' if shift.excess > 0 else 'fell'} across all of {app}."
    else:
        lead = f"{who} {'explains most of it' if is_cause else 'lost more users than usual'}."
    span, days = Span(shift.first, shift.last), len(shift.daily_excess)
    if days == 1:
        when = f"On {span}"
    else:
        when = f"Since {span.first}" if shift.is_ongoing else f"From {span}"
    verb = "has been" if shift.is_ongoing and days > 1 else "was"
    text = (
        f"{when}, its {shift.window_days}-day churn {verb} {shift.usual_rate + shift.change:.1%}, "
        f"against a usual {shift.usual_rate:.1%}. That is {abs(shift.excess):,.0f} "
        f"{'more' if shift.excess > 0 else 'fewer'} users lost"
        f"{f', added up over {days} days' if days > 1 else ''}."
    )
    if shift.dimension == ALL and shift.excess > 0 and days <= 2:
        text += " So brief a rise can also mean that some events are missing."
    return Note("bad" if shift.excess > 0 else "good", lead, text)

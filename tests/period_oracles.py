"""Cohorts, the win-back lists and the shop's periods, worked out the slow and obvious way."""

from collections import defaultdict
from datetime import date, timedelta

from tests.oracles import ALL, UNKNOWN, as_text, order_tables


def day_of(row):
    return date.fromisoformat(row["time"][:10])


def period_start(kind, day):
    return {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[kind]


def days_of_period(kind, first):
    days = (first + timedelta(n) for n in range(31))
    return [day for day in days if period_start(kind, day) == first]


def cohorts(name, starts, returns, known, last, period="week", periods=12, first_time=True, by=()):
    """`known(app, day)` says whether a day is whole. Returns with an `amount` are order lines."""
    members, came_back = defaultdict(dict), defaultdict(list)
    for row in returns:
        came_back[row["app"], row["user_id"]].append(row)
    for row in starts:
        user, day = (row["app"], row["user_id"]), day_of(row)
        theirs = [day_of(each) for each in starts if (each["app"], each["user_id"]) == user]
        cohort = period_start(period, day)
        if day == min(each for each in theirs if first_time or each >= cohort):
            for cell in [(ALL, ALL), *((each, row.get(each) or UNKNOWN) for each in by)]:
                members[cohort, row["app"], *cell][user] = day

    rows = []
    for (cohort, app, *cell), users in members.items():
        spans = [days_of_period(period, cohort)]
        while len(spans) <= periods and spans[-1][-1] < last:
            spans.append(days_of_period(period, spans[-1][-1] + timedelta(1)))
        back = [
            [
                r
                for user, began in users.items()
                for r in came_back[user]
                if began <= day_of(r) in span
            ]
            for span in spans
        ]
        for since, span in enumerate(spans):
            later = {row["user_id"] for each in back[since:] for row in each}
            amounts = [row["amount"] for row in back[since] if row.get("amount") is not None]
            has_amount = app == ALL and (amounts or not back[since])
            is_whole = all(day <= last and known(app, day) for day in spans[0] + span)
            rows.append(
                (
                    *(name, cohort, app, *cell, since, len(users)),
                    *(len({row["user_id"] for row in back[since]}), len(later)),
                    f"{sum(amounts) + 0:.4f}" if has_amount else None,
                    str(is_whole).lower(),
                )
            )
    return as_text(rows)


def users(starts, as_of):
    days = defaultdict(set)
    for row in (row for row in starts if day_of(row) <= as_of):
        days[row["app"], row["user_id"]].add(day_of(row))
    return as_text(
        (*user, min(each), max(each), len(each), (as_of - max(each)).days)
        for user, each in days.items()
    )


def _total(lines, name):
    values = [line[name] for line in lines if line[name] is not None]
    return sum(values) if values else None


def _figures(lines):
    return {
        "orders": len({(line["day"], line["order_id"]) for line in lines}),
        "customers": len({line["customer_id"] for line in lines if line["customer_id"]}),
        "quantity": _total(lines, "quantity"),
        "amount": _total(lines, "amount"),
    }


def sales(joined, dimensions):
    cells = defaultdict(list)
    for line in joined:
        segments = [(name, line[name] or UNKNOWN) for name in ("category", *dimensions)]
        for kind in ("day", "week", "month", "year"):
            for segment in [(ALL, ALL), *segments]:
                cells[kind, period_start(kind, day_of(line)), *segment].append(line)
    key = ("period", "period_start", "dimension", "segment")
    return [dict(zip(key, cell, strict=True)) | _figures(lines) for cell, lines in cells.items()]


def best_sellers(lines, products, top, kind, first=None):
    """`top_products`, had each period been one day."""
    moved = [line | {"time": str(first or period_start(kind, day_of(line)))} for line in lines]
    winners = order_tables(moved, products, **top)["top_products"]
    return [row | {"period": kind, "period_start": row["day"]} for row in winners]


def customers(joined, as_of):
    bought = defaultdict(list)
    for line in (line for line in joined if line["customer_id"] and day_of(line) <= as_of):
        bought[line["customer_id"]].append(line)
    return [
        _figures(lines)
        | {"customer_id": customer, "first_day": min(days), "last_day": max(days)}
        | {"days_away": (as_of - max(days)).days}
        for customer, lines in bought.items()
        if (days := [day_of(line) for line in lines])
    ]

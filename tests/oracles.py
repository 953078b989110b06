"""The tables worked out the slow and obvious way, as the text that `ebbline export` prints."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import product

ALL, UNKNOWN = "(all)", "(unknown)"
DIMENSIONS = ("platform", "channel", "version", "country", "province", "city", "isp")
CHURN_COLUMNS = (
    *("day", "window_days", "breakdown", "app", *DIMENSIONS, "segment"),
    *("cohort_users", "retained_users", "retained_in_cell_users"),
)


def as_text(rows):
    return sorted(tuple("" if value is None else str(value) for value in row) for row in rows)


class Users:
    """Who was where on which day. `starts` are rows whose `time` begins with an ISO date."""

    def __init__(self, starts, start, closed=False, own=()):
        self.start, self.closed, self.own = start, closed, own
        self.cells, self.active = defaultdict(lambda: defaultdict(set)), defaultdict(set)
        for row in starts:
            day, app = date.fromisoformat(row["time"][:10]), row.get("app") or UNKNOWN
            if row["user_id"] and day >= start:
                self.active[app, day].add(row["user_id"])
                for cell in self._cells_of(row):
                    self.cells[app, day][cell].add(row["user_id"])
        self.app_days = sorted(self.active)

    def _cells_of(self, row):
        shown = {"channel": [{"channel"}, set()], "version": [{"version"}, set()]}
        area = ["country", "province", "city"]
        shown["area"] = [{*area[:depth], *isp} for depth in range(4) for isp in ([], ["isp"])]
        shown |= {name: [{name}, set()] for name in self.own}
        for breakdown, choices in shown.items():
            for names, platform in product(choices, ({"platform"}, set())):
                kept = names | platform
                yield (
                    breakdown,
                    *((row.get(n) or UNKNOWN) if n in kept else ALL for n in DIMENSIONS),
                    (row.get(breakdown) or UNKNOWN) if breakdown in names & {*self.own} else ALL,
                )

    def during(self, app, first, last):
        return set().union(
            *(self.active[app, d] for a, d in self.app_days if a == app and first <= d <= last)
        )

    def is_known(self, app, first, last):
        if first < self.start:
            return False
        days = (first + timedelta(n) for n in range((last - first).days + 1))
        return self.closed or all(
            (app, day) in self.app_days or not self.during(app, self.start, day) for day in days
        )

    def new(self, app, day):
        return self.active[app, day] - self.during(app, self.start, day - timedelta(1))

    def churn(self, windows):
        return as_text(
            (
                day,
                n,
                cell[0],
                app,
                *cell[1:],
                len(cohort),
                len(cohort & self.active[app, day]),
                len(cohort & self.cells[app, day].get(cell, set())),
            )
            for (app, day), n in product(self.app_days, windows)
            for cell, cohort in self.cells[app, day - timedelta(n)].items()
        )

    def retention(self, longest):
        rows = []
        for (app, day), since in product(self.app_days, range(longest + 1)):
            cohort_day = day - timedelta(since)
            came_back = self.during(app, cohort_day + timedelta(1), day)
            is_known = self.is_known(app, cohort_day + timedelta(1), day)
            new = self.new(app, cohort_day)
            for (breakdown, platform, channel, *_), users in self.cells[app, cohort_day].items():
                for name, cohort in (("active", users), ("new", users & new)):
                    if breakdown == "channel" and cohort:
                        lapsed = len(cohort - came_back) * (since > 0) if is_known else None
                        counts = len(cohort), len(cohort & self.active[app, day]), lapsed
                        rows.append((cohort_day, name, app, platform, channel, since, *counts))
        return as_text(rows)

    def engagement(self):
        rows = []
        for app, day in self.app_days:
            today, new = self.active[app, day], self.new(app, day)
            before = self.active[app, day - timedelta(1)]
            figures = [
                *((self.during(app, day - timedelta(back), day), back) for back in (0, 6, 29)),
                (new, 0),
                *((users, 1) for users in (today & before, today - before - new, before - today)),
            ]
            known = (
                len(users) if self.is_known(app, day - timedelta(back), day) else None
                for users, back in figures
            )
            rows.append((day, app, *known))
        return as_text(rows)

    def lapsed_users(self, windows):
        app_days, days = self.app_days, [day for _, day in self.app_days]
        if self.closed:
            every_day = (
                self.start + timedelta(n) for n in range((max(days) - self.start).days + 1)
            )
            app_days = list(product({app for app, _ in app_days}, every_day))
        return as_text(
            (day, n, app, user)
            for (app, day), n in product(app_days, windows)
            if self.is_known(app, day - timedelta(n - 1), day)
            for user in self.active[app, day - timedelta(n)]
            - self.during(app, day - timedelta(n - 1), day)
        )


def order_tables(lines, products, n, by, ties):
    """Lines and products are rows of text. Numbers come back as Decimal."""
    listed = {row["product_id"]: row for row in products}
    joined = []
    for line in lines:
        known = listed.get(line["product_id"], {})
        quantity = Decimal(line["quantity"])
        price = line["unit_price"] or known.get("price")
        amount = Decimal(line["amount"]) if line["amount"] else price and quantity * Decimal(price)
        joined.append(
            {
                "day": line["time"][:10],
                "order_id": line["order_id"],
                "product_id": line["product_id"],
                "product_name": known.get("product_name") or line["product_name"],
                "category": known.get("category") or line["category"],
                "quantity": quantity,
                "unit_price": Decimal(price) if price else None,
                "amount": amount.quantize(Decimal("0.0001"), ROUND_HALF_UP)
                if isinstance(amount, Decimal)
                else None,
                "matched": str(bool(known)).lower(),
                "customer_id": line.get("customer_id"),
            }
        )
    rankable = [line for line in joined if line[by] is not None]

    sales = defaultdict(list)
    for line in (line for line in rankable if line["product_id"]):
        for category in (line["category"] or UNKNOWN, ALL):
            sales[line["day"], category, line["product_id"]].append(line)
    sums = [
        {
            **dict(zip(("day", "category", "product_id"), key, strict=True)),
            "product_name": min(filter(None, (line["product_name"] for line in sold)), default=""),
            "quantity": sum(line["quantity"] for line in sold),
            "amount": sum(amounts)
            if (amounts := [s["amount"] for s in sold if s["amount"] is not None])
            else None,
        }
        for key, sold in sales.items()
    ]

    def top(rows, within):
        groups = defaultdict(list)
        for row in rows:
            groups[row["day"], row[within]].append(row)
        for group in groups.values():
            group.sort(
                key=lambda r: (
                    -r[by],
                    r["product_id"],
                    -r["quantity"],
                    r["amount"] is None,
                    -(r["amount"] or 0),
                )
            )
            for position, row in enumerate(group, 1):
                rank = (
                    position if ties == "first" else 1 + sum(other[by] > row[by] for other in group)
                )
                if rank <= n:
                    yield row | {"rank": str(rank)}

    return {
        "order_lines": joined,
        "top_order_lines": list(top(rankable, "order_id")),
        "top_products": list(top(sums, "category")),
    }


def exact(rows, names):
    """Rows in a form that compares equal however their numbers are spelt."""

    def spelt(name, value):
        if name in ("quantity", "unit_price", "amount") and value not in (None, ""):
            return f"{Decimal(value) + 0:.8f}"
        return "" if value is None else str(value)

    return sorted(tuple(spelt(name, row[name]) for name in names) for row in rows)

"""Seeded inputs, small but awkward."""

from tests.sandbox import event

VALUES = {
    "platform": ["android", "ios", ""],
    "channel": ["Store", "store", "all", "应用宝", ""],
    "version": ["1.1", "1.10", "2"],
    "country": ["NA", "CN"],
    "province": ["North", "South", ""],
    "city": ["Springfield", "Salem"],
    "isp": ["a", "b"],
}


def random_events(random, days, users=25, *, gaps=True, own=()):
    """Users change dimensions within and between days, and share their ids across two apps."""
    rows, values = [], VALUES | {name: ["x", "y", "ios", ""] for name in own}
    homes = {user: {n: random.choice(v) for n, v in values.items()} for user in range(users)}
    for on in days:
        for app in ("one", "two"):
            if gaps and random.random() < 0.12:
                continue
            for user in random.sample(range(users), random.randint(1, users // 2)):
                for _ in range(random.choice([1, 1, 2, 3, 6])):
                    moved = {
                        n: random.choice(v) for n, v in values.items() if random.random() < 0.2
                    }
                    rows.append(event(on, f"u{user}", app=app, **homes[user] | moved))
    random.shuffle(rows)
    return rows


PRODUCTS = [
    {"product_id": "P1", "product_name": "Tea", "category": "Drinks", "price": "2.50"},
    {"product_id": "P2", "product_name": "Cake", "category": "Food", "price": "5"},
    {"product_id": "P3", "product_name": "", "category": "", "price": "0.33335"},
    {"product_id": "P10", "product_name": "Gift", "category": "Food", "price": ""},
]


def random_lines(random, days, prefix="o"):
    """With ties, returns, fractions, and unknown and empty products."""

    def sometimes(*values):
        return random.choice(values) if random.random() < 0.25 else ""

    return [
        {
            "order_id": f"{prefix}{random.randrange(8)}",
            "time": event(on, "")["time"],
            "product_id": random.choice(["P1", "P1", "P2", "P3", "P10", "P9", ""]),
            "quantity": random.choice(["1", "2", "2", "-1", "0.5", "3", "0"]),
            "unit_price": sometimes("5.00", "0.00005", "1.25"),
            "amount": sometimes("5", "-5.00", "0.12345"),
            "product_name": sometimes("a", "B"),
            "category": sometimes("Food", "Other"),
        }
        for on in days
        for _ in range(random.randint(20, 50))
    ]

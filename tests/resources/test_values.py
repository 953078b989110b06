"""Times, numbers, ids and the user's SQL."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from spark_jobs.errors import InputError
from spark_jobs.ingest.ids import canonical_ids
from tests.saving import parquet

FIRST, SECOND = date(2026, 3, 1), date(2026, 3, 2)
LOCAL = [
    *("2026-03-01", "2026-03-01 23:59:59", "2026-03-01T23:59:59.123456789", "2026-03-01T23:59"),
    *("2026/03/01", "2026/3/1 9:05", "2026.03.01 23:00:00", "20260301", "20260301235959"),
    *("202603012359", "20260301T235959", "2026年3月1日", "1 March 2026", "Mar 1, 2026 11:30 PM"),
    "2026-03-01T23:30:00+08:00",
]
INSTANTS = [
    *("2026-03-01T16:30:00Z", "2026-03-01 16:30:00.5+00:00", "2026-03-01T11:30:00-0500"),
    *("2026-03-01 16:30:00 UTC", "2026-03-01T22:00+05:30", "01/Mar/2026:16:30:00 +0000"),
    *("1772382600", "1772382600.25", "1772382600000", "1772382600000000", "1772382600000000000"),
]


def days(reading, *times, **options):
    content = "time;user_id\n" + "".join(f"{each};u\n" for each in times)
    return reading(content, timezone="Asia/Shanghai", **options).column("day")


@pytest.mark.parametrize("time", LOCAL + INSTANTS)
def test_a_time_spelling(reading, time):
    assert days(reading, time) == [FIRST if time in LOCAL else SECOND]


def test_spellings_may_be_mixed(reading):
    assert days(reading, *LOCAL, *INSTANTS) == [FIRST] * len(LOCAL) + [SECOND] * len(INSTANTS)


@pytest.mark.parametrize(
    "time",
    ["", "soon", "2026-02-30", "2026-03-01 25:00", "46082", "0", "9999-12-31", "1.77238E+12"],
)
def test_an_unreadable_time_is_rejected(reading, time):
    found = reading(f"time,user_id\n2026-03-01,a\n{time},b\n")
    assert [(each["day"], each["line"], each["text"]) for each in found.rejects] == [
        (None, 3, f"{time},b")
    ]
    assert repr(time) in found.rejects[0]["reason"]


@pytest.mark.parametrize("times", [["03/04/2026"], ["25/03/26"], ["25/03/2026", "03/25/2026"]])
def test_a_date_that_reads_two_ways_is_an_error(reading, times):
    with pytest.raises(InputError, match=rf"line 3: a date.*events\.time_format.*\n.*'{times[0]}'"):
        days(reading, "2026-03-01", *times)


def test_a_date_that_reads_one_way(reading):
    assert days(reading, "01.03.2026", "25.03.2026") == [FIRST, date(2026, 3, 25)]
    assert days(reading, "3/1/2026 1:00 am", "3/25/2026")[0] == FIRST
    assert days(reading, "03/01/26 10", time_format="%m/%d/%y %H") == [FIRST]
    assert days(reading, "1/3/2026 16:30 +0000", time_format="%d/%m/%Y %H:%M %z") == [SECOND]


@pytest.mark.parametrize(
    "name", ["log_20260301.csv", "dt=2026-03-01/part-00000.csv", "2025-01-01/2026.03.01.csv"]
)
def test_without_a_time_the_day_is_the_setting_or_else_the_path(reading, name):
    assert reading("user_id\nu", name=name).column("day") == [FIRST]
    assert reading("user_id\nu", name=name, day=SECOND).column("day") == [SECOND]


def amounts(reading, *values, delimiter="\t", **options):
    rows = [("order_id", "product_id", "amount"), *(("1", "P", each) for each in values)]
    content = "".join(delimiter.join(row) + "\n" for row in rows)
    return reading(content, "orders", day=FIRST, **options).column("amount")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234.5", "1,234", "1,234,567", "1,23,456"], ["1234.5", "1234", "1234567", "123456"]),
        (["1.234,5", "1,234", "1.234", "0,125"], ["1234.5", "1.234", "1234", "0.125"]),
        (["1 234,50", "1\u00a0234", "-3,5 €"], ["1234.5", "1234", "-3.5"]),
        (
            ["$1,234.50", "(2.50)", "+3", "1'000.5", "1e-2"],
            ["1234.5", "-2.5", "3", "1000.5", "0.01"],
        ),
        (["1.234", ".5", "7."], ["1.234", "0.5", "7"]),
        (["0.00005", "-0.00025", "2.5499999999999998"], ["0.0001", "-0.0003", "2.55"]),
    ],
)
def test_numbers_that_read_one_way(reading, written, meant):
    assert amounts(reading, *written) == list(map(Decimal, meant))


@pytest.mark.parametrize(("value", "delimiter"), [("1,234", "\t"), ("1.234", ";")])
def test_a_number_that_reads_two_ways_is_an_error(reading, value, delimiter):
    with pytest.raises(InputError, match=rf"line 3: a number.*orders\.decimal.*\n.*'{value}'"):
        amounts(reading, "5", value, delimiter=delimiter)
    assert amounts(reading, value, delimiter=delimiter, decimal=value[1]) == [Decimal("1.234")]


@pytest.mark.parametrize("value", ["free", "12%", "1,2,3", "1e30", "NaN", "1 2"])
def test_an_unreadable_number_is_rejected(reading, value):
    assert amounts(reading, "1.5", value) == [Decimal("1.5")]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2.81772E+18,a", "spreadsheet"),
        ("1.23457E18,a", "spreadsheet"),
        ("u,(all)", "reserved"),
        (f"u,{'长' * 256}", "limit of 255"),
        ("u", "has 1 columns"),
    ],
)
def test_a_rejected_row_says_why(reading, row, reason):
    found = reading(f"user_id,channel\n1e10,{'长' * 255}\nv,all\n{row}\n", day=FIRST)
    assert found.column("user_id") == ["1e10", "v"]
    assert [(each["day"], each["line"]) for each in found.rejects] == [(FIRST, 4)]
    assert reason in found.rejects[0]["reason"]


def test_every_row_is_counted_once(reading):
    content = (
        "uid,en,pl,ua,score\n"
        "u1, Start ,1,x,9\nu2,CRASH,2,x,10\n\\N,start,1,x,1\n-,start,1,x,1\n"
        "test1,start,1,x,bad\nu3,start,(all),x,1\nu4,,9,x,n/a\nu5,7,9,x,1\n"
    )
    found = reading(
        content,
        day=FIRST,
        columns={"user_id": "uid", "event": "en", "platform": "pl"},
        start_events=["START"],
        labels={"platform": {"1": "android"}, "event": {"7": "start"}},
        null_values=["\\N", "-"],
        where="uid is null or uid not like 'test%'",
        counters={"crashes": "event = 'crash'", "high": "score > 9", "day": "platform = 'android'"},
    )
    assert found.column("platform") == ["android", "9"]
    assert {name.removeprefix("events."): value for name, value in found.counters.items()} == {
        "read": 8,
        "starts": 2,
        "other": 2,
        "anonymous": 2,
        "anonymous starts": 2,
        "filtered": 1,
        "rejected": 1,
        "crashes": 1,
        "high": 1,
        "day": 3,
    }


def test_a_platform_hidden_in_a_user_agent(reading):
    derive = {
        "platform": "case when \"User Agent\" ilike '%android%' then 'android' else 'web' end"
    }
    found = reading("user_id,user_agent\na,Linux; Android 14\nb,\n", day=FIRST, derive=derive)
    assert found.column("platform") == ["android", "web"]


def test_sql_treats_text_as_exact_numbers_where_it_calculates(reading):
    content = (
        "order_id;product_id;qty;price;discount\n"
        "1;P;3;0,10;0,15\n2;P;10;1.000,5;\n3;P;-1;2;\n4;P;1;two;\n5;P;many;2;\n"
    )
    derive = {"amount": "qty * price * (1 - coalesce(discount, 0))"}
    found = reading(content, "orders", day=FIRST, derive=derive, where="qty > 0")
    assert found.column("amount") == [Decimal("0.255"), Decimal("10005")]
    assert (found.counters["orders.filtered"], found.counters["orders.rejected"]) == (1, 2)


@pytest.mark.parametrize(
    ("where", "message"), [("chanel = 'a'", "Is it 'channel'"), ("nope(channel)", "nope")]
)
def test_wrong_sql_names_its_setting(reading, where, message):
    with pytest.raises(InputError, match=rf"events\.where.*\n.*{message}"):
        reading("user_id,channel\nu,a", day=FIRST, where=where)


def test_a_mapped_column_does_not_also_serve_under_its_own_name(reading):
    found = reading(
        "order_id,product_id,Amount\n1,P,2", "orders", day=FIRST, columns={"quantity": "amount"}
    )
    assert (found.column("quantity"), found.column("amount")) == ([2], [None])


NO_USERS = [
    "undefined",
    "None",
    "nan",
    "<NA>",
    "[object Object]",
    "00000000-0000-0000-0000-000000000000",
]


def test_ids_that_mean_none_are_anonymous(reading):
    rows = [{"user_id": user, "country": "None"} for user in [*NO_USERS, False, {}, "Nan", 0]]
    found = reading("\n".join(map(json.dumps, rows)), day=FIRST, counters={"n": "user_id is null"})
    assert (found.column("user_id"), found.column("country")) == (["Nan", "0"], ["None"] * 2)
    assert found.counters["events.anonymous"] == found.counters["events.n"] == 8
    line = reading("order_id,product_id\nnan,None", "orders", day=FIRST).rows[0]
    assert (line["order_id"], line["product_id"]) == ("nan", "None")


@pytest.mark.parametrize(
    "sql",
    [
        "coalesce(user_id, device)",
        "case when user_id is null then device else lower(user_id) end",
        "case when user_id = 'undefined' then device else user_id end",
        "if(member = 'false', device, user_id)",
    ],
)
def test_a_user_that_means_none_gives_way_to_the_device(reading, sql):
    content = "user_id,device,member\nundefined,d1,false\nu2,d2,true\n"
    assert reading(content, day=FIRST, derive={"user_id": sql}).column("user_id") == ["d1", "u2"]


@pytest.mark.parametrize(
    "ids",
    [
        pa.array(["12345", "0"]),
        pa.array(["12345.0", "0.000"]),
        pa.array([12345.0, 0.0]),
        pa.array([Decimal(12345), Decimal(0)], pa.decimal128(38, 10)),
    ],
    ids=["plain", "data frame", "float", "decimal"],
)
def test_an_id_has_one_spelling(reading, ids):
    content = parquet(dict.fromkeys(["user_id", "order_id", "product_id"], ids))
    orders = reading(content, "orders", day=FIRST)
    assert orders.column("order_id") == orders.column("product_id") == ["12345", "0"]
    assert reading(content, day=FIRST).column("user_id") == ["12345", "0"]


def test_other_spellings_stay_and_stored_ids_are_converted_alike(reading):
    written = ["007", "007.0", "10.10", "10.1", "a1.0", "5.0", "None"]
    found = reading("user_id,version\n" + "".join(f"{each},1.0\n" for each in written), day=FIRST)
    assert found.column("user_id") == [*written[:5], "5"]
    assert set(found.column("version")) == {"1.0"}
    assert canonical_ids(pl.Series(written), "user_id").to_list() == [*written[:5], "5", None]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"decimal": ","},
        {"derive": {"quantity": "coalesce(n, m)"}},
        {"derive": {"quantity": "n * 1"}},
    ],
    ids=str,
)
def test_a_typed_number_does_not_follow_the_decimal_comma_beside_it(reading, options):
    def line(quantity):
        return {
            "order_id": "1",
            "quantity": quantity,
            "n": quantity,
            "m": "1",
            "product_id": "P",
            "unit_price": "2,50",
        }

    quantities = [1.125, "1,125", 0.1 + 0.2, 1.5e-7, -2]
    found = reading(
        "\n".join(json.dumps(line(n)) for n in quantities), "orders", day=FIRST, **options
    )
    assert found.column("quantity") == list(map(Decimal, ["1.125", "1.125", "0.3", "1.5e-7", "-2"]))
    assert set(found.column("unit_price")) == {Decimal("2.5")}
    typed = parquet(pa.Table.from_pylist([line(1.125)]))
    assert reading(typed, "orders", day=FIRST, **options).column("quantity") == [Decimal("1.125")]


@pytest.mark.parametrize(
    ("time", "spelling"),
    [
        ("01/03/2026 20:00Z", "%d/%m/%Y %H:%MZ"),
        ("2026-03-01T20:00:00.5Z", "%Y-%m-%dT%H:%M:%S.%fZ"),
        ("01/03/2026 20:00 GMT", "%d/%m/%Y %H:%M GMT"),
        ("01/03/2026 20:00 UTC", "%d/%m/%Y %H:%M %Z"),
        ("01/03/2026 12:00 PST", "%d/%m/%Y %H:%M %Z"),
        ("01/03/2026 20:00 +00:00", "%d/%m/%Y %H:%M %Z"),
        ("Mon Mar 02 23:00:00 CST 2026", "%a %b %d %H:%M:%S %Z %Y"),
    ],
)
def test_a_zone_in_a_time_format(reading, time, spelling):
    assert days(reading, time, time_format=spelling) == [SECOND]


def test_a_zone_name_with_several_meanings_is_not_guessed(reading):
    assert days(reading, "2026-03-01 20:00 IST", time_format="%Y-%m-%d %H:%M %Z") == []


@pytest.mark.parametrize(
    ("time", "sql", "day"),
    [
        ("1772395200000", "epoch_ms(time)", SECOND),
        ("1772395200000", "epoch_ms(time::bigint)::date", SECOND),
        ("1772395200000000", "make_timestamp(time)", SECOND),
        ("1772395200000000000", "make_timestamp_ns(time)", SECOND),
        ("1772395200", "strftime(to_timestamp(time), '%Y-%m-%d')", SECOND),
        ("2026-03-01T20:00:00Z", "time::timestamp", SECOND),
        ("2026-03-01T20:00:00Z", "epoch_ms(time::timestamptz)", SECOND),
        ("1/3/2026 20Z", "strptime(time, '%d/%m/%Y %HZ')", SECOND),
        ("2026-03-01 20:00:00", "time::timestamp at time zone 'UTC'", SECOND),
        ("2026-03-01 20:00:00", "time::timestamptz", FIRST),
        ("2026-03-01 20:00:00", "try_cast(time as timestamp)", FIRST),
        ("1772366400000", "epoch_ms(time) + interval 8 hour", FIRST),
    ],
)
def test_a_derived_time_falls_on_the_local_day(reading, time, sql, day):
    assert days(reading, time, derive={"time": sql}) == [day]


@pytest.mark.parametrize("options", [{}, {"where": "hour(time) = 4"}])
def test_a_parquet_zone_that_is_an_offset(reading, options):
    times = pa.array([datetime(2026, 3, 1, 20, tzinfo=UTC)], pa.timestamp("ms", "+05:30"))
    found = reading(parquet({"time": times, "user_id": ["u"]}), timezone="Asia/Shanghai", **options)
    assert found.column("day") == [SECOND]


def test_an_hour_stamp_is_not_an_epoch(reading):
    assert days(reading, "2026030123", "2026030200", "2026030299") == [FIRST, SECOND]
    assert days(reading, "1772382600", "1772382601", "2026030112")[2].year == 2034
    assert reading(parquet({"time": [2026030112], "user_id": ["u"]})).column("day") == [FIRST]


@pytest.mark.parametrize(
    ("where", "kept", "dropped"),
    [
        ("a > b", "10,9", "9,10"),
        ("a > coalesce(b, 0)", "10,9", "9,10"),
        ("a between b and greatest(a, b)", "10,9", "9,10"),
        ("a > b", "2026-03-02,2026-03-01", "ann,bob"),
        ("a = b", "2.50,2.5", "007,7"),
        ("a is distinct from b", "1,", "1.0,1"),
    ],
)
def test_two_columns_compare_as_numbers_where_both_are(reading, where, kept, dropped):
    found = reading(f"user_id,a,b\nkept,{kept}\ndropped,{dropped}\n", day=FIRST, where=where)
    assert (found.column("user_id"), found.counters["events.filtered"]) == (["kept"], 1)


def lines(*rows, header="amount"):
    return f"order_id,product_id,{header}\n" + "".join(f"1,P,{row}\n" for row in rows)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ([lines("$10", "¥1000", "€9")], {}),
        ([lines("$10"), lines("9 €")], {}),
        ([lines("10,usd", "9,EUR", header="amount,Currency")], {}),
        ([lines("10,USD", header="amount,currency"), lines("€9")], {}),
        ([lines("$10,1", "€9,2", header="price,n_qty")], {"derive": {"amount": "price * n_qty"}}),
    ],
)
def test_mixed_currencies_ask(source, files, options):
    files = {f"{n}.csv": content for n, content in enumerate(files)}
    with pytest.raises(InputError, match=r"0\.csv.* several currencies.*orders\.mixed_currencies"):
        source(files, "orders", day=FIRST, **options)
    source(files, "orders", day=FIRST, mixed_currencies="add", **options)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (["$10,CAD,1", "5,cad,1"], {}),
        (["¥10,CNY,1", "5元,RMB,1"], {}),
        (["$10,USD,1", "€9,EUR,1.1"], {"where": "currency = 'USD'"}),
        (["$10,USD,1", "€9,EUR,1.1"], {"derive": {"amount": "amount * rate"}}),
        (["10,USD,1", "9,EUR,1"], {"derive": {"amount": "amount * if(currency = 'EUR', 1.1, 1)"}}),
    ],
)
def test_one_currency_or_converted_ones_do_not_ask(source, rows, options):
    content = lines(*rows, header="amount,currency,rate")
    ledger = source({"a.csv": content}, "orders", day=FIRST, **options)
    assert ledger.counters(FIRST)["orders.read"] == 2

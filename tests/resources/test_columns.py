"""Columns that a file lacks, calls otherwise, or keeps in the names of its folders."""

from datetime import date, datetime

import pytest

from resources.sources.judging import acceptance
from spark_jobs.errors import InputError
from spark_jobs.ingest.settings import Orders
from spark_jobs.ingest.spec import ReaderSpec
from tests.saving import FORMATS

DAY = date(2026, 3, 1)
EVENT = {"time": "2026-03-01", "user_id": "u"}
LINE = {"time": "2026-03-01", "order_id": "1", "product_id": "P"}


def as_csv(row):
    return f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"


def as_json(*rows):
    return FORMATS["JSON Lines"](rows)


def as_parquet(row):
    return FORMATS["Parquet"]([row])


def total(ledger, counter):
    return sum(content.counted(counter) for content in ledger.contents.values())


in_each_format = pytest.mark.parametrize("form", [as_csv, as_json, as_parquet])


@in_each_format
@pytest.mark.parametrize(
    ("kind", "row", "field"),
    [("orders", LINE, "quantity"), ("orders", LINE, "unit_price"), ("events", EVENT, "channel")],
)
def test_a_file_that_calls_a_field_otherwise_asks(source, reading, form, kind, row, field):
    files = {"a": form(row | {field: "2"}), "b": form(row | {"other": "3"})}
    question = rf"^b has no {field}, which a has.*{kind}\.renamed.*{kind}\.may_lack.*\n.*'other'"
    with pytest.raises(InputError, match=question):
        source(files, kind)
    with pytest.raises(InputError, match=question):
        source(files, kind, gone=["a"])
    source(files, kind, gone=["b"])
    source(files, kind, may_lack=[field])
    source(files, kind, renamed={"other": field})
    assert float(reading(files["b"], kind, renamed={"other": field}).rows[0][field]) == 3


def test_a_table_that_lacks_a_field_asks_and_json_has_it_null(source):
    with pytest.raises(InputError, match="b has no channel"):
        source({"a": as_csv(EVENT | {"channel": "x"}), "b": as_csv(EVENT)})
    source({"a": as_json(EVENT | {"channel": "x", "ip": 1}), "b": as_json(EVENT | {"ip": 2})})


def test_a_mapped_column_or_one_in_sql_may_be_lacked_or_renamed(source, reading):
    options = {"columns": {"quantity": "n"}, "derive": {"amount": "10 - coalesce(off, 0)"}}
    files = {"a": as_csv(LINE | {"n": 2, "off": 1}), "b": as_csv(LINE | {"k": 3, "less": 4})}
    with pytest.raises(InputError, match=r"b: there is no column 'n'.*orders\.may_lack"):
        source(files, "orders", **options)
    source(files, "orders", may_lack=["quantity", "off"], **options)
    renamed = {"k": "quantity", "less": "off"}
    [line] = reading(files["b"], "orders", renamed=renamed, **options).rows
    assert (line["quantity"], line["amount"]) == (3, 6)


def test_where_both_names_occur(reading):
    renamed = {"renamed": {"amount": "quantity"}}
    [line] = reading(as_csv(LINE | {"quantity": 2, "amount": 30}), "orders", **renamed).rows
    assert (line["quantity"], line["amount"]) == (2, 30)
    found = reading(as_json(LINE | {"quantity": 2}, LINE | {"amount": 3}), "orders", **renamed)
    assert (found.column("quantity"), found.column("amount")) == ([2, 3], [None, None])


def test_answers_outdate_no_rows_but_those_of_a_renamed_column():
    def spec(**settings):
        return ReaderSpec(Orders(source="x", **settings), "UTC", {})

    plain, columns = spec(), ["order_id", "quantity"]
    for answer in ({"may_lack": ["time"]}, {"mixed_currencies": "add"}, {"renamed": {"n": "time"}}):
        assert spec(**answer).fingerprint_for(columns) == plain.fingerprint
        assert acceptance(spec(**answer)) != acceptance(plain)
    assert spec(renamed={"qty": "quantity"}).fingerprint_for(["QTY"]) != plain.fingerprint


@in_each_format
@pytest.mark.parametrize("name", ["qty", "Units", "Lineitem quantity"])
def test_a_lone_file_with_a_column_named_like_a_quantity_asks(source, form, name):
    files = {"a": form(LINE | {name: 5})}
    with pytest.raises(InputError, match=rf"a has no quantity.*\n.*'{name}'"):
        source(files, "orders")
    source(files, "orders", may_lack=["quantity"])
    source({"a": form(LINE | {"note": 5})}, "orders")


@in_each_format
@pytest.mark.parametrize(
    ("name", "other_day", "same_day"),
    [
        ("timestamp", "2026-03-01 10:00", "2026-03-03 10:00"),
        ("when", "01/03/2026", "03/03/2026"),
        ("t", 1772359200, 1772532000),
        ("seen", datetime(2026, 3, 1), datetime(2026, 3, 3)),
    ],
)
def test_a_day_from_the_path_asks_if_a_column_has_others(source, form, name, other_day, same_day):
    def files(time):
        row = {"user_id": "u", "session": 4_000_000_000, name: time}
        return {"export_2026-03-03": form(row if form is as_parquet else row | {name: str(time)})}

    with pytest.raises(InputError, match=rf"has no time.*events\.columns\.time.*\n.*'{name}'"):
        source(files(other_day))
    mapped = {"columns": {"time": name}, "time_format": "%d/%m/%Y" if name == "when" else None}
    assert list(source(files(other_day), **mapped).by_day) == [DAY]
    assert list(source(files(other_day), may_lack=["time"]).by_day) == [date(2026, 3, 3)]
    assert list(source(files(same_day)).by_day) == [date(2026, 3, 3)]


@in_each_format
def test_a_file_without_the_time_that_others_have_asks(source, form):
    files = {"a": form(EVENT), "b_2026-03-02": form({"user_id": "u"})}
    with pytest.raises(InputError, match="b_2026-03-02 has no time, which a has"):
        source(files)
    assert len(source(files, may_lack=["time"]).by_day) == 2
    with pytest.raises(InputError, match="b: there is no column 'time'"):
        source({"a": form(EVENT), "b": form({"user_id": "u"})})


@pytest.mark.parametrize("key", ["user_id", "login"])
def test_a_json_key_that_derive_does_without_may_be_absent_so_far(source, key):
    files = {"a": as_json({"time": "2026-03-01", "device": "d"})}
    ledger = source(files, derive={"user_id": f"coalesce({key}, device)"})
    assert total(ledger, "events.starts") == 1


def test_a_json_day_with_no_logged_in_user(source):
    files = {"a": as_json({"time": "2026-03-01", "uid": "u"}), "b": as_json({"time": "2026-03-02"})}
    ledger = source(files, columns={"user_id": "uid"}, counters={"known": "uid is not null"})
    assert (total(ledger, "events.anonymous"), total(ledger, "events.known")) == (1, 1)


def test_a_json_day_with_no_purchases(source):
    files = {
        "a": as_json(LINE | {"type": "buy", "price": 2, "n": 3}),
        "b": as_json({"type": "view", "page": "/"}),
    }
    options = {"columns": {"quantity": "n"}, "derive": {"amount": "price * n"}}
    ledger = source(files, "orders", where="type = 'buy'", **options)
    assert (total(ledger, "orders.read"), total(ledger, "orders.filtered")) == (2, 1)
    with pytest.raises(InputError, match="b has no type"):
        source(
            files | {"b": as_json(LINE | {"kind": "buy", "price": 2, "n": 3})},
            "orders",
            where="type = 'buy'",
            **options,
        )


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "user_id"),
        ({"columns": {"user_id": "logn"}}, "logn"),
        ({"derive": {"user_id": "coalesce(logn, device)"}}, "logn"),
        ({"derive": {"user_id": "coalesce(a, b)"}}, "a"),
        ({"derive": {"user_id": "if(member = 'y', login, device)"}}, "member"),
        ({"columns": {"user_id": "login"}, "where": "test is null"}, "test"),
    ],
)
def test_a_json_key_that_is_in_no_file_is_a_mistake(source, options, name):
    files = {"a": as_json({"time": "2026-03-01", "login": "u", "device": "d"})}
    with pytest.raises(InputError, match=f"there is no column '{name}'"):
        source(files, **options)


@in_each_format
def test_folder_names_are_columns(reading, form):
    name = "app=my%20shop%2F1/isp=__HIVE_DEFAULT_PARTITION__/city=x/env=live/dt=2026-03-01/v=1.x"
    [row] = reading(form({"user_id": "u", "city": "own"}), name=name, where="env = 'live'").rows
    assert (row["app"], row["isp"], row["city"], row["day"]) == (
        "my shop/1",
        "(unknown)",
        "own",
        DAY,
    )


@pytest.mark.parametrize("content", [as_csv(EVENT), "user_id\nu\n"])
def test_the_same_bytes_count_once_for_each_value_of_a_folder(source, content):
    folders = ("app=shop/2026-03-01", "app=game/2026-03-01", "copy/app=shop/2026-03-01")
    ledger = source({f"{folder}/part-{n}.csv": content for n, folder in enumerate(folders)})
    assert total(ledger, "events.starts") == 2

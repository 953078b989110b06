"""The keys of a map, or of a list of pairs such as GA4's `event_params`, are columns."""

from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Wanted
from spark_jobs.ingest.formats.files import file_chunks
from spark_jobs.ingest.settings import Events
from tests.saving import FORMATS, parquet

FIELDS = {str: "string_value", int: "int_value", float: "double_value"}


@pytest.fixture(params=["JSON Lines", "Parquet"])
def saved(request):
    return FORMATS[request.param]


def event(user, **params):
    unset = dict.fromkeys([*FIELDS.values(), "float_value"])
    pairs = [{"key": k, "value": unset | {FIELDS[type(v)]: v}} for k, v in params.items()]
    return {"time": "2026-03-01", "user_id": user, "event_params": pairs}


def test_a_key_is_a_column_anywhere(reading, saved):
    rows = [event("a", page_title="Home", ms=900, plan="pro"), event("b", ms=5), event("c")]
    found = reading(
        saved([*rows, event("d", ms=12.5, pageTitle="Cart")]),
        dimensions=["plan"],
        columns={"channel": "event_params.page_title", "plan": "event_params.plan"},
        derive={"version": "event_params.ms * 2"},
        where="coalesce(event_params.ms, 10) >= 10",
    )
    assert found.column("channel") == ["Home", "(unknown)", "Cart"]
    assert found.column("plan") == ["pro", "(unknown)", "(unknown)"]
    assert Decimal(found.column("version")[2]) == 25


def test_a_typed_value_does_not_follow_the_decimal_comma(reading, saved):
    rows = [
        event("a", value=each) | {"order_id": 1, "product_id": 1} for each in (1.125, "2,50", 3)
    ]
    found = reading(saved(rows), "orders", columns={"amount": "event_params.value"})
    assert found.column("amount") == [Decimal("1.125"), Decimal("2.5"), 3]


def test_plain_values_and_pairs_in_a_list_of_lines(reading, saved):
    pairs = [{"key": "sku", "value": "mug"}, {"key": "sku", "value": "second"}]
    rows = [{"order_id": 1, "items": [{"params": pairs}, {"params": None}]}]
    settings = {"lines": "items", "columns": {"product_id": "items.params.sku"}}
    found = reading(saved(rows), "orders", day=date(2026, 3, 1), **settings)
    assert found.column("product_id") == ["mug", None]


def test_a_parquet_map(reading):
    plain = pa.array([{"ch": "ads"}, None, {}], pa.map_(pa.string(), pa.string()))
    nested = pa.array([{7: {"v": 2}}, {}, {}], pa.map_(pa.int32(), pa.struct({"v": pa.int8()})))
    content = parquet({"user_id": list("abc"), "props": plain, "apps": nested})
    columns = {"channel": "props.ch", "version": "apps.7.v"}
    found = reading(content, day=date(2026, 3, 1), columns=columns)
    assert found.column("channel") == ["ads", "(unknown)", "(unknown)"]
    assert found.column("version") == ["2", "(unknown)", "(unknown)"]


def test_keys_are_named_but_not_loaded_unless_wanted(tmp_path, saved):
    (path := tmp_path / "file").write_bytes(saved([event("a", ms=1), event("b", plan="pro")]))
    [chunk] = file_chunks(str(path), Events(source="x"), Wanted(frozenset({"userid"})))
    assert {"event_params.ms", "event_params.plan"} <= set(chunk.names)
    assert (chunk.columns.column_names, chunk.lists) == (["user_id"], [])


@pytest.mark.parametrize(
    "settings",
    [{"columns": {"channel": "event_params.source"}}, {"where": "event_params.source is null"}],
)
def test_a_key_that_a_file_lacks_is_null(source, saved, settings, caplog):
    lacking = {"b": saved([event("b", other=1)])}
    ledger = source({"a": saved([event("a", source="ads")]), **lacking}, **settings)
    assert ledger.contents[ledger.entries["b"].content].counted("events.starts") == 1
    assert not caplog.text
    source(lacking, **settings)
    assert "'event_params.source', which no row has had so far" in caplog.text


def test_a_slip_in_a_key_is_a_mistake(source, saved):
    with pytest.raises(InputError, match=r"Is it 'event_params\.page_title'"):
        source(
            {"a": saved([event("a", page_title="x")])}, columns={"app": "event_params.page_titel"}
        )


def test_an_object_that_may_be_null_has_no_rare_keys(source):
    rows = [event("a") | {"geo": each} for each in (None, {"city": "Oslo"})]
    with pytest.raises(InputError, match=r"no column 'geo\.land'"):
        source({"a": FORMATS["JSON Lines"](rows)}, columns={"country": "geo.land"})

"""Alerts carry an error's first line, so nothing from a row or a header may be on it."""

import gzip
import json

import pytest

from spark_jobs.errors import InputError
from tests.saving import parquet, workbook

MAIL = "ann@example.com"
ROW = "time,user_id,note\n2026-03-01,u,"
LINES = "time,order_id,product_id,{}\n2026-03-01,1,P,{}\n"
ORDERS = {"kind": "orders"}

CASES = {
    "no header": ([f"2026-03-01,{MAIL}\n"], {}, MAIL),
    "no time": ([f"user_id,{MAIL}\nu,1\n"], {}, MAIL),
    "no time in JSON": ([json.dumps({"user_id": "u", MAIL: 1})], {}, MAIL),
    "no user in JSON": ([json.dumps({"time": "2026-03-01", MAIL: 1})], {}, MAIL),
    "a name twice": (["time,USER ID,UserId\n2026-03-01,a,b\n"], {}, "USER ID"),
    "mapped in no file": (
        [f"time,user_id,{MAIL}\n2026-03-01,u,\n"],
        {"columns": {"app": "x"}},
        MAIL,
    ),
    "not in SQL": ([f"time,user_id,{MAIL}\n2026-03-01,u,\n"], {"where": "x = 'a'"}, MAIL),
    "SQL fails": ([ROW + MAIL], {"where": "note::boolean"}, MAIL),
    "rejects": ([f"time,user_id\n{MAIL},u\n"], {}, MAIL),
    "swallowed rows": ([f'{ROW}"{MAIL}\n2026-03-01,u,x"\n'], {}, MAIL),
    "a date": (["time,user_id\n03/04/1987,u\n"], {}, "1987"),
    "a number": ([LINES.format("amount", '"7,654"')], ORDERS, "654"),
    "bytes": ([ROW.encode() + b"\xfe\n"], {}, "fe"),
    "gzip": ([gzip.compress(ROW.encode()) + b"Zq"], {}, "Zq"),
    "a JSON array": ([f'[{{"user_id": "u"}}, {MAIL}'], {}, MAIL),
    "sheets": ([workbook(**{MAIL: [["time"]], "b": [["time"]]})], {}, MAIL),
    "a type": ([parquet({"time": ["2026-03-01"], "user_id": [[{MAIL: 1}]]})], {}, MAIL),
    "no start": (["time,user_id,event\n2026-03-01,u," + MAIL], {"start_events": ["s"]}, MAIL),
    "lacks": ([LINES.format("amount", 1), LINES.format(MAIL, 1)], ORDERS, MAIL),
    "like a quantity": ([LINES.format(f"qty {MAIL}", 1)], ORDERS, MAIL),
    "other times": ([f"user_id,{MAIL}\nu,2026-01-01\n"], {"name": "2026-03-01"}, MAIL),
    "currencies": ([LINES.format("amount,currency", f"1,{c}") for c in ("XA", "XB")], ORDERS, "XB"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_was_found_comes_after_the_first_line(source, case):
    contents, options, found = CASES[case]
    options = dict(options)
    name = options.pop("name", "file")
    with pytest.raises(InputError) as caught:
        source({f"{name}_{n}.csv": each for n, each in enumerate(contents)}, **options)
    first, _, rest = str(caught.value).partition("\n")
    assert found not in first
    assert found in rest

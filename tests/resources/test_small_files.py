"""Small files that are read together give what each would give alone."""

import gzip
import json
from random import Random

import pytest
from msgspec import structs

from resources.lake.files import FORMAT_FILE
from resources.privacy.screen import FragmentStore, Screen
from resources.sources.one_file import read_file
from resources.sources.small_files import read_bundle
from spark_jobs.errors import InputError
from spark_jobs.ingest.settings import Events
from spark_jobs.ingest.spec import ReaderSpec
from tests.reading import items_of
from tests.resources.conftest import write
from tests.saving import FORMATS
from tests.traces import KEY

CSV = FORMATS["CSV"]


@pytest.fixture
def both_ways(tmp_path):
    """Checks that the two agree, and returns the names of the files that were read together."""
    (tmp_path / FORMAT_FILE).touch()

    def read(contents, key=None, counters=None, conditions=None, **settings):
        files = FragmentStore(str(tmp_path), 10**6, Screen(key))
        source = Events(source="in", **{"max_rejected": 1} | settings)
        spec = ReaderSpec(source, "UTC", counters or {}, conditions or {})
        paths = {name: write(tmp_path / "in" / name, each) for name, each in contents.items()}
        items = [item for name, path in paths.items() for item in items_of(path, name)]
        together = read_bundle(items, spec, (), files)
        for item in items:
            alone = read_file(item, spec, (), files)
            assert stored(together[item.name], files) == stored(alone, files), item.name
        return {n for n, each in together.items() if any(p.piece for p in each.content.files())}

    return read


def stored(reading, files):
    def rows(parts):
        return parts and sorted(map(str, files.read(parts).to_dicts()))

    content = reading.content
    days = {
        day: (
            each.counters,
            [(rows([part]), part.rows) for part in (*each.parts, *each.marks)],
            {condition: rows(parts) for condition, parts in each.matches.items()},
        )
        for day, each in content.days.items()
    }
    rest = structs.replace(content, days={}, rejects=[], event_names=[])
    return reading.id, days, rows(content.rejects), rest


def events(random, **more):
    return [
        {
            "time": f"2026-03-0{random.randint(1, 3)} 1{random.randrange(3)}:00:00",
            "user_id": random.choice(["", "null", "7.0", *"7abc"]),
            "event": random.choice(["start", "Start", "view", "pay"]),
            "city": random.choice(["", "x", "y", "test"]),
            "plan": random.choice("pq"),
            **more,
        }
        for _ in range(random.randint(8, 30))
    ]


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("seed", range(3))
def test_any_files_give_the_same_rows_marks_and_counters(both_ways, seed, key):
    random, contents = Random(seed), {}
    for kind in ("CSV", "JSON Lines", "Parquet"):
        for n in range(3):
            content = FORMATS[kind](events(random, **{f"unused {n}": "1"}))
            contents[f"app={n % 2}/{kind}-{n}"] = gzip.compress(content) if n == 2 else content
    together = both_ways(
        contents,
        key,
        counters={"in_x": "city = 'x'"},
        conditions={"cohorts.c.start": "event = 'pay'"},
        start_events=["start"],
        dimensions=["plan"],
        where="city is distinct from 'test'",
    )
    assert together == contents.keys()


def test_a_file_with_a_reject_or_with_other_columns_is_read_alone(both_ways):
    random = Random(0)
    contents = {
        "a": CSV(events(random)),
        "bad time": CSV(events(random) + events(random, time="never")),
        "total": CSV(events(random) + events(random, time="Total")[:1]),
        "short row": CSV(events(random)) + b"2026-03-01,u\n",
        "other columns": CSV(events(random, isp="i")),
        "empty": b"",
        "b": CSV(events(random)),
    }
    assert both_ways(contents) == {"a", "b"}


def test_files_keep_the_days_of_their_own_names(both_ways):
    assert not both_ways({"2026-03-01.csv": "user_id\na\n", "2026-03-02.csv": "user_id\nb\n"})
    assert not both_ways({f"2026-03-0{n}.json": json.dumps({"user_id": n}) for n in (1, 2)})


def test_ten_digits_are_hours_or_epochs_by_their_own_file(both_ways):
    epochs = "time,user_id\n1772359200,a\n1772359201,b\n"
    assert not both_ways({"hours": "time,user_id\n2026030110,a\n", "epochs": epochs})


@pytest.mark.parametrize(
    ("plain", "ambiguous"),
    [("25/03/2026|1", "04/03/2026|1"), ("2026-03-01|1,5", "2026-03-01|1,234")],
)
def test_one_file_does_not_tell_how_to_read_another(tmp_path, plain, ambiguous):
    (tmp_path / FORMAT_FILE).touch()
    items = []
    for name, row in (("plain", plain), ("ambiguous", ambiguous)):
        items += items_of(write(tmp_path / name, f"user_id|time|price\nu|{row}\n"), name)
    spec = ReaderSpec(Events(source="in", where="price > 0"), "UTC", {})
    with pytest.raises(InputError, match=r"^ambiguous, line 2: .* two ways"):
        read_bundle(items, spec, (), FragmentStore(str(tmp_path), 10**6, Screen()))


def test_the_limit_on_values_is_for_each_file(both_ways):
    contents = {city: f"time,user_id,city\n2026-03-01,u,{city}\n" for city in "xy"}
    assert not both_ways(contents, max_values={"city": 1})

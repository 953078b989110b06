"""What masking adds to a backfill, and what erasing costs."""

import polars as pl

from benchmarks.measure import ebbline, from_cold, show
from benchmarks.workload import sixty_days

MASK = {"EBBLINE_PRIVACY__MASK": "true", "EBBLINE_PRIVACY__KEY": "only for the benchmark"}


def privacy(scratch):
    folder = sixty_days()
    ids = pl.read_parquet(min((folder / "events").iterdir()), columns=["user_id"])["user_id"]
    listed = scratch / "ids.txt"
    listed.write_text("\n".join(ids.drop_nulls().unique().sort().sample(1000, seed=0)))
    show("All of 60 days from cold, masked", from_cold(folder, **MASK))
    show("The same, not masked", from_cold(folder))
    show("Erasing 1,000 ids from those", ebbline(folder, "erase", "--file", listed))

"""The sums by which a peer's result is held equal to ebbline's."""

import duckdb

CHURN = "count(*), sum(cohort_users), sum(retained_users), sum(retained_in_cell_users)"
ORDERS = "count(*), sum(amount)"


def totals(path, sums):
    """Of a Parquet file, or of all those under a folder."""
    files = [str(each) for each in [path, *path.rglob("*.parquet")] if each.is_file()]
    [row] = duckdb.read_parquet(files).aggregate(sums).fetchall()
    return " ".join(f"{each:.2f}" for each in row)

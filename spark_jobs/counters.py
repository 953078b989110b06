"""`counters` and `rejects`: what became of the rows that were read."""

from spark_jobs.columns import COUNT, TEXT, Column, Table, day_column

COUNTERS = Table(
    "counters",
    "What became of each day's rows.",
    (
        day_column("The rows' day; empty for rows with no readable day."),
        Column("name", TEXT, "Such as `events.read` or `orders.unmatched`."),
        Column("value", COUNT, "A number of rows."),
    ),
    key=("day", "name"),
)

REJECTS = Table(
    "rejects",
    "Rows that could not be read, and why.",
    (
        Column("source", TEXT, "`events`, `orders` or `products`."),
        Column("file", TEXT, "The file or HBase table."),
        Column("line", COUNT, "The line in a text file, the row in a Parquet file."),
        Column("reason", TEXT, "What is wrong with the row."),
        Column("text", TEXT, "The row itself; empty if ids are masked, or it has an erased one."),
    ),
    key=("source", "file", "line", "text"),
)

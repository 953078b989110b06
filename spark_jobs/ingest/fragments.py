"""What the lake keeps of each source."""

from spark_jobs.columns import CUSTOMER_ID, Table, id_hash_column
from spark_jobs.daily_activity import DAILY_ACTIVITY
from spark_jobs.order_headers import ORDER_HEADERS
from spark_jobs.order_lines import LINE
from spark_jobs.products import PRODUCTS

FRAGMENTS = {
    "events": Table(
        "events",
        "The start events of every file or HBase table, read once and kept by day.",
        DAILY_ACTIVITY.columns[:-1],
        key=(),
    ),
    "orders": Table(
        "orders",
        "The lines of every order file, read once and kept by day.",
        (*LINE[:-1], CUSTOMER_ID, id_hash_column("order_id")),
        key=(),
    ),
    "order_headers": ORDER_HEADERS,
    "products": PRODUCTS,
}

"""A table of the demo's own. Change it, and the next run builds it again."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import ebbline


@ebbline.table(publish=True)
def basket_sizes(order_lines: DataFrame) -> DataFrame:
    """How many of each day's orders had one line, two lines, and so on."""
    baskets = order_lines.groupBy("day", "order_id").agg(F.count("*").alias("size"))
    return baskets.groupBy("day", "size").agg(F.count("*").alias("orders"))

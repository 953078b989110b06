"""What a project can add to a source at any time: dimensions, customers, counters, conditions.

A content notes which of them it was read with, so that rows whose file is gone can do without.
The names are stored.
"""

from spark_jobs.fingerprint import fingerprint

Additions = dict[str, str]
"""Each by its name below, with a fingerprint of how it is defined."""


CUSTOMERS = "field customer_id"


def of_dimension(name: str) -> str:
    return f"dimension {name}"


def of_counter(name: str) -> str:
    return f"counter {name}"


def of_condition(sql: str) -> str:
    """By its text, so that cohorts share it, and can be renamed."""
    return f"condition {fingerprint(sql.strip())}"


def is_dimension(addition: str) -> bool:
    return addition.startswith("dimension ")


def is_counter(addition: str) -> bool:
    return addition.startswith("counter ")


def is_condition(addition: str) -> bool:
    return addition.startswith("condition ")

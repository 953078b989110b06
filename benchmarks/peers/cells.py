"""What both churn peers know of ebbline's `churn` table."""

from spark_jobs.kernels.breakdowns import ALL, DIMENSIONS

WINDOWS = (7, 14, 30)
COUNTS = ("cohort_users", "retained_users", "retained_in_cell_users")


def labels(breakdown, kept):
    values = (f"{name if name in kept else repr(ALL)} as {name}" for name in DIMENSIONS)
    return ", ".join([f"'{breakdown}' as breakdown", *values])

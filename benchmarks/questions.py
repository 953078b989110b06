"""What own dimensions and cohorts cost."""

from contextlib import contextmanager

from benchmarks.measure import ebbline, from_cold, show
from benchmarks.workload import DATA, USERS, event_files, with_plans, write_project

DIMENSIONS = 'dimensions = ["plan", "arm"]\n'
COHORTS = """
[cohorts.buyers]
start = "event = 'sign_up'"
return = "event = 'purchase'"
by = ["channel"]
[cohorts.daily]
period = "day"
periods = 30
[cohorts.monthly]
period = "month"
first_time = false
by = ["platform", "version"]
"""


@contextmanager
def _set(folder, more):
    file = folder / "ebbline.toml"
    file.write_text((plain := file.read_text()) + more)
    try:
        yield
    finally:
        file.write_text(plain)


def questions(scratch):
    folder = write_project(DATA / "plans", with_plans(event_files(range(60), USERS, seed=6)))
    with _set(folder, DIMENSIONS):
        show("Churn, 60 days, with two own dimensions", from_cold(folder, "--only", "churn"))
    show("Churn, 60 days, without", from_cold(folder, "--only", "churn"))
    show("`export users`", ebbline(folder, "export", "users", "--output", scratch / "users.csv"))
    ebbline(folder, "run")
    with _set(folder, COHORTS):
        show("Adding three cohorts, which reads the files again", ebbline(folder, "run"))


def tenfold_questions(scratch):
    files = event_files([0, 7, 14, 16, 23, 28, 29, 30], 10 * USERS, seed=7)
    folder = write_project(DATA / "tenfold-plans", with_plans(files))
    with _set(folder, DIMENSIONS + COHORTS):
        show("Eight days of ten times the users, with dimensions and cohorts", from_cold(folder))
        show(
            "`export users` of those", ebbline(folder, "export", "users", "--output", scratch / "u")
        )

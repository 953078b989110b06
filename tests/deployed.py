"""A small project that every deployment must build alike, run as a command of its own."""

import os
import subprocess
from random import Random

from spark_jobs.storage.locations import file_system
from tests.generated import PRODUCTS, random_events, random_lines
from tests.sandbox import EBBLINE, Sandbox, event
from tests.traces import KEY, files_with, masked, places_with

FILES = ("events/a.csv", "events/b.csv", "orders/a.csv", "products/a.csv")


def filled(project):
    random = Random(9)
    contents = [
        *(random_events(random, range(9)) for _ in "ab"),
        random_lines(random, range(5)),
        PRODUCTS,
    ]
    for name, rows in zip(FILES, contents, strict=True):
        project.write_rows(name, rows)
    sources = {name: {"source": name} for name in ("events", "orders", "products")}
    return project.configure(churn={"windows": [1, 7]}, spark={"rows_per_task": 150}, **sources)


def local_tables(folder):
    """What local mode builds from the same files."""
    project = filled(Sandbox(folder))
    project.run()
    return project.tables()


def erases_and_masks(project, data_dir, monkeypatch):
    """With the lake there, and the source gone."""
    gone, kept = "gone-4f9a1c", "kept-0c3d7e"
    file = project.write_rows("events/a.csv", [event(0, gone), event(0, kept)])
    project.configure(events={"source": "events"}, data_dir=data_dir)
    finish(ebbline(project, "run", "--only", "churn"))
    file.unlink()
    assert places_with(project, gone) == {"sources", "daily_activity"}
    assert "Erased 1 of 1" in finish(ebbline(project, "erase", gone))
    assert files_with(project, gone) == set() != files_with(project, kept)
    monkeypatch.setenv("EBBLINE_PRIVACY__KEY", KEY)
    finish(ebbline(project.configure(privacy={"mask": True}), "run", "--only", "churn"))
    assert files_with(project, kept, KEY) == set()
    assert project.export("daily_activity", user_id=masked(kept))


def ebbline(project, *arguments, **variables):
    return subprocess.Popen(
        [EBBLINE, *arguments],
        cwd=project.folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    out, err = process.communicate(timeout=600)
    assert process.returncode == status and "Traceback" not in err, err
    return err if status else out


def upload(project, url):
    """Move the project's sources there."""
    fs, folder = file_system(url)
    for name in FILES:
        fs.pipe_file(f"{folder}/{name}", (project.folder / name).read_bytes())
        (project.folder / name).unlink()
        source = name.partition("/")[0]
        project.configure(**{source: {"source": f"{url}/{source}/*.csv"}})

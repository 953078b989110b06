"""A project in a temporary folder, driven through the command line as a user would."""

import csv
import io
import sqlite3
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import tomlkit

from ebbline.cli.main import main
from platform_assets.assets import built_in
from platform_assets.project import Project
from resources.privacy.policy import screen_of
from resources.settings.load import load_settings
from resources.sources.intake import ReadOptions
from resources.spark.session import Spark

START = date(2026, 3, 1)
CHURN_ONLY = ("--only", "churn")
EBBLINE = str(Path(sys.executable).with_name("ebbline"))
TABLES = {name: each.columns for name, each in built_in().items()}
IN_EVERY_PROJECT = [name for name in TABLES if name != "cohorts"]


def day(number):
    return START + timedelta(number)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Sandbox:
    """Commands run in the test's own process, so they share one Spark."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "ebbline.toml"
        self.written = {"start": START}
        folder.mkdir(parents=True)

    def configure(self, **settings):
        """Sections are merged into what is there, and None removes a key."""
        for name, value in settings.items():
            if isinstance(value, dict):
                value = {
                    k: v for k, v in (self.written.get(name, {}) | value).items() if v is not None
                }
            self.written[name] = value
        self.written = {name: value for name, value in self.written.items() if value is not None}
        self.write(self.file.name, tomlkit.dumps(self.written))
        return self

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_rows(self, name, rows):
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
        return self.write(name, text.getvalue())

    def command(self, *arguments):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = main([*map(str, arguments), "--config", str(self.file)])
        return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())

    def succeed(self, *arguments):
        outcome = self.command(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def run(self, *options):
        return self.succeed("run", *options)

    def fail(self, *arguments, status=1):
        outcome = self.command(*arguments)
        assert outcome.status == status, outcome.out + outcome.err
        assert "Traceback" not in outcome.err
        return outcome.err

    def export(self, table, *options, **equal):
        rows = csv.DictReader(io.StringIO(self.succeed("export", table, *options), newline=""))
        return [row for row in rows if all(row[k] == str(v) for k, v in equal.items())]

    def tables(self, names=IN_EVERY_PROJECT):
        return {name: self.succeed("export", name) for name in names}

    def counters(self, on):
        return {row["name"]: int(row["value"]) for row in self.export("counters", day=on)}

    def sqlite(self, sql):
        with closing(sqlite3.connect(self.folder / ".ebbline" / "warehouse.db")) as connection:
            rows = connection.execute(sql).fetchall()
            connection.commit()
        return rows

    def opened(self):
        return Project(load_settings(self.file))

    def take_in(self, source, **options):
        """Only read, with no Dagster and no build. Returns the saved ledger."""
        opened = self.opened()
        with opened.lake.writing(on_wait=print):
            ledger, _ = opened.intake(source).take_in(
                screen_of(opened.settings, opened.lake),
                Spark(opened.settings),
                ReadOptions(**options),
            )
            opened.lake.save_ledger(source, ledger)
            opened.lake.sweep_fragments(source)
        return ledger

    def stored_files(self, table):
        """A day's file changes exactly when the day is rebuilt."""
        days = self.opened().lake.days(table)
        return {each: stored.summary_file.path for each, stored in days.items()}

    def rebuilt_since(self, table, before):
        return {d for d, file in self.stored_files(table).items() if before.get(d) != file}


def event(on, user, /, **fields):
    return {"time": str(day(on)), "user_id": user, **fields}


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]

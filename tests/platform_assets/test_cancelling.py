"""A run that is told to stop does so, and nothing starts it again."""

import signal
import subprocess

import dagster as dg
import psutil
import pytest

from platform_assets.automation import sensor
from tests.daemon import Daemon
from tests.sandbox import EBBLINE, day, event
from tests.services.base import is_alive, wait_until


@pytest.mark.parametrize(
    ("sent", "during"),
    [
        pytest.param(signal.SIGINT, "Building churn", marks=pytest.mark.slow),
        (signal.SIGTERM, "Reading"),
    ],
)
def test_a_signal_cancels_the_run_and_it_stays_stopped(project, monkeypatch, sent, during):
    monkeypatch.setattr(sensor, "SECONDS_TO_SETTLE", 0)
    project.write_rows("events/a.csv", [event(n, "u1") for n in range(60)])
    project.configure(events={"source": "events"})
    run = subprocess.Popen([EBBLINE, "run"], cwd=project.folder, stderr=subprocess.PIPE, text=True)
    next(line for line in run.stderr if during in line)
    family = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(sent)
    said = run.communicate(timeout=60)[1]

    assert run.returncode == 130 and "Traceback" not in said and "Trying again" not in said, said
    wait_until(lambda: not any(map(is_alive, family)), 10, "Spark to end")
    assert project.export("churn") == []
    daemon = Daemon(project)
    assert daemon.instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.CANCELED
    launched, reason = daemon.settle()
    assert launched == [] and "was cancelled" in reason

    project.configure(end=day(2))
    assert Daemon(project).settle()[1] == "Every day is up to date."

"""Fetching a server's programs, and running one of its processes."""

import os
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil
from filelock import FileLock

LOCAL = Path(__file__).resolve().parents[2] / ".local"
HOST = "127.0.0.1"
# Below those that the system hands to any client, and to a server that asks for port 0.
_PORTS = range(20_000, 30_000)


class NotInstalled(Exception):
    """A tool is missing. Tests skip and say what to install, except under CI."""


class NotServed(Exception):
    """The package registry does not have the server, so nothing on this machine can help."""


def free_port():
    """One that stays free until its caller uses it, however late that is.

    The processes of a checkout take turns through `_PORTS`, so no two are given the same.
    """
    last = LOCAL / "last-port"
    with FileLock(f"{last}.lock"):
        given = int(last.read_text()) if last.exists() else random.choice(_PORTS)
        for port in chain(range(given + 1, _PORTS.stop), _PORTS):
            with suppress(OSError), socket.socket() as probe:
                probe.bind((HOST, port))
                last.write_text(str(port))
                return port
    raise OSError(f"No port in {_PORTS} is free")


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(0.2)
    return result


def is_alive(process):
    """Of a `psutil.Process`, which may end between any two questions."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def conda_program(package, program, folder_name=None):
    folder = LOCAL / (folder_name or package.partition("=")[0])
    with FileLock(f"{folder}.lock"):
        if not (folder / "bin" / program).exists():
            if not shutil.which("micromamba"):
                raise NotInstalled(f"Install micromamba, which then fetches {package}")
            channel = ["--override-channels", "-c", "conda-forge"]
            command = ["micromamba", "create", "-qy", "-p", folder, *channel, package]
            subprocess.run(command, check=True)
    return folder / "bin" / program


def maven_jars(name, profile=None):
    """The folder of jars that `NAME.pom.xml` lists."""
    folder = LOCAL / f"{profile or name}-jars"
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            if not shutil.which("mvn"):
                raise NotInstalled(f"Install Maven, which then fetches {name}")
            pom = Path(__file__).with_name(f"{name}.pom.xml")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
            goal += ["-P", profile] if profile else []
            done = subprocess.run(
                ["mvn", "-q", "-B", "-f", pom, *goal], capture_output=True, text=True
            )
            _, missing, artifact = done.stdout.partition("Could not find artifact ")
            if not missing and "was not found in" in done.stdout:  # Maven remembers a refusal.
                missing, artifact = True, done.stdout.partition(" was not found")[0].split()[-1]
            if missing:
                raise NotServed(f"Maven could not find artifact {artifact.split()[0]}")
            assert done.returncode == 0, done.stdout
            (folder / "complete").touch()
    return folder


class Process:
    """Can be stopped and started again. Its output goes to a log file."""

    def __init__(self, command, log, is_ready, **variables):
        self.command, self.log, self.is_ready = list(map(str, command)), log, is_ready
        self.environment, self.process = os.environ | variables, None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env=self.environment,
                start_new_session=True,
            )

        def is_up():
            assert self.process.poll() is None, self.log.read_text(errors="replace")[-3000:]
            return self.is_ready()

        try:
            wait_until(is_up, 180, f"the server that logs to {self.log}")
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

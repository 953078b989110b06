"""Logging and exit status. Imports a subcommand only to run it, so that `--help` is instant."""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from datetime import date
from importlib import import_module

from ebbline.cli.options import command_line
from spark_jobs.errors import EbblineError, SettingsError


def entry_point() -> int:
    # The libraries create about a million objects that live to the end. Looking through them for
    # garbage, as they load and again at exit, would add over a second to every run.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for each in (signal.SIGINT, signal.SIGTERM):  # A background job would ignore the first.
        signal.signal(each, signal.default_int_handler)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    parser = command_line()
    arguments = parser.parse_args(argv, argparse.Namespace(config=None))
    if getattr(arguments, "first", date.min) > getattr(arguments, "last", date.max):
        parser.error("--from is after --to")
    log, handler = logging.getLogger("ebbline"), logging.StreamHandler()
    handler.setFormatter(_Progress())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        command = import_module(f"ebbline.cli.{arguments.command.replace('-', '_')}")
        status: int = command.main(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (EbblineError, OSError) as error:
        log.error(error)
        return 2 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        log.info("Cancelled. The next run picks up where this one left off.")
        return 130
    finally:
        log.removeHandler(handler)


class _Progress(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return level + record.getMessage()

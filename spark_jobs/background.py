"""A call that can be waited for with a time limit, and that hardly holds up the process's end."""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_NAME = "ebbline-background"
_MOST_SECONDS_AT_EXIT = 2

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Not an executor's thread, which Python would wait for without limit at exit."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_NAME, daemon=True).start()
    return future


@atexit.register
def _let_calls_end() -> None:
    """A thread that returns from native code while Python shuts down aborts the process."""
    deadline = time.monotonic() + _MOST_SECONDS_AT_EXIT
    for thread in threading.enumerate():
        if thread.name == _NAME:
            thread.join(max(0, deadline - time.monotonic()))

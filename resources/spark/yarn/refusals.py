"""Why an application did not start, from Spark's exception and its log."""

import re
from contextlib import suppress
from pathlib import Path

from resources.spark.failures import known_failure, lacking_on_executors
from resources.spark.yarn.checks import SMALLER_EXECUTORS
from spark_jobs.errors import EbblineError, InputError, TransientError

_CURES = {
    "Required AM memory": "Lower spark.yarn.am.memory in [spark.config].",
    "above the max threshold|Invalid resource request": SMALLER_EXECUTORS,
    "Permission denied: user=": (
        "Ask for a home folder on HDFS, or set spark.yarn.stagingDir in [spark.config]."
    ),
    "(unknown|non-leaf) queue|not have permission to submit|submit applications to queue|STOPPED": (
        "Set spark.yarn.queue in [spark.config] to a queue that you may use."
    ),
    "UnsupportedClassVersionError|bin/java: No such file|Unrecognized option: --add": (
        "The workers' Java is missing or too old. Name another in "
        "spark.yarn.appMasterEnv.JAVA_HOME and spark.executorEnv.JAVA_HOME, in [spark.config]."
    ),
    "GLIBC_[\\d.]+' not found|Exec format error": (
        "This machine's Python does not run on the workers. Run ebbline on a machine with their "
        "processor and Linux release, or name a Python of theirs in PYSPARK_PYTHON."
    ),
    "beyond .{0,20}memory limit|exceeding .{0,20}memory limits": (
        "Raise spark.executor.memoryOverhead in [spark.config]."
    ),
    "Container from a bad node|Container marked as failed": "Its executors keep failing.",
}


def explained(error: Exception, log_file: Path) -> EbblineError:
    text = type(error).__name__
    with suppress(Exception):  # Printing a Java exception asks the JVM, which may be gone.
        text = str(error)
    failure = known_failure(text) or lacking_on_executors(text) or _with_cure(text, log_file)
    failure.add_note(text[:20_000])
    return failure


def _with_cure(text: str, log_file: Path) -> EbblineError:
    headline = f"Spark did not start on YARN; its log is {log_file}."
    lines = [*text.splitlines(), *log_file.read_text(errors="replace").splitlines()]
    for sign, cure in _CURES.items():
        if line := next((each for each in lines if re.search(sign, each)), None):
            return InputError(f"{headline} {cure}\n  {_plain(line)}")
    return TransientError(f"{headline}\n  {_plain(' '.join(text.splitlines()[:3]))}")


def _plain(line: str) -> str:
    return re.sub(r"^(An error occurred while calling \S+)?\W*([\w.$]+: )*", "", line)[:500]

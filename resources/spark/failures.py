"""What an exception from Spark means."""

import re
from pickle import PicklingError
from urllib.parse import unquote

from resources.spark.private_spark import causes
from spark_jobs.errors import EbblineError, InputError
from spark_jobs.expressions import refusal_in
from spark_jobs.tasks import task_failure

_LACKING = re.compile(r"""No module named '([\w.]+)'|Cannot run program "([^"]+)\"""")
# Spark 4 has the first wording for every fault of a file. Spark 3.5 also has the others.
_UNREADABLE = re.compile(
    r"(?:while reading file |FAILED_READ_FILE.*? |Exception: (?:File )?)"
    r"file:(?://)?(/.*?/lake/\S+\.parquet)"
)
_NAMELESS_DAMAGE = re.compile(r"driver\): \S+ can not read class org.apache.parquet.format")
_ARROW_LACKS_MEMORY = "sun.misc.Unsafe or java.nio.DirectByteBuffer.<init>(long, int) not available"


def known_failure(text: str) -> EbblineError | None:
    """What ebbline's own tasks and expressions reported."""
    if (unreadable := _UNREADABLE.search(text)) or _NAMELESS_DAMAGE.search(text):
        file = unquote(unreadable[1]) if unreadable else "A Parquet file"
        return InputError(
            f"{file} is missing or damaged. Restore it from a backup, "
            "or rebuild with `ebbline run --force`."
        )
    if _ARROW_LACKS_MEMORY in text:
        return InputError(
            "Spark 3.5 cannot run on Java 21 or later. Set JAVA_HOME to Java 17, or use PySpark 4."
        )
    return task_failure(text) or refusal_in(text)


def lacking_on_executors(text: str) -> EbblineError | None:
    if not (lacking := _LACKING.search(text)):
        return None
    return InputError(
        f"The Spark executors lack {lacking[1] or lacking[2]}. Install ebbline's "
        "dependencies on every worker, and name that Python in PYSPARK_PYTHON."
    )


def hidden_interrupt(error: BaseException) -> KeyboardInterrupt | None:
    """On Ctrl-C, Py4J closes its connections, and PySpark's own clean-up may then fail on one."""
    earlier = error.__context__
    while earlier is not None and not isinstance(earlier, KeyboardInterrupt):
        earlier = earlier.__context__
    return earlier


def callers_fault(error: Exception) -> Exception | None:
    """The fault of the query, its data or the caller's code. None if Spark itself failed."""
    from pyspark import errors

    of_the_query = (
        *(errors.AnalysisException, errors.PythonException, errors.SparkRuntimeException),
        *(errors.ArithmeticException, errors.NumberFormatException, errors.DateTimeException),
        *(errors.ArrayIndexOutOfBoundsException, errors.UnsupportedOperationException),
        *(TypeError, ValueError, AttributeError, ImportError, PicklingError),
    )
    is_from_spark = type(error).__module__.startswith(("py4j", "pyspark", "grpc"))
    if not is_from_spark or isinstance(error, of_the_query):
        return error
    return next((cause for cause in causes(error) if isinstance(cause, of_the_query)), None)

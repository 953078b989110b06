"""Expected failures. Each message names the cause and the cure, and is shown without a trace."""


class EbblineError(Exception):
    """A failure that the user can understand from its message alone.

    Alerts leave the machine, and carry only a message's first line. So whatever comes from a row,
    a header included, goes on the lines after it.
    """


class SettingsError(EbblineError):
    """The settings or the command line are wrong."""


class InputError(EbblineError):
    """The data or the environment is wrong in a way that trying again cannot cure."""


class TransientError(EbblineError):
    """A fault that may be gone on the next try: a connection, a deadlock, a dead JVM."""


def needs_extra(extra: str) -> str:
    """The end of a sentence, and its cure."""
    return f'needs the extra `{extra}`. In ebbline\'s own folder, run: pip install ".[{extra}]"'

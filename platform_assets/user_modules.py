"""Load the files that `modules` names, afresh whenever one has changed."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from platform_assets.declaring import Declaration
from resources.settings.model import Settings
from spark_jobs.errors import SettingsError
from spark_jobs.fingerprint import fingerprint


@dataclass(frozen=True)
class UserModule:
    module: ModuleType
    sources: dict[Path, bytes]
    """Its own, and those of the files beside it that it imports."""

    @property
    def version(self) -> str:
        return fingerprint(sorted(self.sources.values()))

    @property
    def tables(self) -> list[Declaration]:
        declared = (each for each in vars(self.module).values() if isinstance(each, Declaration))
        own = {
            each.name: each for each in declared if each.function.__globals__ is vars(self.module)
        }
        return list(own.values())

    def is_current(self) -> bool:
        return all(f.is_file() and f.read_bytes() == text for f, text in self.sources.items())


_loaded: dict[Path, UserModule] = {}


def user_modules(settings: Settings) -> list[UserModule]:
    files = dict.fromkeys(Path(settings.locate(name)) for name in settings.modules)
    for file in files:
        if file not in _loaded or not _loaded[file].is_current():
            _loaded[file] = _load(file)
    return [_loaded[file] for file in files]


def raised_at(error: BaseException, file: str) -> str:
    """The kind of error and the user's line, which quote no row, and then its message."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    line = frames[-1].lineno if frames else getattr(error, "lineno", None)
    where = f"{Path(file).name}, line {line}," if line else Path(file).name
    return f"{where} raised {type(error).__name__}:\n  {error}"


def _load(file: Path) -> UserModule:
    try:
        sources = {file: file.read_bytes()}
    except OSError as error:
        raise SettingsError(f"`modules`: {file} cannot be read: {error.strerror}.") from None
    module = ModuleType(f"ebbline_module_{file.stem}")
    module.__file__ = str(file)
    with _importing_beside(module, file.parent) as imported:
        try:
            exec(compile(sources[file], file, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            raise SettingsError(f"`modules`: {raised_at(error, str(file))}") from None
    return UserModule(module, sources | {each: each.read_bytes() for each in imported})


@contextmanager
def _importing_beside(module: ModuleType, folder: Path) -> Iterator[list[Path]]:
    """What is imported from the folder is noted, and then taken out of `sys.modules` again.

    So two projects can each have a `helpers.py`, and Spark sends its functions to the executors
    whole, rather than by a name that they could not import.
    """
    before, bytecode, imported = set(sys.modules), sys.dont_write_bytecode, list[Path]()
    sys.modules[module.__name__] = module
    sys.path.append(ours := str(folder))
    sys.dont_write_bytecode = True  # Bytecode goes by the second, and would miss a quick edit.
    try:
        yield imported
    finally:
        sys.dont_write_bytecode = bytecode
        del sys.modules[module.__name__]
        for name in [name for name in sys.modules.keys() - before if _is_from(folder, name)]:
            if file := getattr(sys.modules.pop(name), "__file__", None):
                imported.append(Path(file))
        # The module may have added entries of its own, even an equal one.
        sys.path[:] = [entry for entry in sys.path if entry is not ours]


def _is_from(folder: Path, name: str) -> bool:
    """A package with no `__init__.py` has no file, yet it too holds on to its modules."""
    module, top = sys.modules[name], folder / name.partition(".")[0]
    if file := getattr(module, "__file__", None):
        return Path(file) == top.with_suffix(".py") or top in Path(file).parents
    return top.is_dir() and any(
        Path(each).is_relative_to(top) for each in getattr(module, "__path__", ())
    )

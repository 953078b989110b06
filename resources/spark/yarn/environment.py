"""The files of this Python that tasks may need, under their names in the pack.

conda-pack takes only conda's environments, and venv-pack leaves the interpreter out.
"""

import json
import os
import re
import site
import ssl
import sys
import sysconfig
import zoneinfo
from collections.abc import Collection, Iterator
from fnmatch import fnmatch
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from resources.spark.shipping import OWN_PACKAGES

Files = Iterator[tuple[str, str]]

INTERPRETER = "bin/interpreter"
STANDARD_LIBRARY = f"{sys.platlibdir}/{Path(sysconfig.get_path('stdlib')).name}"
ZONES, CERTIFICATES = "share/zoneinfo", "share/certificates.pem"

# Only these go, and not what they depend on: a user's function may import that.
_NEVER_IN_TASKS = (
    *("dagster", "dagster-*", "import-linter", "grimp", "mypy", "ruff", "types-*"),
    *("pip", "uv", "playwright", "pytest", "pytest-*"),
    *("apprise", "alembic"),  # For the alerts and the warehouse.
)
# Spark sends its own Python, and ebbline's code goes apart, so that an edit costs no new pack.
_SENT_APART = ("pyspark", "py4j", *OWN_PACKAGES)
_UNUSED_IN_STANDARD_LIBRARY = re.compile(
    r"(site|dist)-packages|test|idlelib|tkinter|turtledemo|ensurepip|config-.*|sitecustomize\.py"
)
_UNUSED_FILES = re.compile(r".*\.(opt-\d\.pyc|keytab|a)|_tkinter\..*|\.(env|git|venv)")
_UNUSED_FOLDERS = re.compile(
    rf"site/\d+/((numpy|pandas|pyarrow)/(.*/)?(tests|include)|[^/]*-stubs)|{ZONES}/(posix|right)"
)


def environment_files() -> dict[str, str]:
    files = {INTERPRETER: os.path.realpath(sys.executable)}
    if os.path.isfile(base := getattr(sys, "_base_executable", "")):
        files[INTERPRETER] = os.path.realpath(base)  # A venv may hold a copy.
    for entry in _entries(Path(sysconfig.get_path("stdlib"))):
        if not _UNUSED_IN_STANDARD_LIBRARY.fullmatch(entry.name):
            files.update(_tree(f"{STANDARD_LIBRARY}/{entry.name}", str(entry)))
    for number, entries in enumerate(_importable()):
        for entry in entries:
            if entry.name not in _SENT_APART:
                files.update(_tree(f"site/{number:03}/{entry.name}", str(entry)))
    if zones := next(filter(os.path.isdir, zoneinfo.TZPATH), None):
        files.update(_tree(ZONES, zones))
    if certificates := ssl.get_default_verify_paths().cafile:
        files[CERTIFICATES] = certificates
    return files


def _importable() -> Iterator[list[Path]]:
    """Folder by folder, in the order of `sys.path`."""
    for folder in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        yield _code_in(Path(folder).absolute())
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    for path in dict.fromkeys(os.path.realpath(each) for each in sys.path if each in sites):
        installed, entries = list(distributions(path=[path])), _entries(Path(path))
        links = {each: _linked_folders(each) for each in entries if each.suffix == ".pth"}
        left_out = _left_out(installed)
        yield [
            each
            for each in entries
            if not (each.name in left_out or links.get(each) or "__editable__" in each.name)
        ]
        for linked in dict.fromkeys(each for folders in links.values() for each in folders):
            yield _code_in(linked)
        yield [each for distribution in installed for each in _editable_code(distribution)]


def _left_out(installed: Collection[Distribution]) -> set[str]:
    return {
        line.partition(",")[0].partition("/")[0]
        for each in installed
        if any(fnmatch(_name(each), pattern) for pattern in _NEVER_IN_TASKS)
        for line in (each.read_text("RECORD") or "").splitlines()
    } - {"__pycache__"}


def _name(distribution: Distribution) -> str:
    return str(distribution.metadata["Name"]).lower().replace("_", "-")


def _linked_folders(path_file: Path) -> list[Path]:
    lines = path_file.read_text(errors="replace").splitlines()
    return [Path(line.strip()) for line in lines if os.path.isabs(line)]


def _code_in(folder: Path) -> list[Path]:
    """A checkout also holds data, secrets and environments, which stay here."""
    if (folder / "resources" / "spark" / "shipping.py").exists():
        return []
    return [
        each
        for each in _entries(folder)
        if each.suffix in (".py", ".so", ".dist-info") or os.path.isfile(each / "__init__.py")
    ]


def _editable_code(distribution: Distribution) -> Iterator[Path]:
    """setuptools links a checkout through an import hook, so only the hook knows where it is."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        for name in (distribution.read_text("top_level.txt") or "").split():
            if spec := find_spec(name):
                yield from map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _tree(name: str, path: str, above: tuple[str, ...] = ()) -> Files:
    """Links are followed, since their targets are not on the workers."""
    if _UNUSED_FILES.fullmatch(os.path.basename(path)) or _UNUSED_FOLDERS.fullmatch(name):
        return
    if os.path.isfile(path):
        if os.access(path, os.R_OK):
            yield name, path
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
        for entry in sorted(os.listdir(path)):
            yield from _tree(f"{name}/{entry}", f"{path}/{entry}", (*above, real))

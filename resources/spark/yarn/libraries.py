"""The shared libraries that this Python loads from outside itself, such as OpenSSL."""

import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

# These only work with the worker's own loader.
_GLIBC = re.compile(r"(ld-.*|ld64|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl))\.so.*")
_LOADED = re.compile(r"^\t(?:\S+ => )?(/.*) \(0x", re.MULTILINE)


def outside_libraries(interpreter: str, files: Collection[str]) -> dict[str, str]:
    """Each one's real path, under every name by which it may be asked for."""
    modules = [file for file in files if file.endswith(".so")]
    listing = subprocess.run(
        ["ldd", interpreter, *modules], capture_output=True, text=True, errors="surrogateescape"
    )
    packed = {os.path.realpath(file) for file in files if ".so" in file}
    found: dict[str, str] = {}
    for library in map(Path, dict.fromkeys(_LOADED.findall(listing.stdout))):
        real = os.path.realpath(library)
        if not (real in packed or _GLIBC.fullmatch(library.name)):
            # ldd shows one name for each file, but conda's BLAS goes by several.
            for each in (library, *library.parent.glob("lib*.so.*")):
                if each.exists() and each.samefile(real):
                    found.setdefault(each.name, real)
    return found

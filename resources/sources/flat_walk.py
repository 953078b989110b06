"""Walk a folder on S3 with one request for each thousand files, not one for each folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from fsspec import AbstractFileSystem

Listing = dict[str, Any]

# One unwanted folder is often followed by the next, so it does not pay to ask for a full page.
_KEYS_AFTER_A_LEAP = 100
_LAST_CHARACTER = "\U0010ffff"
_DIRECTORY_BUCKET = "--x-s3"  # Its keys are in no order.


def flat_walk(
    fs: AbstractFileSystem, base: str, prefix: str, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[str, Listing, Listing]]:
    """As `fs.walk`, of the names that start with `prefix`. Deleting a subfolder skips it.

    A folder that is not wanted is named, but may lack some of its files.
    """
    subfolders: dict[str, Listing] = defaultdict(dict)
    files: dict[str, Listing] = defaultdict(dict)
    for details in _objects(fs, base, prefix, is_wanted):
        folder, _, name = details["name"].rpartition("/")
        files[folder][name] = details
        while len(folder) > len(base):
            folder, _, name = folder.rpartition("/")
            subfolders[folder][name] = {}
    folders = [base]
    for folder in folders:
        yield folder, subfolders[folder], files[folder]
        folders.extend(f"{folder}/{name}" for name in subfolders[folder])


def _objects(
    fs: AbstractFileSystem, base: str, prefix: str, is_wanted: Callable[[str], bool]
) -> Iterator[Listing]:
    """As `fs.find`, but it leaps past an unwanted folder once that fills most of a page."""
    bucket, _, start = f"{base}/{prefix}".partition("/")
    position: dict[str, object] = {}
    leapt = set()
    while True:
        page = fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=start, **position)
        paths = []
        for each in page.get("Contents", ()):
            paths.append(f"{bucket}/{each['Key']}")
            yield each | {"name": paths[-1], "size": each["Size"]}
        if not page.get("IsTruncated"):
            return
        position = {"ContinuationToken": page["NextContinuationToken"]}
        unwanted = (each for each in _filling(paths, base) if not is_wanted(each))
        folder = next(unwanted, None)
        if folder and folder not in leapt and not bucket.endswith(_DIRECTORY_BUCKET):
            leapt.add(folder)
            past_it = f"{folder.partition('/')[2]}/{_LAST_CHARACTER}"
            position = {"StartAfter": past_it, "MaxKeys": _KEYS_AFTER_A_LEAP}


def _filling(page: list[str], base: str) -> list[str]:
    """The folders under `base` that hold the page's whole second half, the outermost first."""
    names = page[-1][len(base) + 1 :].split("/")[:-1] if page else []
    _, *folders = accumulate([base, *names], "{}/{}".format)
    return [each for each in folders if page[len(page) // 2].startswith(f"{each}/")]

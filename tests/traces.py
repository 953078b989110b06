"""Look for a text in everything that a project has stored, as someone who has the disk would."""

import io

import pyarrow.parquet as pq

from spark_jobs.storage.locations import file_system
from tests.manual import python_file

KEY = "a key for the tests, and for nothing else"


def masked(raw):
    """By the manual's formula."""
    exec(python_file("masking.py"), names := {})
    return names["masked"](raw, KEY)


def files_with(project, *texts):
    """In the lake and the state. SQLite's files are searched as bytes, free pages and all."""
    settings, found = project.opened().settings, set()
    for url in (settings.lake_url, str(settings.state_folder)):
        fs, folder = file_system(url)
        for path in fs.find(folder):
            data = fs.cat_file(path)
            if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
                data += str(pq.read_table(io.BytesIO(data)).to_pydict()).encode()
            if any(text.encode() in data for text in texts):
                found.add(path.removeprefix(f"{folder}/").removeprefix("lake/"))
    return found


def places_with(project, *texts):
    """The top folders or files of those."""
    return {path.partition("/")[0] for path in files_with(project, *texts)}

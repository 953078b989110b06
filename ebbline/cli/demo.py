"""`ebbline demo`: write the sample project, run it, and print what it found."""

import logging
import shlex
from argparse import Namespace
from pathlib import Path

from ebbline.cli.run import Asked, Update
from ebbline.demo.headlines import headlines
from ebbline.demo.project import DEFAULT_FOLDER, write_demo
from ebbline.report.page import render
from platform_assets.project import Project
from resources.settings.load import load_settings
from resources.spark.java import require_java

log = logging.getLogger("ebbline")


def main(arguments: Namespace) -> int:
    require_java()
    folder = Path(arguments.folder or DEFAULT_FOLDER).absolute()
    log.info("Writing a sample project in %s", folder)
    settings = load_settings(write_demo(folder, arguments.hbase, arguments.use_environment))
    if arguments.hbase:
        from resources.hbase.load import Loader

        Loader(settings, arguments.hbase, None, 1).load(str(folder / "events"))
    if not Update(settings, Asked()).succeeds():
        return 1

    project = Project(settings)
    print(*headlines(project), sep="\n")

    report = folder / "report.html"
    report.write_text(render(project), "utf-8")
    print(f"\nReport: {report}\nNext:   ebbline ui --config {shlex.quote(str(settings.file))}")
    return 0

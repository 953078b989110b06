"""Archives are kept on the cluster, beside Spark's staging folder. So only a first run makes and
uploads them, and each node unpacks them once.
"""

import logging
import time
from pathlib import Path
from typing import Any
from uuid import uuid4

from resources.spark.yarn.archives import Archive

_DAYS_KEPT_UNUSED = 30

log = logging.getLogger("ebbline")


class Store:
    def __init__(self, java: Any, hadoop: Any, staging_folder: str | None) -> None:
        apache = java.org.apache.hadoop
        self._path = apache.fs.Path
        if staging_folder:
            user = apache.security.UserGroupInformation.getCurrentUser().getShortUserName()
            home = self._path(staging_folder, user)
        else:
            home = apache.fs.FileSystem.get(hadoop).getHomeDirectory()
        self._files = home.getFileSystem(hadoop)
        self._folder = self._files.makeQualified(self._path(home, ".ebbline-archives"))
        self._files.mkdirs(self._folder)
        # Its code is run, and this also fails if the folder is someone else's.
        self._files.setPermission(self._folder, apache.fs.permission.FsPermission("700"))

    def url_of(self, archive: Archive, scratch: Path) -> str:
        folder = self._path(self._folder, archive.version)
        kept = self._path(folder, archive.name)
        if not self._files.exists(kept):
            self._drop_unused()
            log.info("Packing %s for YARN. Later runs use the same pack.", archive.what)
            local, draft = scratch / archive.name, self._path(folder, f"{uuid4().hex}.draft")
            archive.write(local)
            log.info("Uploading %s MB to %s", f"{local.stat().st_size / 1e6:,.0f}", kept.toString())
            self._files.copyFromLocalFile(True, self._path(f"file://{local}"), draft)
            if not self._files.rename(draft, kept):  # Another run was quicker.
                self._files.delete(draft, False)
        # YARN refuses a file whose time has changed, so the folder's time tells of its use.
        self._files.setTimes(folder, int(time.time() * 1000), -1)
        return str(kept.toUri().toString())

    def _drop_unused(self) -> None:
        for each in self._files.listStatus(self._folder):
            if each.getModificationTime() / 1000 < time.time() - _DAYS_KEPT_UNUSED * 86_400:
                self._files.delete(each.getPath(), True)

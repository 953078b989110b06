"""What Spark's client will take the cluster to be, read without a JVM."""

import os
from collections.abc import Mapping
from pathlib import Path

from spark_jobs.errors import InputError
from spark_jobs.storage.hadoop_conf import properties

_FOLDER_VARIABLES = ("HADOOP_CONF_DIR", "YARN_CONF_DIR")


class HadoopConfig:
    def __init__(self, spark_config: Mapping[str, str]) -> None:
        folders = [Path(each) for each in map(os.environ.get, _FOLDER_VARIABLES) if each]
        if not folders:
            raise InputError(
                "YARN needs HADOOP_CONF_DIR. Set it to the folder with the cluster's "
                "core-site.xml and yarn-site.xml, often /etc/hadoop/conf."
            )
        if not any((folder / "yarn-site.xml").is_file() for folder in folders):
            raise InputError(
                f"There is no yarn-site.xml in {' or '.join(map(str, folders))}. Set "
                "HADOOP_CONF_DIR to the folder with the cluster's client configuration."
            )
        # As on a class path, the first file of a name hides the others.
        found = [
            next((folder / name for folder in folders if (folder / name).is_file()), None)
            for name in ("core-site.xml", "yarn-site.xml")
        ]
        self._values = dict(properties(tuple((f, f.stat().st_mtime) for f in found if f)))
        for key, value in spark_config.items():
            if key.startswith("spark.hadoop."):
                self._values[key.removeprefix("spark.hadoop.")] = value

    def get(self, key: str, default: str = "") -> str:
        return self._values.get(key) or default

    def is_on(self, key: str) -> bool:
        return self.get(key).lower() == "true"

    @property
    def is_secured(self) -> bool:
        return self.get("hadoop.security.authentication").lower() == "kerberos"

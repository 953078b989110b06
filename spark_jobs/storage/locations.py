"""Choose a URL's client. fsspec's own choice depends on what else is installed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fsspec import AbstractFileSystem, url_to_fs

from spark_jobs.storage.hdfs import Hdfs
from spark_jobs.storage.name_service import name_service

S3 = ("s3://", "s3a://")
HDFS = "hdfs://"
WEB_HDFS = ("webhdfs://", "swebhdfs://")
OWNER_ALONE = 0o700


def file_system(url: str) -> tuple[AbstractFileSystem, str]:
    """And the URL's path in it."""
    if url.startswith(HDFS):
        return Hdfs(name_service(url)), Hdfs._strip_protocol(url)
    if url.startswith(WEB_HDFS):
        from spark_jobs.storage.web_hdfs import WebHdfs  # requests is slow to import.

        return WebHdfs.at(url), WebHdfs._strip_protocol(url)
    options = {}
    if url.startswith(S3):
        options = {"client_kwargs": {"region_name": _s3_region()}, "use_listings_cache": False}
    found: tuple[AbstractFileSystem, str] = url_to_fs(url, **options)
    return found


def make_private_folder(url: str) -> None:
    """For its owner alone, unless it is there already. On S3, that is up to the bucket."""
    if url.startswith(HDFS):
        path = Hdfs._strip_protocol(url)
        name_service(url).call(lambda client: client.mkdirs(path, OWNER_ALONE, True))
    elif "://" not in url:
        Path(url).mkdir(OWNER_ALONE, parents=True, exist_ok=True)


@contextmanager
def for_delta(url: str) -> Iterator[tuple[str, dict[str, str]]]:
    """The URL and the options with which delta-rs, which has its own clients, gets there too."""
    if url.startswith(HDFS):
        service = name_service(url)
        with service.explaining():
            yield service.url + Hdfs._strip_protocol(url), service.delta_options()
        return
    options = {}
    if url.startswith(S3):
        if region := _s3_region():
            options["AWS_REGION"] = region
        if os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://"):
            options["allow_http"] = "true"  # As every other S3 client does.
    yield url, options


def _s3_region() -> str | None:
    """Left alone, delta-rs reads only the first of these, and s3fs only the second."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or None

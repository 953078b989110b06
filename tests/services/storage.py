"""An S3 server (SeaweedFS)."""

from contextlib import suppress

import fsspec

from tests.services.base import HOST, Process, conda_program, free_port

BUCKET = "lake"


def _answers(check):
    with suppress(Exception):
        return check()
    return False


def s3_server(folder):
    """The variables that point a client at it, and its process."""
    folder.mkdir(parents=True)
    ports = {
        f"{name}.port{kind}": free_port()
        for name in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
    command = [
        *(conda_program("seaweedfs", "weed"), "server", "-s3", f"-dir={folder}"),
        *(f"-ip={HOST}", f"-ip.bind={HOST}", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
        *("-s3.port.iceberg=0", "-master.telemetry=false"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]

    def is_writable():
        fs = fsspec.filesystem("s3", endpoint_url=endpoint, key="test", secret="test-secret")
        fs.makedirs(BUCKET, exist_ok=True)
        fs.pipe_file(f"{BUCKET}/ready", b"1")
        return True

    variables = keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1"}
    # With the keys given, no client has a reason to ask a cloud's metadata service.
    variables["AWS_EC2_METADATA_DISABLED"] = "true"
    return variables, Process(command, folder / "s3.log", lambda: _answers(is_writable), **keys)

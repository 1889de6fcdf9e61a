"""SeaweedFS on loopback, as an S3 server."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress

from pyarrow.fs import S3FileSystem

from hitparade.runtime import supervisor
from hitparade.runtime.downloads.programs import from_conda_forge
from support.redis_servers import free_port
from support.site import wait_for

_KEY = "tests"
_SECRET = "a-secret-of-the-tests"


@contextmanager
def s3_bucket(folder, monkeypatch):
    """Sets the AWS_ variables, so that no client looks elsewhere for keys, and yields the bucket's URL."""
    weed = from_conda_forge("seaweedfs-4", "seaweedfs 4.*", "SeaweedFS") / "bin" / "weed"
    (data := folder / "seaweed").mkdir()
    identity = {
        "name": _KEY,
        "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}],
        "actions": ["Admin"],
    }
    (data / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        weed,
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={data}",
        "-s3",
        "-s3.port.iceberg=0",
    ]
    command += [
        f"-s3.config={data}/s3.json",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=30",
        "-master.telemetry=false",
    ]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "ACCESS_KEY_ID": _KEY,
        "SECRET_ACCESS_KEY": _SECRET,
        "REGION": "us-east-1",
        "ENDPOINT_URL": endpoint,
    }
    for name, value in (variables | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    with (
        (folder / "seaweed.log").open("w") as log,
        supervisor.start(command, cwd=data, stdout=log, stderr=subprocess.STDOUT) as server,
    ):
        s3 = S3FileSystem(
            access_key=_KEY,
            secret_key=_SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )

        def has_bucket():
            assert server.poll() is None, (folder / "seaweed.log").read_text()[-2000:]
            with suppress(OSError):
                s3.create_dir("charts")
                with s3.open_output_stream("charts/ready") as file:
                    return file.write(b"yes")

        wait_for(has_bucket, "SeaweedFS")
        yield "s3://charts"

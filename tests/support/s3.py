"""SeaweedFS on loopback, as an S3 server."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from pyarrow.fs import S3FileSystem

from hitparade.runtime import supervisor
from hitparade.runtime.downloads.programs import from_conda_forge
from support.redis_servers import free_port
from support.site import wait_for

_KEY = "tests"
_SECRET = "a-secret-of-the-tests"


def weed():
    return from_conda_forge("seaweedfs-4", "seaweedfs 4.*", "SeaweedFS") / "bin" / "weed"


@contextmanager
def s3_bucket(folder, monkeypatch, host="127.0.0.1"):
    """Sets the AWS_ variables, so that no client looks elsewhere for keys, and yields the bucket's URL."""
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
        weed(),
        "server",
        f"-ip={host}",
        f"-ip.bind={host}",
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
    endpoint = f"http://{host}:{ports['s3.port']}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "ACCESS_KEY_ID": _KEY,
        "SECRET_ACCESS_KEY": _SECRET,
        "REGION": "us-east-1",
        "ENDPOINT_URL": endpoint,
    }
    variables |= dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), str(data / "none"))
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


def without_keys():
    """Returns the environment, less the keys."""
    return {k: v for k, v in os.environ.items() if k not in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}


def as_profile(folder):
    """Returns an environment in which only a profile has the keys, the region and the endpoint."""
    variables = without_keys()
    region, endpoint = variables.pop("AWS_REGION"), variables.pop("AWS_ENDPOINT_URL")
    (folder / "config").write_text(f"[profile charts]\nregion = {region}\nendpoint_url = {endpoint}\n")
    (folder / "keys").write_text(f"[charts]\naws_access_key_id = {_KEY}\naws_secret_access_key = {_SECRET}\n")
    files = {"AWS_CONFIG_FILE": str(folder / "config"), "AWS_SHARED_CREDENTIALS_FILE": str(folder / "keys")}
    return variables | files | {"AWS_PROFILE": "charts"}


@contextmanager
def as_role():
    """Yields an environment in which a mock of a container's agent hands out a role's keys."""

    class Agent(BaseHTTPRequestHandler):
        def do_GET(self):
            until = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
            keys = {"AccessKeyId": _KEY, "SecretAccessKey": _SECRET, "Token": "", "Expiration": until}
            self.send_response(200)
            self.send_header("Content-Length", str(len(body := json.dumps(keys).encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as agent:
        Thread(target=agent.serve_forever, daemon=True).start()
        yield without_keys() | {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{agent.server_port}/"
        }
        agent.shutdown()

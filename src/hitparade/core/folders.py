"""Stands for a lake's folder, on a disk or in a bucket."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from hitparade.core.errors import InputError, UnavailableError


@dataclass(frozen=True)
class S3Folder:
    key: str
    """This is the bucket, followed by the path in it."""
    work: Path
    """This folder has what a bucket cannot hold: locks, and files that are changed in place."""

    @classmethod
    def parse(cls, url: str, work: Path) -> "S3Folder":
        # Hadoop and deltalake escape other characters differently.
        if not (match := re.fullmatch(r"s3a?://([a-z0-9][a-z0-9.-]*(?:/[\w=-][\w.=-]*)*)/?", url, re.ASCII)):
            raise InputError(
                f"HITPARADE_LAKE is {url}, but the lake must be a folder or s3://BUCKET/PATH, "
                "with letters, digits and _.=- in the path"
            )
        return cls(match[1], work / match[1])

    def __truediv__(self, name: str) -> "S3Folder":
        return S3Folder(f"{self.key}/{name}", self.work / name)

    def __str__(self) -> str:
        return f"s3a://{self.key}"


Folder: TypeAlias = Path | S3Folder


def work_folder(folder: Folder) -> Path:
    """Every driver and executor must see it at this path."""
    return folder.work if isinstance(folder, S3Folder) else folder


def location_of(folder: Folder) -> str:
    """Returns the same text, however the path to it was written."""
    return str(folder.resolve() if isinstance(folder, Path) else folder)


def has_table(folder: Folder) -> bool:
    if isinstance(folder, Path):
        return (folder / "_delta_log").is_dir()
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        return DeltaTable.is_deltatable(str(folder), storage_options(folder))
    except (DeltaError, OSError) as error:
        cause = " ".join(re.sub(r"\x1b\[\d+m|↳", "", str(error)).split())[:600]
        raise UnavailableError(
            f"Cannot read {folder}: {cause}. Check the bucket and the AWS_ variables."
        ) from None


def files_of(folder: Folder) -> Any:
    """Returns a PyArrow file system with the folder as its root. It signs in as the tables do."""
    from hitparade.core.storage import files_at

    return files_at(str(folder), storage_options(folder))


def storage_options(folder: Folder) -> dict[str, str] | None:
    """deltalake reads the AWS_ variables itself."""
    is_plain = isinstance(folder, S3Folder) and os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    return {"allow_http": "true"} if is_plain else None


def s3_spark_settings() -> dict[str, str]:
    """Passes the AWS_ variables on to Hadoop. Spark passes the keys on by itself."""
    settings = {"endpoint.region": os.environ.get("AWS_REGION")}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        settings |= {"endpoint": endpoint, "path.style.access": "true"}
    if os.environ.get("AWS_ACCESS_KEY_ID"):
        kind = "Temporary" if os.environ.get("AWS_SESSION_TOKEN") else "Simple"
        settings["aws.credentials.provider"] = f"org.apache.hadoop.fs.s3a.{kind}AWSCredentialsProvider"
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items() if value}

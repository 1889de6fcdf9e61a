"""Tells the three S3 clients, which are boto3, deltalake and Hadoop's, where the store is and how to sign in.

Each finds its credentials in the order of Amazon's SDKs, and renews those of a role by itself.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from hitparade.core.errors import InputError, UnavailableError

_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_CREDENTIAL_CHAIN = "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"


def _variables() -> frozenset[tuple[str, str]]:
    return frozenset((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))


@cached(LRUCache(1), key=_variables, lock=Lock())
def _address() -> tuple[str | None, str | None]:
    """Returns the region and the endpoint. The clients disagree on where to look, so all are told."""
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        session = Session()
        region = os.environ.get("AWS_REGION") or session.get_config_variable("region")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return region, endpoint or session.get_scoped_config().get("endpoint_url")
    except BotoCoreError as error:
        raise InputError(f"Cannot use the AWS_ variables: {error}") from None


@cached(LRUCache(1), key=_variables, lock=Lock())
def s3_client() -> Any:
    import boto3
    from botocore.config import Config

    region, endpoint = _address()
    config = Config(
        connect_timeout=5,
        read_timeout=10,
        retries={"mode": "standard"},
        # Not every store has the checksums that Amazon's client sends by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session().client("s3", region_name=region, endpoint_url=endpoint, config=config)


@contextmanager
def reaching(place: object) -> Iterator[Any]:
    """Lends the client. A failure becomes one message, which names the place."""
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield s3_client()
    except (Boto3Error, BotoCoreError, ClientError) as error:
        cause = str(error).rstrip(".")
        raise UnavailableError(
            f"Cannot use {place}: {cause}. Check the bucket and the AWS_ variables."
        ) from None


def deltalake_options() -> dict[str, str]:
    """Keys that are in the environment are included, since only the driver may have them."""
    region, endpoint = _address()
    keys = {name.lower(): os.environ[name] for name in _KEY_VARIABLES if os.environ.get(name)}
    options = {
        "aws_region": region,
        "aws_endpoint_url": endpoint,
        "allow_http": endpoint and endpoint.startswith("http://") and "true",
        # With an endpoint, deltalake would otherwise pass over profiles.
        "AWS_FORCE_CREDENTIAL_LOAD": not keys and "true",
    }
    return keys | {name: value for name, value in options.items() if isinstance(value, str) and value}


def s3_spark_settings() -> dict[str, str]:
    """Spark itself passes on the keys that are in the environment."""
    region, endpoint = _address()
    provider = _CREDENTIAL_CHAIN
    if os.environ.get("AWS_ACCESS_KEY_ID"):
        kind = "Temporary" if os.environ.get("AWS_SESSION_TOKEN") else "Simple"
        provider = f"org.apache.hadoop.fs.s3a.{kind}AWSCredentialsProvider"
    settings = {
        "endpoint.region": region,
        "endpoint": endpoint,
        "path.style.access": endpoint and "true",
        "aws.credentials.provider": provider,
        # With these, a commit is a conditional write, which cannot replace another writer's.
        "create.performance": "true",
        "create.conditional.enabled": "true",
    }
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items() if value}

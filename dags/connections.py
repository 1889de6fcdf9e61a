"""Turns Airflow Connections into the environment variables that the commands read.

Each is read as its provider spells it, so one that other DAGs use serves here too.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from hitparade.config.airflow import ConnectionIds
from hitparade.dags.airflow_names import AirflowFailException

_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname")


def connection_variables(ids: ConnectionIds, find: Callable[[str], Any]) -> dict[str, str | None]:
    """Returns the variables to set. A value of None unsets one, which would mix another identity in."""
    variables: dict[str, str | None] = {}
    for name, read in ((ids.redis, _redis), (ids.kafka, _kafka), (ids.aws, _aws)):
        if name:
            variables |= read(find(name))
    return variables


def _redis(connection: Any) -> dict[str, str | None]:
    extra = connection.extra_dejson
    has_tls = str(extra.get("ssl", "")).lower() == "true"
    user, password = (quote(each or "", safe="") for each in (connection.login, connection.password))
    login = f"{user}:{password}@" if password else ""
    # The host may be all of a URL but its password, for a Cluster or Sentinels.
    scheme, _, address = (connection.host or "").rpartition("://")
    if not scheme:
        options = {
            name: extra[name] for name in _TLS_OPTIONS if has_tls and extra.get(name) not in (None, "")
        }
        address += f":{connection.port or 6379}/{extra.get('db') or 0}?{urlencode(options)}".rstrip("?")
    url = f"{scheme or ('rediss' if has_tls else 'redis')}://{login}{address}"
    return {"HITPARADE_REDIS_URL": url, "HITPARADE_REDIS_URL_FILE": None}


def _kafka(connection: Any) -> dict[str, str | None]:
    extra = connection.extra_dejson
    address = f"{connection.host}:{connection.port}" if connection.port else connection.host
    variables = {"HITPARADE_KAFKA": extra.get("bootstrap.servers") or address}
    given = {
        "HITPARADE_KAFKA_USER": extra.get("sasl.username") or connection.login,
        "HITPARADE_KAFKA_PASSWORD": extra.get("sasl.password") or connection.password,
    }
    for name, value in given.items():
        variables |= {name: value, f"{name}_FILE": None} if value else {}
    return variables


def _aws(connection: Any) -> dict[str, str | None]:
    extra = connection.extra_dejson
    if extra.get("role_arn"):
        raise AirflowFailException(
            f"The Connection {connection.conn_id} has a role_arn, which hitparade does not assume. "
            "Put the role in an AWS profile, and name that in the Connection's profile_name."
        )
    place = {"AWS_REGION": extra.get("region_name"), "AWS_ENDPOINT_URL": extra.get("endpoint_url")}
    identity = {
        "AWS_ACCESS_KEY_ID": connection.login or extra.get("aws_access_key_id"),
        "AWS_SECRET_ACCESS_KEY": connection.password or extra.get("aws_secret_access_key"),
        "AWS_SESSION_TOKEN": extra.get("aws_session_token"),
        "AWS_PROFILE": extra.get("profile_name"),
    }
    return {name: value for name, value in place.items() if value} | (
        identity if any(identity.values()) else {}
    )

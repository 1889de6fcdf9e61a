"""Connections, as each provider spells them. Airflow reconfigures a process, so it gets one of its own."""

import json
import subprocess
import sys

from support.dag_folder import DAGS, airflow_environment

READ = """
import json, sys
from airflow.sdk import Connection
from hitparade.config.airflow import ConnectionIds
from hitparade.dags.connections import connection_variables

def read(kind, fields, extra):
    connection = Connection(conn_id="id", conn_type=kind, extra=json.dumps(extra), **fields)
    try:
        return connection_variables(ConnectionIds(**{kind: "id"}), lambda _: connection)
    except Exception as error:
        return str(error)

print(json.dumps([read(*each) for each in json.loads(sys.argv[1])]))
"""


def test_connections_become_the_variables_of_the_commands(tmp_path):
    given = [
        ("redis", {"host": "r", "password": "p@ss/"}, {"db": 2, "ssl": True, "ssl_check_hostname": False}),
        ("redis", {"host": "redis+sentinel://a:1,b:2/charts", "login": "u", "password": "p"}, {}),
        ("kafka", {}, {"bootstrap.servers": "a:1,b:2", "sasl.username": "u", "sasl.password": "p"}),
        ("aws", {"login": "key", "password": "secret"}, {"region_name": "eu-west-1"}),
        ("aws", {}, {"region_name": "eu-west-1"}),
        ("aws", {}, {"role_arn": "arn:aws:iam::1:role/charts"}),
    ]
    command = [sys.executable, "-P", "-c", READ, json.dumps(given)]
    done = subprocess.run(command, env=airflow_environment(DAGS, tmp_path), capture_output=True, check=True)
    tls, sentinels, kafka, keys, ambient, role = json.loads(done.stdout.splitlines()[-1])
    assert tls["HITPARADE_REDIS_URL"] == "rediss://:p%40ss%2F@r:6379/2?ssl_check_hostname=False"
    assert sentinels["HITPARADE_REDIS_URL"] == "redis+sentinel://u:p@a:1,b:2/charts"
    assert [value for value in kafka.values() if value] == ["a:1,b:2", "u", "p"]
    assert (keys["AWS_ACCESS_KEY_ID"], keys["AWS_SESSION_TOKEN"]) == ("key", None)
    assert ambient == {"AWS_REGION": "eu-west-1"}
    assert "has a role_arn" in role

"""The `airflow` section."""

from dataclasses import dataclass

from hitparade.config.node import Node


@dataclass(frozen=True)
class AirflowSettings:
    owner: str


def read_airflow(node: Node) -> AirflowSettings:
    section = node.section(("owner",))
    return AirflowSettings(owner=section.get("owner", "hitparade").text())

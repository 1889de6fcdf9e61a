"""Wires the jobs into Airflow. One call of `airflow_dags` in a DAG file gives a deployment's DAGs."""

from hitparade.dags.wiring import airflow_dags

__all__ = ["airflow_dags"]

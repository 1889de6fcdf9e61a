"""Airflow wiring. `airflow_dags` is public: one call in a DAG file gives a deployment's DAGs."""

from hitparade.dags.wiring import airflow_dags

__all__ = ["airflow_dags"]

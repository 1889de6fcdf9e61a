"""Defines the Airflow DAGs of each deployment that HITPARADE_DEPLOYMENTS names."""

from hitparade.dags.discovery import discover

globals().update({dag.dag_id: dag for dag in discover().dags})

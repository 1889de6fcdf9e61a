"""Shows bad deployment files as an import error in Airflow.

An error drops every DAG of its file. Raised in this one, it leaves the other deployments running.
"""

from hitparade.core.errors import InputError
from hitparade.dags.discovery import discover

if problems := discover().problems:
    raise InputError("\n".join(problems))

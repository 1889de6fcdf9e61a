"""Top-K charts from one YAML file.

The public surface is the `hitparade` command, the deployment file, the Redis layout, the Delta
tables, the HTTP routes, `hitparade.client`, `hitparade.notebook`, `hitparade.dags.airflow_dags`
and the names below. Every other submodule is internal.
"""

from hitparade.core.errors import HitparadeError, InputError

__version__ = "0.1.0"
__all__ = ["HitparadeError", "InputError", "__version__"]

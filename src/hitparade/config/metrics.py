"""Defines the `metrics` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from hitparade.config.markers import matching
from hitparade.config.section import Section
from hitparade.config.values import PATH_FROM_FILE, Text, count
from hitparade.core.home import LOOPBACK

_URL = matching(r"https?://[\w.:\[\]-]+(?:/[\w./-]*)?", "expected a URL such as http://pushgateway:9091")


@dataclass(frozen=True)
class MetricsSettings(Section):
    port: Annotated[int, count(65_535)] | None = None
    """The stream serves its metrics on this port."""
    host: Text = LOOPBACK
    """It listens on this address."""
    pushgateway: Annotated[Text, _URL] | None = None
    """Each batch run sends its metrics to this Prometheus Pushgateway."""
    folder: Annotated[Path | None, PATH_FROM_FILE] = None
    """Each batch run writes its metrics to this folder, for the node exporter's textfile collector."""

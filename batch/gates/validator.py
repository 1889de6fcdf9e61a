"""Runs suites through Great Expectations, and renders their results as Data Docs."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hitparade.batch.gates.check import Check, Suite
from hitparade.core.errors import HitparadeError


class Validator:
    def __init__(self) -> None:
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        logging.getLogger("great_expectations").addHandler(logging.NullHandler())
        import great_expectations as gx
        from great_expectations.data_context.types import base

        self._gx: Any = gx
        config = base.DataContextConfig(
            store_backend_defaults=base.InMemoryStoreBackendDefaults(),
            progress_bars=base.ProgressBarsConfig(globally=False),
            analytics_enabled=False,
            data_docs_sites={},
        )
        self._context = gx.get_context(project_config=config, mode="ephemeral")
        self._source = self._context.data_sources.add_spark("hitparade", persist=False)

    def failures(self, suite: Suite) -> Iterator[tuple[Check, Any]]:
        """Yields each check that failed, with the value that was observed."""
        gx = self._gx
        context = self._context
        expectations = [
            getattr(gx.expectations, check.expectation)(
                **check.arguments,
                severity="critical" if check.action == "block" else "warning",
                meta={"gate": check.gate, "check": number},
            )
            for number, check in enumerate(suite.checks)
        ]
        definition = gx.ValidationDefinition(
            name=suite.name,
            data=self._source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("run"),
            suite=context.suites.add(gx.ExpectationSuite(suite.name, expectations=expectations)),
        )
        validation = context.validation_definitions.add(definition).run(
            batch_parameters={"dataframe": suite.frame}
        )
        for result in validation.results:
            check = suite.checks[result.expectation_config.meta["check"]]
            if "observed_value" not in result.result:
                raise HitparadeError(
                    f"The gate '{check.gate}' could not run: {_first_error(result.exception_info)}"
                )
            if not result.success:
                yield check, result.result["observed_value"]

    def write_docs(self, site: Path) -> None:
        config = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(site)},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        self._context.add_data_docs_site("gates", config)
        self._context.build_data_docs(["gates"])


def _first_error(info: Any) -> str:
    """`info` holds one error, or one for each metric."""
    error = info if "exception_message" in info else next(iter(info.values()))
    return str(error["exception_message"]).strip().partition("\n")[0]

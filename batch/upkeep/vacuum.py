"""Deletes the files that no table holds any more. It commits nothing, so it needs no turn."""

from contextlib import suppress
from pathlib import Path

from hitparade.clock import HOUR, now
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.seals import read_seal
from hitparade.lake.tables import Lake
from hitparade.schemas.tables import TABLES


def vacuum(lake: Lake) -> int:
    """Returns the bytes freed."""
    age, freed = lake.deployment.retention.versions, 0
    # After a run that was blocked or died, the version in use is not the latest.
    seam, seal = latest_full_run(read_runs(lake)), read_seal(lake)
    in_use = {"standings": seam.standings_version if seam else None, "sealed": seal.version if seal else None}
    in_use["catalog"] = (seam and seam.revision.catalog) or None
    for table in TABLES:
        version = in_use.get(table)
        unused = lake.open(table).vacuum(
            -(-age // HOUR),
            dry_run=True,
            enforce_retention_duration=False,
            full=True,
            keep_versions=None if version is None else [version],
        )
        for file in (Path(lake.path(table), name) for name in unused):
            with suppress(FileNotFoundError):
                # A newer one may belong to an append that is about to commit.
                if (facts := file.stat()).st_mtime_ns // 1000 < now() - age:
                    file.unlink()
                    file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
                    freed += facts.st_size
    return freed

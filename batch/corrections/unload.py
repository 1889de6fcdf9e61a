"""Takes back the events and rejects of loaded files."""

from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.batch.corrections.withdrawal import stored_deliveries, withdraw
from hitparade.batch.job import Job
from hitparade.core.clock import format_instant
from hitparade.core.console import counted
from hitparade.core.errors import InputError
from hitparade.events.files.source import SourceFile, source_name
from hitparade.events.files.staging import explained
from hitparade.lake.file_rows import forget_files
from hitparade.lake.loads import Load, read_loads, with_versions
from hitparade.lake.seals import read_seal
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import read_withdrawals


def deliveries_of(job: Job, chosen: list[Load]) -> tuple[Column, DataFrame]:
    """Returns a condition on the log that holds for the events of these loads, and their rejects.

    A replay moves a reject to a later position. It is still known by the digest in its id, or by its path if
    no other load has had that.
    """
    others = {load.log_source for load in read_loads(job.lake) if load not in chosen}
    appends = [f"{load.log_position} {load.log_source}" for load in chosen]
    is_theirs = F.concat_ws(" ", "log_position", "log_source").isin(appends)
    is_theirs |= F.col("log_source").isin([x.log_source for x in chosen if x.log_source not in others])
    prefixes = [f"file:{load.digest}" for load in chosen]
    has_their_id = F.substring_index("event_id", ":", 2).isin(prefixes)
    return is_theirs | has_their_id, stored_deliveries(job)[1].where(is_theirs)


def require_unsealed(lake: Lake, chosen: list[Load]) -> None:
    seal = read_seal(lake)
    if seal and (sealed := [load for load in chosen if load.is_sealed(seal)]):
        raise InputError(
            f"{sealed[0].path}: retention has sealed its events from before "
            f"{format_instant(seal.mark.as_of)}, so its load cannot be taken back."
        )


def unload(job: Job, files: list[str], number: int | None) -> str:
    if not (chosen := choose_loads(job.lake, files, number)):
        return "Finishing what an earlier command took back."
    is_theirs, rejects = deliveries_of(job, chosen)
    events = stored_deliveries(job)[0].where(is_theirs)
    paths = ", ".join(dict.fromkeys(load.path for load in chosen))
    taken = withdraw(job, events, rejects, None, why=f"unload {paths}", loads=chosen)
    forget_files(job.lake, {load.digest for load in chosen})
    return f"Took back {taken} of {counted(len(chosen), 'file')}."


def choose_loads(lake: Lake, files: list[str], number: int | None) -> list[Load]:
    """Returns the loads that the user means.

    There are none if the command has run before, and did not finish.
    """
    loads = read_loads(lake)
    among = [load for load in loads if number in (None, load.log_position)]
    named = {file: _loads_of(Path(file), among) for file in files} or {f"load {number}": among}
    if missing := [name for name, found in named.items() if not found]:
        if len(missing) == len(named) and read_withdrawals(lake).made():
            return []
        raise InputError(f"{missing[0]} is not in the log. `hitparade loads` lists the files that are.")
    digests = {load.digest for found in named.values() for load in found}
    # A number names one version of a file that grew, and a file stands for all its rows.
    chosen = with_versions(digests, loads) if number is None else [x for x in loads if x.digest in digests]
    for load in reversed(loads):
        if load not in chosen and not digests.isdisjoint(load.extends + load.repeats):
            raise InputError(
                f"{load.path} holds those rows too, so they would be missing from it. "
                f"Take it back first, with `hitparade unload --number {load.log_position}`."
            )
    require_unsealed(lake, chosen)
    return chosen


def _loads_of(path: Path, loads: list[Load]) -> list[Load]:
    """Finds loads by the file's content, or else by its path. The file need not exist any more."""
    if path.is_file():
        with explained(path):
            digest = SourceFile.inspect(path).digest
        if same := [load for load in loads if load.digest == digest]:
            return same
    source = source_name(path)
    found = [load for load in loads if load.log_source == source]
    if found and with_versions([found[-1].digest], found) != found:
        numbers = ", ".join(str(load.log_position) for load in found)
        raise InputError(f"{path}: different files were loaded from there. Choose with --number: {numbers}.")
    return found or [load for load in loads if load.log_source.startswith(f"{source}/")]

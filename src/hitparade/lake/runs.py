"""Keeps the record of batch runs. A run has happened once its row is here."""

from dataclasses import dataclass, field

from hitparade.config.windows import Calendar, Window
from hitparade.core.clock import Instant, now, to_datetime, to_instant
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark, Revision


@dataclass(frozen=True)
class Run:
    number: int
    mark: Mark
    definition: str
    standings_version: int | None
    """This is None for a backfill, which leaves only a snapshot."""
    window: str | None = None
    """This is set if the run's snapshot has only this window, whose period ended at `as_of`."""
    has_repairs: bool = False
    has_expired: bool = False
    finished_at: Instant = field(default=0, compare=False)
    revision: Revision = field(default_factory=Revision)
    corrected_at: int | None = None
    """If the run only corrected the last one, this is the position under which its verdicts are stored."""
    redefines_finals: bool = False
    """Tells whether the final boards that it wrote replace those of another definition or catalog."""
    is_spent: bool = field(default=False, compare=False)
    """If this is set, no run may continue from its standings."""
    zones: tuple[str, ...] = ()
    """If `window` has local time zones, the period ended in these, and the snapshot has only their boards."""

    @property
    def found_at(self) -> int:
        """The exclusions and verdicts that it knows were stored under this position or an earlier one."""
        return self.corrected_at or self.mark.position

    def has_boards_of(self, window: Window) -> bool:
        """Says whether its snapshot has all boards of the window, or all of the one zone that it is of."""
        zone = window.kind.timezone if isinstance(window.kind, Calendar) and not window.local else None
        is_kept = not self.has_expired or (window.closes_at(self.mark.as_of) and not window.local)
        return self.window in (None, window.name) and is_kept and (not self.zones or zone in self.zones)


def read_runs(lake: ReadableLake) -> list[Run]:
    runs: list[Run] = []
    closed_under = Revision()
    for row in sorted(lake.rows("runs"), key=lambda row: -row["run"]):
        revision = Revision(row["catalog_version"], row["last_void"])
        # Release 0.1.0 wrote finals under the catalog of the run that closed them, which is the next one.
        is_of_first_release = row.get("redefines_finals") is None
        if not (is_of_first_release and row["window"]):
            closed_under = revision
        run = Run(
            number=row["run"],
            mark=Mark(to_instant(row["as_of"]), row["log_position"], to_instant(row["last_arrival"])),
            definition=row["definition"],
            standings_version=row["standings_version"],
            window=row["window"],
            has_repairs=row["has_repairs"],
            has_expired=row["has_expired"],
            finished_at=to_instant(row["finished_at"]),
            revision=closed_under,
            corrected_at=row.get("corrected_at"),
            redefines_finals=is_of_first_release or row["redefines_finals"],
            is_spent=bool(row.get("is_spent")),
            zones=tuple((row.get("zones") or "").split()),
        )
        runs.append(run)
    return runs[::-1]


def snapshot_times(runs: list[Run], window: Window) -> list[Instant]:
    """Returns the window's snapshot times in order. Only its run tells of a snapshot of empty boards."""
    return sorted({run.mark.as_of for run in runs if run.has_boards_of(window)})


def latest_full_run(runs: list[Run]) -> Run | None:
    return next((run for run in reversed(runs) if run.standings_version is not None), None)


def defined_since(runs: list[Run], definition: str) -> Instant:
    """Returns the `as_of` of the last full run under another definition, or else of the first full run.

    At least one of the runs must be a full one.
    """
    full = [run for run in runs if run.standings_version is not None]
    return next((run for run in reversed(full) if run.definition != definition), full[0]).mark.as_of


def is_backfill(runs: list[Run], as_of: Instant) -> bool:
    latest = latest_full_run(runs)
    return latest is not None and as_of < latest.mark.as_of


def find_boundary(runs: list[Run], definition: str) -> Run | None:
    """Returns the batch boundary: the last full run, if the next step can start from its standings."""
    latest = latest_full_run(runs)
    return latest if latest and latest.definition == definition and not latest.is_spent else None


def record_run(lake: Lake, run: Run) -> None:
    row = {
        "run": run.number,
        "as_of": to_datetime(run.mark.as_of),
        "log_position": run.mark.position,
        "last_arrival": to_datetime(run.mark.last_arrival),
        "definition": run.definition,
        "standings_version": run.standings_version,
        "window": run.window,
        "has_repairs": run.has_repairs,
        "has_expired": False,
        "finished_at": to_datetime(now()),
        "catalog_version": run.revision.catalog,
        "last_void": run.revision.voids,
        "corrected_at": run.corrected_at,
        "redefines_finals": run.redefines_finals,
        "is_spent": False,
        "zones": " ".join(run.zones) or None,
    }
    lake.add_rows("runs", [row])


def record_expiry(lake: Lake, before: Instant) -> None:
    """Marks the runs whose snapshots retention has removed, which would otherwise read as empty boards."""
    rows = lake.rows("runs")
    if due := [row for row in rows if to_instant(row["as_of"]) < before and not row["has_expired"]]:
        for row in due:
            row["has_expired"] = True
        lake.add_rows("runs", rows, replacing="run > 0")


def next_run_number(lake: ReadableLake) -> int:
    return max((run.number for run in read_runs(lake)), default=0) + 1

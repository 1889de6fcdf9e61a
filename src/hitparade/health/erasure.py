"""Finds an erasure that has stopped before its end."""

from hitparade.core.clock import format_instant
from hitparade.lake.moderation import ERASE, hashed_field, read_moderation
from hitparade.lake.tables import Lake


def unfinished_erasure(lake: Lake) -> str | None:
    """Returns the problem and what to run, or None if every erasure has finished."""
    moderation = read_moderation(lake)
    unfinished = {(hashed_field(field), each) for field, own in moderation.erasing().items() for each in own}
    if not unfinished:
        return None
    began = max(
        d.decided_at for d in moderation.decisions if d.action == ERASE and (d.field, d.id) in unfinished
    )
    return (
        f"the erasure of {format_instant(began)} is unfinished, so the person's data is still stored: "
        "unless it is running, run `hitparade erase --resume`"
    )

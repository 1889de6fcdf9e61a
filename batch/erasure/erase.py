"""Takes the steps of an erasure, in order.

The decision comes first: from then on the person's events are void, other events are read with a stand-in for
the id, and no append takes either. A batch run then corrects the boards as it does for any void. Only after
that does the log change, to what it was already read as. So a job that dies at any step leaves the boards
right, and the next erasure finishes the work.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from hitparade.batch.erasure.decisions import follow_renamed_events, forget_people
from hitparade.batch.erasure.events import erase_events, erase_rejects
from hitparade.batch.erasure.history import purge_old_versions
from hitparade.batch.erasure.listings import erase_catalog, erase_listings, erase_sealed
from hitparade.batch.erasure.news import erase_news
from hitparade.batch.erasure.published import await_stream, erase_published, later_boards_time
from hitparade.batch.hourly import HourlyResult, run_in_turn
from hitparade.batch.id_index import drop_index
from hitparade.batch.job import Job
from hitparade.core.clock import Instant
from hitparade.core.home import Home
from hitparade.lake.moderation import ERASE, ERASED, read_moderation, record_erasure
from hitparade.lake.people import without_ids


@dataclass(frozen=True)
class Erasure:
    run: HourlyResult
    events: int
    rejects: int
    mentions: int
    """This many events of other people got a stand-in for the id."""


def erase(
    job: Job,
    home: Home,
    as_of: Instant,
    hashes: Mapping[str, Collection[str]],
    who: str,
    rebuild: Callable[[Instant], object],
) -> Erasure:
    """The caller holds the batch lock. `rebuild` publishes every live board anew, as of a time."""
    lake = job.lake
    url = home.redis_url
    who = without_ids(who, {each for own in hashes.values() for each in own})
    with lake.lock("log"):
        record_erasure(lake, ERASE, hashes, who)
    erasing = read_moderation(lake).erasing()
    erase_news(lake, erasing)  # This comes early, so that news which is waiting does not go out.
    # Before the run, which reads all of these, and whose boundary keeps its version of the catalog.
    follow_renamed_events(job, erasing)
    erase_catalog(job, erasing)
    listings = erase_listings(job, erasing)
    run = run_in_turn(job, home, as_of, must_correct=True)

    # A run that a gate held back is older than the stream's cold boards, and no tick replaces those.
    is_replaced = await_stream(lake, url) and run.run.mark.as_of == as_of
    if not is_replaced and (later := later_boards_time(lake, url)):
        job.report("replacing the live boards")
        rebuild(later)

    job.report("deleting")
    forget_people(job, erasing)
    events, mentions = erase_events(job, run.run, erasing, who)
    rejects = erase_rejects(job)
    erase_sealed(job, erasing)
    drop_index(job)
    erase_published(job, url, erasing)
    job.report("deleting old versions")
    purge_old_versions(lake, listings)
    record_erasure(lake, ERASED, read_moderation(lake).erasing(), who)
    return Erasure(run, events, rejects, mentions)

"""An operator's slips, beside a running stream. Each is refused or mended, and leaves a stream running."""

import time

from hitparade.serving.keys import Keys
from support.faults.kinds import await_every_board
from support.faults.pipeline import BOARDS
from support.site import iso, wait_for


def wrong_lake(pipeline, rng):
    other = pipeline.site.folder / "another-lake"
    job = pipeline.start(*rng.choice([("batch", "hourly"), ("stream", "--once")]), HITPARADE_LAKE=str(other))
    assert (job.ended(), "--take-over" in job.said, other.exists()) == (2, True, False), job.said


def foreign_file(pipeline, rng):
    site = pipeline.site
    text = "fields: {seconds: integer}\nwindows: {all: {all_time: true}}\ncharts: {plays: {sum: seconds}}"
    job = pipeline.start("batch", "hourly", config=site.file(f"name: {site.name}\n{text}", "foreign.yaml"))
    assert (job.ended(), "belongs to another deployment" in job.said) == (2, True), job.said


def wrong_clock(pipeline, rng):
    job = pipeline.start("batch", "hourly", CLOCK_AHEAD=str(rng.choice([365 * 86_400, -600])))
    assert (job.ended(), "This machine's clock" in job.said) == (1, True), job.said


def board_evicted(pipeline, rng):
    chart, window, *values = rng.choice(BOARDS)
    pipeline.redis.client.delete(Keys(pipeline.site.name).board(chart, window, values))
    await_every_board(pipeline)


def superseded_file(pipeline, rng):
    site = pipeline.site
    added = Keys(site.name).board("added", "all", [])
    text = site.config.read_text().replace("charts:\n", "charts:\n  added: {sum: 1, windows: [all]}\n")
    pipeline.stream.kill()
    newer = pipeline.start("stream", config=site.file(text, "newer.yaml"))
    wait_for(lambda: site.redis.exists(added) or not newer.is_running, "the added chart")
    job = pipeline.start("batch", "hourly")
    assert (job.ended(), "--redefine" in job.said, site.redis.exists(added)) == (2, True, 1), job.said
    newer.kill()
    pipeline.stream = pipeline.start("stream", "--redefine")
    wait_for(lambda: not (site.redis.exists(added) and pipeline.stream.is_running), "the chart to go")


def mistyped_column(pipeline, rng):
    site = pipeline.site
    with pipeline.reader.pause:  # The boards are wrong until the span is read again.
        pipeline.stream.kill()
        first = iso(time.time())
        text = site.config.read_text().replace("points: score", "points: scroe")
        pipeline.stream = pipeline.start("stream", config=site.file(text, "mistyped.yaml"))
        time.sleep(3)
        pipeline.settle()
        pipeline.stream.kill()
        assert "hitparade reread --from" in site.attempt("status", "--check").err
        job = pipeline.start("reread", "--from", first)
        assert job.ended() == 0, job.said
    pipeline.stream = pipeline.start("stream")


BRIEF_SLIPS = {
    "a job from a shell with another lake": wrong_lake,
    "another deployment's file": foreign_file,
    "a wrong clock": wrong_clock,
    "a board evicted": board_evicted,
}
"""Those that start no JVM."""

LENGTHY_SLIPS = {"a superseded file": superseded_file, "a mistyped column": mistyped_column}

"""`hitparade check` tries a deployment on a sample. It stores nothing, and changes nothing in Kafka."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

from hitparade.config.model import REQUIRED_FIELDS, Deployment
from hitparade.core.console import counted, printable, progress
from hitparade.core.errors import InputError
from hitparade.core.folders import spark_url
from hitparade.core.home import Home
from hitparade.events.files.staging import stage
from hitparade.ingest.messages import message_reader
from hitparade.ingest.samples import first_rows, latest_offsets, read_records
from hitparade.ingest.survey import AbsentField, Survey, survey
from hitparade.ingest.verdicts import ChartVerdict
from hitparade.runtime.kafka import Broker
from hitparade.runtime.spark.session import spark_for

_SMALL_SAMPLE = 500_000
_MOST_REASONS = 20


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.files:
        found = _check_files(options.files, options.sample, deployment)
    else:
        deployment.require_kafka("sample a topic. Name a file, a folder or a table")
        found = _check_topics(Broker(home.kafka, deployment.kafka), options.sample, deployment)
    if options.format == "json":
        print(json.dumps(asdict(found), indent=2))
    else:
        print("\n".join(map(printable, _lines(found))))
    sys.stdout.flush()
    if not any(chart.counted for chart in found.charts):
        raise InputError("no event of the sample counts on any chart")


def _check_files(files: list[str], size: int, deployment: Deployment) -> Survey:
    # All of each file is read: its last line may be what settles the date order, or gets it refused.
    with stage(files, deployment) as staged:
        size = min(size, staged.rows)
        sample = first_rows(staged, size)
        with (
            spark_for(deployment, lake=False, small=size < _SMALL_SAMPLE) as spark,
            progress(f"Checking {size:,} of {counted(staged.rows, 'row')}"),
        ):
            rows = spark.read.option("__globPaths__", False).parquet(spark_url(sample))
            return survey(rows, deployment, staged.columns)


def _check_topics(broker: Broker, size: int, deployment: Deployment) -> Survey:
    read_messages = message_reader(deployment)
    offsets = latest_offsets(broker, size)
    size = sum(map(len, offsets.values()))
    with (
        spark_for(deployment, lake=True, small=size < _SMALL_SAMPLE) as spark,
        progress(f"Checking the latest {counted(size, 'message')} of {', '.join(broker.settings.topics)}"),
        read_messages(read_records(spark, broker, offsets)) as rows,
    ):
        return survey(rows, deployment)


def _lines(found: Survey) -> Iterator[str]:
    events = counted(found.events, "event")
    duplicates = counted(found.duplicates, "duplicate")
    yield f"{found.read:,} read: {events}, {duplicates}, {found.rejected:,} rejected"
    for kind, count in found.passed_over.items():
        yield f"Passed over {counted(count, kind)}"
    if found.rejects:
        yield from ("", "Rejected")
    for rejects in found.rejects[:_MOST_REASONS]:
        yield _row(rejects.count, rejects.reason)
        for each in rejects.examples:
            yield _row(None, f"  {each.source.partition(':')[2]}:{each.offset}  {each.raw}")
    if others := sum(rejects.count for rejects in found.rejects[_MOST_REASONS:]):
        yield _row(others, "for other reasons, which --format json lists")
    if found.absent_fields:
        yield from ("", "Fields that never have a value")
        yield from map(_absence, found.absent_fields)
    for chart in found.charts:
        yield from ("", f"Chart {chart.chart}", *_chart_lines(chart))


def _absence(absent: AbsentField) -> str:
    facts = [
        f"'{absent.source}' is always empty" if absent.is_empty else f"nothing is named '{absent.source}'"
    ]
    if absent.nearest:
        facts.append(f"the nearest name is '{absent.nearest}'")
    if absent.field in REQUIRED_FIELDS:
        facts.append("every event needs it")
    elif absent.field == "event_id":
        facts.append("without it, copies of an event all count")
    else:
        facts.append(f"used by {', '.join(absent.charts)}" if absent.charts else "no chart uses it")
    return f"  {absent.field}: {'; '.join(facts)}"


def _chart_lines(chart: ChartVerdict) -> Iterator[str]:
    yield _row(chart.counted, "counted")
    for dimension, count in chart.only_under_all.items():
        yield _row(None, f"  {count:,} of them only under {dimension}=all")
    for each in chart.left_out:
        yield _row(each.count, f"{each.reason}: {' '.join(each.detail.split())}")
        yield _row(None, f"  such as {each.example}")


def _row(count: int | None, text: str) -> str:
    return f"{'' if count is None else f'{count:,}':>9}  {text}"

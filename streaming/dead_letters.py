"""Copies rejects to a topic. The quarantine has them too, so no failure here stops the stream."""

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.broker import Broker
from hitparade.console import counted, warn
from hitparade.errors import HitparadeError
from hitparade.lake.erased_rejects import has_any, without_erased_rejects
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.spark.failures import root_cause

_SURE_TO_FIT = 900_000
_ADVICE = "Create the topic and allow this user to write to it, or set `kafka.dead_letters: off`."


class DeadLetters:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._topic = broker, broker.settings.dead_letters
        self._exists = False

    def prepare(self) -> None:
        """At the start, so that a consumer can subscribe before the first reject."""
        try:
            self._ensure()
        except HitparadeError as error:
            warn(f"no dead letters can go to {self._topic}: {error} Rejects are still quarantined. {_ADVICE}")

    def send(self, rejects: DataFrame, count: int) -> None:
        """`rejects` are pinned, and have the columns of their records. Executors write them."""
        if not self._topic:
            return
        try:
            self._ensure()  # the sink would wait for a missing topic until it times out
            self._write(rejects)
        except (HitparadeError, PySparkException, Py4JJavaError) as error:
            self._exists = False
            cause = error if isinstance(error, HitparadeError) else f"{root_cause(error)}."
            warn(
                f"up to {counted(count, 'dead letter')} did not reach {self._topic}: {cause} "
                f"The quarantine has every one. {_ADVICE}"
            )

    def _ensure(self) -> None:
        if not self._exists:
            self._broker.ensure_dead_letters()
            self._exists = True

    def _write(self, rejects: DataFrame) -> None:
        letters = rejects.select("key", "value", _headers().alias("headers"))
        key, value = (F.coalesce(F.octet_length(name), F.lit(0)) for name in ("key", "value"))
        usual, large = letters.where(key + value <= _SURE_TO_FIT), letters.where(key + value > _SURE_TO_FIT)
        # One that the topic refuses ends the write, and must not take the usual ones with it.
        for part in [usual] if large.isEmpty() else [usual, large]:
            part.write.format("kafka").options(**self._broker.sink_options, topic=self._topic).save()


def mailable(rejects: DataFrame, lake: Lake) -> DataFrame:
    """Without those of erased people. A letter keeps its record's key, which is often a user's id."""
    if not (hashes := {each for until in read_moderation(lake).kept_out.values() for each in until}):
        return rejects
    key = F.make_valid_utf8(F.col("key").cast("string"))
    return without_erased_rejects(rejects, lake).where(~has_any(F.array(key), hashes))


def _headers() -> Column:
    source = F.split("log_source", ":")
    values = {
        "reason": F.col("reason"),
        "topic": source[1],
        "partition": source[2],
        "offset": F.col("log_offset"),
        "timestamp": F.unix_millis("timestamp"),
    }
    return F.array(
        *(
            F.struct(F.lit(f"hitparade.{name}").alias("key"), v.cast("string").cast("binary").alias("value"))
            for name, v in values.items()
        )
    )

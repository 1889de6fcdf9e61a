"""The service's answer for a message is what the stream will make of the message that it sends on."""

from random import Random
from typing import NamedTuple

import pytest

from hitparade.events.http.bodies import BodyError, single_event
from hitparade.service.admission import Admission, Admitted, Refused
from support.odd_messages import SETTINGS, cleaned, messages_for, setting


def with_time(message, deployment):
    """No other key is spelled like this one, so it is the one that counts."""
    return message.rstrip()[:-1] + f', "\\t{deployment.fields["ts"].source}\\t": 1000000000}}'.encode()


class Trial(NamedTuple):
    deployment: object
    arrival: int
    verdicts: dict
    """The service's, by message."""
    rows: dict
    """The stream's, by message."""

    def having(self, kind):
        chosen = {message: each for message, each in self.verdicts.items() if isinstance(each, kind)}
        assert len(chosen) > 20
        return chosen.items()

    def reason(self, message):
        """The stream's, were a missing time stamped."""
        reason = self.rows[message]["_reason"]
        if reason == f"{self.deployment.fields['ts'].source} is missing":
            return self.rows[with_time(message, self.deployment)]["_reason"]
        return reason


@pytest.fixture(scope="module", params=SETTINGS)
def trial(request):
    deployment, arrival = setting(request.param)
    verdicts = {}
    events = {}
    for message in messages_for(deployment, arrival, Random(request.param)):
        try:
            events[message] = single_event(message)
        except BodyError as error:
            verdicts[message] = error
    verdicts |= zip(events, Admission(deployment).judge(list(events.values()), arrival), strict=True)
    stamped = [
        verdict.message if isinstance(verdict, Admitted) else with_time(message, deployment)
        for message, verdict in verdicts.items()
    ]
    messages = [*verdicts, *stamped]
    rows = dict(zip(messages, cleaned(messages, deployment, arrival), strict=True))
    return Trial(deployment, arrival, verdicts, rows)


def assert_none(differences):
    lines = [" | ".join(ascii(part)[:250] for part in each) for each in differences]
    assert not lines, "\n".join([f"{len(lines)} differences", *lines[:25]])


def test_a_refused_body_is_no_event_to_the_stream(trial):
    reasons = ("an empty message", "not UTF-8", "not a JSON object")
    assert_none(
        (message, error, trial.reason(message))
        for message, error in trial.having(BodyError)
        if not (trial.reason(message) or "").startswith(reasons)
    )


def test_a_refusal_has_the_streams_reason(trial):
    assert_none(
        (message, refused.reason, trial.reason(message))
        for message, refused in trial.having(Refused)
        if refused.reason != trial.reason(message)
    )


def test_the_stream_reads_an_admitted_message_to_the_same_ids_and_type(trial):
    assert_none(
        (message, admitted[:3], row["_reason"], row["event_id"], row["item_id"], row["type"])
        for message, admitted in trial.having(Admitted)
        for row in [trial.rows[admitted.message]]
        if (row["_reason"], row["event_id"], row["item_id"], row["type"]) != (None, *admitted[:3])
    )


def test_stamps_fill_in_what_is_missing_and_change_nothing_else(trial):
    differences = []
    for message, admitted in trial.having(Admitted):
        expected = dict(trial.rows[message])
        if expected["_reason"] == f"{trial.deployment.fields['ts'].source} is missing":
            expected |= {"ts": trial.arrival, "_reason": None, "_raw": None}
        if expected["event_id"] == "fallback":
            expected["event_id"] = admitted.event_id
        if changed := trial.rows[admitted.message].items() ^ expected.items():
            differences.append((message, changed))
    assert_none(differences)


def test_an_entry_of_a_batch_is_judged_as_a_body_of_its_own(trial):
    def outcome(verdict):
        return verdict if isinstance(verdict, Refused) else (verdict.item_id, verdict.type)

    admission = Admission(trial.deployment)
    alone = [each for each in trial.having((Admitted, Refused)) if not each[0].startswith(b"\xef")]
    # Short batches, because one NaN sends a whole batch to the slower parser.
    batches = [b",".join(dict(alone[first : first + 20])) for first in range(0, len(alone), 20)]
    verdicts = [each for batch in batches for each in admission.many(b"[%s]" % batch, trial.arrival)]
    assert_none(
        (message, expected, actual)
        for (message, expected), actual in zip(alone, verdicts, strict=True)
        if outcome(expected) != outcome(actual)
    )

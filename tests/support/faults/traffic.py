"""What runs beside the pipeline: a producer, a reader, and a file that takes up the disk."""

import json
import random
import time
from contextlib import closing, suppress
from threading import Event, Lock, Thread

from kafka import KafkaProducer
from redis import Redis, RedisError

from hitparade.core.errors import HitparadeError
from hitparade.serving.keys import Keys
from support.topics import produce


class Repeating:
    def __init__(self, seconds):
        self.pause = Lock()
        self._stopping = Event()
        self._seconds = seconds
        self._failure = None
        self._thread = Thread(target=self._run, daemon=True)

    def _run(self):
        try:
            while not self._stopping.wait(self._seconds):
                with self.pause:
                    self.step()
        except Exception as error:
            self._failure = error

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        if self._failure:
            raise self._failure


class Traffic(Repeating):
    """Late events, ties and copies. What Kafka did not acknowledge is sent again."""

    def __init__(self, site, seed):
        super().__init__(2)
        self._site = site
        self._rng = random.Random(seed)
        self._waiting = []
        self.made = {}
        self.acknowledged = {}

    def step(self):
        self._waiting += [self._event() for _ in range(6)]
        with suppress(HitparadeError):
            self.send(self._waiting)
            self._waiting = []

    def send(self, events):
        with self._site.broker.producer() as send:
            send((event["item_id"], _message(event)) for event in events)
        self.acknowledged |= {event["event_id"]: event for event in events}

    def overtake(self, partitions):
        """Sends copies of one event until each partition is longer than it was."""
        event = self._new_event()
        with closing(KafkaProducer(bootstrap_servers=self._site.home.kafka)) as producer:
            for each in partitions:
                for _ in range(each.end_offset + 1):
                    producer.send(each.topic, _message(event), partition=each.number)
            producer.flush()

    def poison(self, message):
        produce(self._site, message)

    def _event(self):
        is_copy = self.made and self._rng.random() < 0.15
        return self._rng.choice(list(self.made.values())[-20:]) if is_copy else self._new_event()

    def _new_event(self):
        rng = self._rng
        event = {
            "event_id": f"e{len(self.made)}",
            "item_id": rng.choice(["a", "b", "É", "x:{y}"]),
            "shop": rng.choice(["us", "de", None]),
            "points": rng.choice([1, 2, 3, 4, 6, 12, 12, -6, len(self.made) // 20]),
            "ts": int(time.time()) - rng.choice([5, 5, 600, 7000, 26 * 3600]),
        }
        self.made[event["event_id"]] = event
        return event


def _message(event):
    """A field is also read under its own name, so only a column with another name can be mistyped."""
    return json.dumps({"score" if key == "points" else key: value for key, value in event.items()}).encode()


class Filler(Repeating):
    """It goes on, since a job that deletes a file makes room."""

    def __init__(self, path):
        super().__init__(0.1)
        self._path = path

    def step(self):
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))


class Reader(Repeating):
    """Keeps every state in which it saw a board, and each time that a version went back."""

    def __init__(self, site, boards):
        super().__init__(0.1)
        self._redis = Redis.from_url(site.home.redis_url, decode_responses=True)
        self._keys = {board: Keys(site.name).board(*board[:2], board[2:]) for board in boards}
        self._latest = {}
        self.seen = set()
        self.setbacks = []

    def step(self):
        for board, key in self._keys.items():
            with suppress(RedisError):
                if fields := self._redis.hgetall(key):
                    self.seen.add((board, fields["version"], int(fields["as_of"]), fields["top"]))
                    if fields["version"] < self._latest.get(board, ""):
                        self.setbacks.append((board, self._latest[board], fields["version"]))
                    self._latest[board] = fields["version"]

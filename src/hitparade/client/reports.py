"""Gathers reads, and reports them for heat in one batch."""

from threading import Lock

from hitparade.client.memory import Memory
from hitparade.serving.addresses import Address
from hitparade.serving.heat import report_reads
from hitparade.serving.keys import Keys
from hitparade.serving.plans import Plan

REPORT_EVERY_S = 1

_MOST_DOUBTFUL = 1000


class Reports:
    """Holds the reads since the last report. Threads may share it."""

    def __init__(self, keys: Keys, memory: Memory) -> None:
        self._keys = keys
        self._memory = memory
        self._lock = Lock()
        self._sure: set[str] = set()
        self._doubtful: set[Address] = set()

    def add(self, address: Address) -> None:
        with self._lock:
            if self._memory.has_board(address.key):
                self._sure.add(address.key)
            elif len(self._doubtful) < _MOST_DOUBTFUL:
                self._doubtful.add(address)

    def send(self) -> Plan[None]:
        with self._lock:
            sure = self._sure
            doubtful = self._doubtful
            self._sure = set()
            self._doubtful = set()
        yield from report_reads(self._keys, self._memory.manifest, doubtful, sure)

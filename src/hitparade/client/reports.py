"""Gathers reads, and reports them for heat in one batch."""

from threading import Lock

from hitparade.client.memory import Memory
from hitparade.serving.addresses import Address
from hitparade.serving.keys import Keys
from hitparade.serving.links import Plan, one

REPORT_EVERY_S = 1

_MOST_DOUBTFUL = 1000


class Reports:
    """Only segments that have a board are reported, so made-up dimension values cannot grow Redis."""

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
            read = self._sure
            doubtful = self._doubtful
            self._sure = set()
            self._doubtful = set()
        charts = self._memory.manifest.charts if self._memory.manifest else {}
        siblings = [
            (sibling, each.key)
            for each in doubtful
            if each.chart in charts
            for sibling in self._keys.boards(each.chart, charts[each.chart]["windows"], each.values)
        ]
        if siblings:
            exists = yield from one("SMISMEMBER", self._keys.index, *(sibling for sibling, _ in siblings))
            read |= {key for (_, key), known in zip(siblings, exists, strict=True) if known}
        if read:
            yield from one("SADD", self._keys.reads, *read)

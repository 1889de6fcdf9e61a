"""Reads charts straight from Redis, and writes through the service. The names below are public.

with Client("appstore", "redis://127.0.0.1:6379") as client:
    board = client.top("free", "daily", k=10, country="us")
"""

from hitparade.client.asynchronous import AsyncClient
from hitparade.client.blocking import Client
from hitparade.client.results import (
    BatchReceipt,
    Board,
    Chart,
    Counter,
    CounterHour,
    Entry,
    Leaderboard,
    Player,
    PlayerRank,
    Rank,
    Receipt,
    RefusedEvent,
)
from hitparade.client.writers import AsyncWriter, Writer
from hitparade.core.errors import CounterOverflowError, UnavailableError

__all__ = [
    "AsyncClient",
    "AsyncWriter",
    "BatchReceipt",
    "Board",
    "Chart",
    "Client",
    "Counter",
    "CounterHour",
    "CounterOverflowError",
    "Entry",
    "Leaderboard",
    "Player",
    "PlayerRank",
    "Rank",
    "Receipt",
    "RefusedEvent",
    "UnavailableError",
    "Writer",
]

"""Reads charts straight from Redis, with no Spark and no HTTP. The names below are public.

with Client("appstore", "redis://127.0.0.1:6379") as client:
    board = client.top("free", "daily", k=10, country="us")
"""

from hitparade.client.asynchronous import AsyncClient
from hitparade.client.blocking import Client
from hitparade.client.results import (
    Board,
    Chart,
    Counter,
    CounterHour,
    Entry,
    Leaderboard,
    Player,
    PlayerRank,
    Rank,
)
from hitparade.core.errors import CounterOverflowError, UnavailableError

__all__ = [
    "AsyncClient",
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
    "UnavailableError",
]

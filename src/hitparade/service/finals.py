"""Reads a final board from Redis, or else from the lake."""

from hitparade.client.memory import Fetched
from hitparade.client.sources import AsyncSource
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.service.bodies import Schema
from hitparade.service.lake_reader import LakeReader
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.addresses import Address
from hitparade.serving.finals.archive import stored_final
from hitparade.serving.finals.periods import NoFinalError

PERIOD_SCHEMA: Schema = {
    "type": "string",
    "description": "A final board: `previous`, or a period's name or first day",
}


async def read_final(source: AsyncSource, lake: LakeReader, period: str, address: Address) -> Fetched:
    try:
        return await source.ask(lambda: source.memory.fetch_final(address, period))
    except UndefinedBoardError:
        raise
    except (UnavailableError, NoFinalError) as error:
        refusal = error
    try:
        return Fetched(await lake.ask(lambda tables: stored_final(tables, address, period)))
    except HitparadeError as error:
        # A service that cannot reach the lake still knows from Redis that a period is open.
        stands = isinstance(refusal, NoFinalError) and not isinstance(error, NoFinalError)
        raise refusal if stands else error from None

"""Makes the application of one worker, which follows changes of the deployment until it ends."""

import asyncio
import gc
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from types import FrameType

from starlette.applications import Starlette
from starlette.exceptions import HTTPException

from hitparade.config.model import Deployment
from hitparade.core.home import Home
from hitparade.service.handover import Handover
from hitparade.service.troubles import report
from hitparade.service.worker import Worker

_OBJECTS_PER_COLLECTION = 50_000
_LOOK_EVERY_S = 0.2


def create_app(
    handover: Handover, home: Home, redis_url: str, supervisor: int | None, is_trial: bool
) -> Starlette:
    """Returns the application. If `supervisor` gives a process id, the worker ends with that process."""
    worker = Worker(handover.latest(), home, redis_url, is_trial=is_trial)

    def serve(deployment: Deployment) -> None:
        app.router.routes = worker.serve(deployment)
        # A full collection would walk every imported module, and hold up all requests meanwhile.
        # So there is one now, which frees the caches of the routes before, and then no more of those objects.
        gc.unfreeze()
        gc.collect()
        gc.freeze()

    async def follow(served: Deployment) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            try:
                if (latest := handover.latest()) is not served:
                    serve(latest)
                    served = latest
            except Exception as error:  # whatever it is, the routes that there are go on
                report(f"A worker cannot take up the new deployment: {error}")

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        serve(deployment := handover.latest())
        for number in (signal.SIGINT, signal.SIGTERM):
            _also_on(number, worker.stop_waiting)
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        tasks = asyncio.create_task(_end_with(supervisor)), asyncio.create_task(follow(deployment))
        yield
        for task in tasks:
            task.cancel()
        await worker.close()

    app = Starlette(lifespan=lifespan, exception_handlers={HTTPException: worker.no_route})
    app.router.redirect_slashes = False
    return app


def _also_on(number: signal.Signals, action: Callable[[], None]) -> None:
    """uvicorn tells an application of a shutdown only after its requests have ended, as updates never do."""
    loop = asyncio.get_running_loop()
    uvicorns = signal.getsignal(number)

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(action)
        if callable(uvicorns):
            uvicorns(number, frame)

    signal.signal(number, handle)


async def _end_with(supervisor: int | None) -> None:
    """Ends this worker once its supervisor is gone, since one that is killed cannot free the port."""
    if supervisor:
        while os.getppid() == supervisor:
            await asyncio.sleep(1)
        signal.raise_signal(signal.SIGTERM)

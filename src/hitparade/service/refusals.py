"""Decides what a caller is told of an error."""

from hitparade.core.errors import HitparadeError, ParameterError, UnknownNameError
from hitparade.service.bodies import DetailMembers
from hitparade.service.replies import RefusalError
from hitparade.service.troubles import report
from hitparade.serving.absence import LostError, UndefinedBoardError
from hitparade.serving.finals.periods import NoFinalError
from hitparade.serving.refusals import NoRedisError


def refusal_of(error: RefusalError | HitparadeError) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, ParameterError):
        is_missing = isinstance(error, UnknownNameError) and error.field in ("chart", "window", "season")
        is_missing |= isinstance(error, NoFinalError)
        details: DetailMembers = {} if error.valid is None else {"valid": error.valid}
        return RefusalError(404 if is_missing else 400, str(error), error.field, **details)
    report(str(error))
    if isinstance(error, LostError | UndefinedBoardError):  # The others may name a server or a path.
        return RefusalError(503, str(error))
    if isinstance(error, NoRedisError):
        return RefusalError(503, "Redis is not answering", redis=False)
    return RefusalError(503, "this is not available now: a store cannot be read, or holds nothing yet")

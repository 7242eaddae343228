"""An exception for each of the library's statuses, in Python's usual families."""

from .values import Result, Status


class Error(OSError):
    """The base of them all. Its text names the cause and the cure."""

    status: Status = "failed"
    result: Result | None = None
    """That of the transfer which failed, if one did."""


class TimedOutError(Error, TimeoutError):
    """The time ran out."""

    status = "timed_out"


class TruncatedError(Error):
    """The message was longer than its receive, which holds its start; result.size is its length."""

    status = "truncated"


class CancelledError(Error, ConnectionAbortedError):
    """It was taken back by a cancel, or by a close or abort on this side."""

    status = "cancelled"


class ClosedError(Error, ConnectionError, EOFError):
    """The peer, or this side, has closed."""

    status = "closed"


class DisconnectedError(Error, ConnectionResetError):
    """The peer died, aborted or went silent, or closed and some message is missing."""

    status = "disconnected"


class BusyError(Error):
    """The address or the object is in use, or a limit has been reached."""

    status = "busy"


class UnsupportedError(Error):
    """This transport or this machine lacks the feature."""

    status = "unsupported"


class InvalidArgumentError(Error, ValueError):
    """The call was wrong, and had no effect."""

    status = "invalid_argument"


class FailedError(Error):
    """A resource was refused, a device failed to copy, or the peer broke the protocol."""


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}
_USUAL_REASONS = {
    "timed_out": "the time ran out",
    "cancelled": "it was taken back by a cancel, or by a close or abort on this side",
}


def error_for(status: Status, reason: str, result: Result | None) -> Error:
    """The exception for a status other than "ok"."""
    if status == "truncated" and result is not None:
        reason = f"a message of {result.size} bytes was longer than its receive, which holds its start"
    error = _BY_STATUS[status](reason or _USUAL_REASONS.get(status, status))
    error.result = result
    return error

"""What calls report. Their namesakes in the C++ headers explain each field."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "timed_out", "truncated", "cancelled", "closed", "disconnected", "busy", "unsupported",
                 "invalid_argument", "failed"]
Route = Literal["none", "direct", "buffered", "mapped", "in_place", "staged"]


@dataclass(slots=True)
class Result:
    """How a transfer ended. It is true only if its status is "ok"."""

    status: Status
    size: int
    """The length moved; after "truncated", the message's true length."""
    note: int
    """The number that the sender attached."""
    route: Route
    """The way that the bytes really took."""
    previous: int
    """What the word of an atomic held before."""

    def __bool__(self) -> bool:
        return self.status == "ok"


@dataclass(frozen=True)
class Stats:
    """Counts of an endpoint's messages."""

    sent: int
    received: int
    delivered: int
    lost: int
    dropped: int
    writes_lost: bool
    bytes_sent: int
    bytes_received: int
    sent_by_route: dict[Route, int]
    received_by_route: dict[Route, int]


@dataclass(frozen=True)
class ListenerStats:
    """Counts of who has come to a listener. `refused` is the sum of those after it."""

    accepted: int
    refused: int
    not_hetcomm: int
    wrong_version: int
    wrong_secret: int
    wrong_user: int
    disagreed: int
    unfinished: int
    failed: int


@dataclass(frozen=True)
class Capabilities:
    """What an endpoint turned out to be."""

    transport: str
    delivery: Literal["reliable", "unreliable"]
    max_message: int
    features: dict[str, Literal["absent", "emulated", "native"]]


@dataclass(frozen=True)
class Peer:
    """Who is at the other end. The process is known only on shm and thread."""

    address: str
    pid: int | None
    uid: int | None

"""Messages, one-sided access and topics between threads, processes, hosts and devices.

    with hetcomm.connect("shm://camera", timeout=5) as endpoint:
        endpoint.send(array)
        reply = endpoint.recv()

Timeouts are in seconds, and None waits for ever. For asyncio, see hetcomm.aio.
"""

from ._native import (Block, Buffer, Connector, Endpoint, Group, Listener, Loan, Poller, Publisher, Remote, Request,
                      Sample, Subscriber, configure_library_thread, connect, copy, from_dlpack, list_devices, version,
                      wait_any)
from .errors import (BusyError, CancelledError, ClosedError, DisconnectedError, Error, FailedError,
                     InvalidArgumentError, TimedOutError, TruncatedError, UnsupportedError)
from .values import Capabilities, ListenerStats, Peer, Result, Stats

__version__ = version()

__all__ = [
    "Block", "Buffer", "BusyError", "CancelledError", "Capabilities", "ClosedError", "Connector", "DisconnectedError",
    "Endpoint", "Error", "FailedError", "Group", "InvalidArgumentError", "Listener", "ListenerStats", "Loan", "Peer",
    "Poller", "Publisher", "Remote", "Request", "Result", "Sample", "Stats", "Subscriber", "TimedOutError",
    "TruncatedError", "UnsupportedError", "configure_library_thread", "connect", "copy", "from_dlpack", "list_devices",
    "version", "wait_any",
]

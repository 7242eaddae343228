"""hetcomm for asyncio. The event loop watches the descriptor of one Poller, so waiting takes no thread.

    async with await hetcomm.aio.connect("shm://camera", timeout=5) as endpoint:
        await endpoint.send(array)
        reply = await endpoint.recv()

Limit a wait with asyncio.timeout. A receive that is cancelled loses nothing.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native
from ._watcher import Watch
from .errors import ClosedError, Error, InvalidArgumentError, TimedOutError, error_for
from .values import Result

if TYPE_CHECKING:
    from ._native import Message

__all__ = ["Endpoint", "Listener", "Subscriber", "connect", "run"]

# While it closes, an endpoint looks this often at what the peer has received, and gives up after so many idle looks.
_LOOK_INTERVAL = 0.005
_IDLE_LOOKS = 20


async def _result_of(request: _native.Request, if_cancelled: Callable[[Result | None], None],
                     take_back: bool = True) -> Result:
    """Awaits a started request. If the task is cancelled, so is the request, unless `take_back` is false. Then
    `if_cancelled` gets its result, or None if it has none yet."""
    with Watch(request) as watch:
        try:
            return await watch.event()
        except asyncio.CancelledError:
            result = watch.result
            if result is None and take_back:
                request.cancel()
                try:
                    result = request.wait(0)
                except Error as error:
                    result = None if isinstance(error, TimedOutError) else error.result
            if_cancelled(result)
            raise


async def run(request: _native.Request, note: int = 0) -> Result:
    """Starts a request and gives its Result, whatever the status.

    Cancelling the task cancels the request. If that is too late, it takes effect, and may have been closed.
    """
    request.start(note)
    return await _result_of(request, lambda result: request.close() if result is None else None)


def _contents(buffer: Message | _native.Room, size: int) -> bytes:
    return buffer.take() if isinstance(buffer, _native.Room) else _native.gather(buffer, size)


class Endpoint:
    """A hetcomm.Endpoint whose waits are coroutines. Tasks take turns to send, and to receive."""

    def __init__(self, endpoint: _native.Endpoint) -> None:
        self.blocking = endpoint
        """The endpoint itself: for its stats, its peer, and one-sided access."""
        self._is_stream = endpoint.capabilities().features["messages"] == "absent"
        self._sending = asyncio.Lock()
        self._receiving = asyncio.Lock()
        self._room = _native.Room()  # It outlasts a cancelled recv, so that polling for a long message allocates once.
        self._kept: tuple[bytes, Result] | None = None  # What a cancelled receive had already got.
        self._unfinished: tuple[_native.Request, Message | _native.Room] | None = None  # Too far along to take back.
        self._has_given_up_a_send = False
        self._has_told_of_loss = False

    async def send(self, data: Message, note: int = 0) -> int:
        """Sends one message. If the task is cancelled, the peer gets all of it or none."""
        async with self._sending:
            with contextlib.closing(self.blocking.prepare_send(data)) as request:
                request.start(note)
                result = await _result_of(request, self._note_cancelled_send)
        self._has_told_of_loss |= result.status == "closed"
        return self._checked(result).size

    async def recv(self) -> bytes:
        """The next message, of whatever length."""
        return (await self.recvmsg())[0]

    async def recvmsg(self) -> tuple[bytes, int]:
        """The next message, and its note."""
        async with self._receiving:
            await self._finish_cancelled_receive()
            if self._kept is not None:
                (data, result), self._kept = self._kept, None
                return data, self._checked(result).note
            note = (await self._receive(self._room)).note
            return self._room.take(), note

    async def recv_into(self, buffer: Message) -> int:
        """Receives the next message into an array, a tensor or a Block. Returns its length."""
        return (await self.recvmsg_into(buffer)).size

    async def recvmsg_into(self, buffer: Message) -> Result:
        """As recv_into, but gives the whole Result."""
        async with self._receiving:
            await self._finish_cancelled_receive()
            if self._kept is None:
                return await self._receive(buffer)
            data, result = self._kept
            size = _native.scatter(buffer, data)
            self._kept = None
            if size < result.size and self._is_stream:
                self._kept = data[size:], dataclasses.replace(result, size=result.size - size)
                return dataclasses.replace(result, size=size)
            return self._checked(result if size == result.size else dataclasses.replace(result, status="truncated"))

    async def close(self, timeout: float | None = None) -> None:
        """Drains, and tells the peer. It always closes, and raises if something may be lost.

        The library's own draining cannot be awaited. If a peer on the network has stopped receiving with messages still
        to take, that is left to the loop's executor.
        """
        loop = asyncio.get_running_loop()
        deadline = None if timeout is None else loop.time() + timeout
        self._has_told_of_loss = True
        try:
            if await self._is_drained(deadline):
                self.blocking.close(_LOOK_INTERVAL)
            else:
                await asyncio.to_thread(self.blocking.close, None if deadline is None else deadline - loop.time())
        except asyncio.CancelledError:
            self.blocking.abort()
            raise

    def abort(self) -> None:
        """Ends it now: waits raise hetcomm.CancelledError, and the peer's raise DisconnectedError."""
        self._has_told_of_loss = True
        self.blocking.abort()

    async def __aenter__(self) -> Endpoint:
        return self

    async def __aexit__(self, kind: object, value: object, traceback: object) -> None:
        if kind is None and not self._has_told_of_loss:
            await self.close()
        else:
            with contextlib.suppress(Error):
                await self.close(1)

    def _checked(self, result: Result) -> Result:
        if result:
            return result
        self._has_told_of_loss |= result.status == "disconnected"
        raise error_for(result.status, "" if result.status == "cancelled" else self.blocking.reason(), result)

    def _note_cancelled_send(self, result: Result | None) -> None:
        self._has_given_up_a_send |= result is None

    async def _receive(self, buffer: Message | _native.Room) -> Result:
        if isinstance(buffer, _native.Room):
            request = buffer.prepare_recv(self.blocking)
        else:
            request = self.blocking.prepare_recv(buffer)
        request.start()
        return self._checked(await self._await_receive(request, buffer))

    async def _finish_cancelled_receive(self) -> None:
        if self._unfinished is not None:
            request, buffer = self._unfinished
            self._keep(buffer, await self._await_receive(request, buffer))

    async def _await_receive(self, request: _native.Request, buffer: Message | _native.Room) -> Result:
        # Closing the request leaves a stream's bytes so far to the next receive, which goes on to fill its memory.
        # One on a device could not go on from the middle.
        take_back = not self._is_stream or (not isinstance(buffer, _native.Room) and _native.is_on_device(buffer))

        def if_cancelled(result: Result | None) -> None:
            if result is not None:
                self._keep(buffer, result)
            elif take_back:
                self._unfinished = request, buffer

        self._unfinished = None
        try:
            return await _result_of(request, if_cancelled, take_back)
        finally:
            if self._unfinished is None:
                request.close()

    def _keep(self, buffer: Message | _native.Room, result: Result) -> None:
        if result.status in ("ok", "truncated"):
            self._kept = _contents(buffer, result.size), result
        elif result.status == "cancelled" and result.size != 0 and self._is_stream:
            self._kept = _contents(buffer, result.size), dataclasses.replace(result, status="ok")

    async def _is_drained(self, deadline: float | None) -> bool:
        """Waits while the peer is receiving. True if closing will now not wait."""
        try:
            async with asyncio.timeout_at(deadline), self._sending:  # Other tasks' sends go first.
                self.blocking.flush(0)
        except TimeoutError:
            return False
        except InvalidArgumentError:  # A write was lost, which is said only once.
            with contextlib.suppress(Error):
                self.blocking.close(_LOOK_INTERVAL)
            raise
        except Error:
            return True  # It has ended, and closing says whether anything was lost.
        if self._has_given_up_a_send:
            return False
        capabilities = self.blocking.capabilities()
        if capabilities.transport in ("shm", "thread") or capabilities.delivery == "unreliable":
            return True
        delivered, idle_looks = 0, 0
        while (stats := self.blocking.stats()).delivered < stats.sent:
            idle_looks = idle_looks + 1 if stats.delivered == delivered else 0
            delivered = stats.delivered
            if idle_looks == _IDLE_LOOKS or (deadline is not None and asyncio.get_running_loop().time() >= deadline):
                return False
            await asyncio.sleep(_LOOK_INTERVAL)
        return True


async def connect(address: str, timeout: float | None = None, **options: Any) -> Endpoint:
    """As hetcomm.connect."""
    connector = _native.Connector(address, timeout, **options)
    try:
        while (endpoint := connector.try_connect()) is None:
            with Watch(connector) as watch:
                await watch.event()
    finally:
        connector.abort()
    return Endpoint(endpoint)


class Listener:
    """A hetcomm.Listener whose accept is a coroutine."""

    def __init__(self, address: str, **options: Any) -> None:
        self.blocking = _native.Listener(address, **options)
        self.address = self.blocking.address
        self._accepting = asyncio.Lock()

    async def accept(self) -> Endpoint:
        """The next peer."""
        async with self._accepting:
            while True:
                with Watch(self.blocking) as watch:
                    await watch.event()
                if (endpoint := self.blocking.try_accept()) is not None:
                    return Endpoint(endpoint)

    def close(self) -> None:
        """Frees the address. Every accept, also one that is waiting, then raises hetcomm.CancelledError."""
        self.blocking.close()

    def __enter__(self) -> Listener:
        return self

    def __exit__(self, kind: object, value: object, traceback: object) -> None:
        self.close()


class Subscriber:
    """Awaits the frames of a hetcomm.Subscriber. `async for` yields them until the publisher has closed."""

    def __init__(self, subscriber: _native.Subscriber) -> None:
        self.blocking = subscriber
        self._taking = asyncio.Lock()

    async def take(self) -> _native.Sample:
        """The next Sample."""
        async with self._taking:
            while True:
                with Watch(self.blocking) as watch:
                    await watch.event()
                with contextlib.suppress(TimedOutError):
                    return self.blocking.take(0)

    def __aiter__(self) -> Subscriber:
        return self

    async def __anext__(self) -> _native.Sample:
        try:
            return await self.take()
        except ClosedError:
            raise StopAsyncIteration from None

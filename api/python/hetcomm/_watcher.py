"""Turns a Poller's events into futures. Each event loop has one Poller, whose descriptor it watches."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import weakref

from . import _native
from .errors import InvalidArgumentError
from .values import Result

Source = _native.Request | _native.Listener | _native.Connector | _native.Subscriber


class _Watcher:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.poller = _native.Poller()
        self.keys = itertools.count()
        # Weak, since a watch refers to the loop, which must be able to go.
        self.watches: weakref.WeakValueDictionary[int, Watch] = weakref.WeakValueDictionary()
        loop.add_reader(self.poller.fileno(), self.hand_over)

    def hand_over(self) -> None:
        for key, result in self.poller.wait(0):
            if (watch := self.watches.get(key)) is not None:
                watch.note(result)


_watchers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Watcher] = weakref.WeakKeyDictionary()


class Watch:
    """Has a source in the running loop's Poller for the length of a `with` block, and awaits its first event."""

    def __init__(self, source: Source) -> None:
        loop = asyncio.get_running_loop()
        if loop not in _watchers:
            _watchers[loop] = _Watcher(loop)
        self._watcher = _watchers[loop]
        self._source = source
        self._key = next(self._watcher.keys)
        self._future: asyncio.Future[Result] = loop.create_future()
        self.result: Result | None = None
        """The event, also if it came too late for a task that was cancelled."""

    def __enter__(self) -> Watch:
        self._watcher.poller.add(self._source, self._key)
        self._watcher.watches[self._key] = self
        return self

    def __exit__(self, kind: object, value: object, traceback: object) -> None:
        self._watcher.watches.pop(self._key, None)
        with contextlib.suppress(InvalidArgumentError):  # Closing a request has removed it.
            self._watcher.poller.remove(self._source)

    def event(self) -> asyncio.Future[Result]:
        return self._future

    def note(self, result: Result) -> None:
        self.result = result
        if not self._future.done():
            self._future.set_result(result)

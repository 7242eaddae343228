"""What the tests of the Python package share."""

import itertools
import os
import subprocess
import sys
import textwrap
import unittest
from collections.abc import Iterator
from typing import Any

import hetcomm

PATIENCE = 60
_numbers = itertools.count()


def address_on(scheme: str) -> str:
    if scheme in ("shm", "thread"):
        return f"{scheme}://python-{os.getpid()}-{next(_numbers)}"
    return f"{scheme}://127.0.0.1:0"


def pair(scheme: str = "shm", **options: Any) -> tuple[hetcomm.Endpoint, hetcomm.Endpoint]:
    """A client and its server, connected in one thread."""
    with hetcomm.Listener(address_on(scheme), **options) as listener:
        connector = hetcomm.Connector(listener.address, PATIENCE, **options)
        client = server = None
        while client is None or server is None:
            client = client or connector.try_connect()
            server = server or listener.try_accept()
        return client, server


class Test(unittest.TestCase):
    def pairs(self) -> Iterator[tuple[hetcomm.Endpoint, hetcomm.Endpoint]]:
        return (pair(scheme) for scheme in ("shm", "tcp"))

    def output_of(self, program: str, **variables: str) -> str:
        """Of a new interpreter, which must end well and in silence."""
        done = subprocess.run([sys.executable, "-B", "-X", "dev", "-c", textwrap.dedent(program)], capture_output=True,
                              text=True, env=os.environ | variables, cwd=os.path.dirname(__file__), timeout=120)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

"""Each language with each other one. Usage: languages_test.py BUILD [LANGUAGE...]

Every language has a program `peer ROLE ADDRESS`, which checks what it gets. A role that listens prints its address.

server, client: the client sends 12 doubles, 1 to 12, with the note 7, and gets them back doubled, with the note 8. It
sends 2**18 32-bit integers that count from 0. The server sends the token of four 64-bit words; the client writes 5 and
6 to the middle two, adds 10 to the first of those, reads both back, and closes. The server then looks at them too.

publisher, subscriber: five frames of 1,000 32-bit integers, which like the note are 100 more than the sequence.
"""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import unittest
from pathlib import Path

BUILD = Path(sys.argv[1])
LANGUAGES = sys.argv[2:]
PROGRAMS = {language: [BUILD / f"tests/peer_{language}"] for language in LANGUAGES}
PROGRAMS["python"] = [sys.executable, Path(__file__).with_name("peer.py")]


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class Languages(unittest.TestCase):
    def pair_up(self, listening, connecting):
        addresses = (f"shm://languages-{os.getpid()}", "tcp://127.0.0.1:0")
        for (first, second), address in itertools.product(itertools.permutations(LANGUAGES, 2), addresses):
            with self.subTest(f"{first} {listening}, {second} {connecting}, {address}"):
                with running(*PROGRAMS[first], listening, address) as listener:
                    bound = listener.stdout.readline().strip()
                    subprocess.run([*PROGRAMS[second], connecting, bound], check=True, timeout=120)
                    self.assertEqual(listener.wait(120), 0)

    def test_messages_and_one_sided_access(self):
        self.pair_up("server", "client")

    def test_topics(self):
        self.pair_up("publisher", "subscriber")

    def test_the_halo_exchange_agrees_with_the_serial_result(self):
        with contextlib.ExitStack() as probes:
            ports = [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]
        for addresses in ([f"tcp://127.0.0.1:{port}" for port in ports], [f"shm://halo-{port}" for port in ports]):
            with self.subTest(addresses[0]), contextlib.ExitStack() as stack:
                ranks = [stack.enter_context(running(BUILD / "examples/halo_exchange", str(rank), *addresses))
                         for rank in range(4)]
                self.assertEqual([rank.wait(120) for rank in ranks], [0] * 4)
                self.assertEqual(ranks[0].stdout.read(), "four ranks agree with the serial result after 100 steps\n")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])

"""Runs each example, unchanged, on every address between processes that has its features."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

EXAMPLES = Path(sys.argv.pop(1))
ECHO_SERVERS = ("echo_server", "asio_echo_server")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def addresses(*schemes):
    for scheme in schemes:
        yield f"shm://example-{os.getpid()}" if scheme == "shm" else f"{scheme}://127.0.0.1:{free_port()}"


class Examples(unittest.TestCase):
    def start(self, name, *arguments, stdin=None):
        process = subprocess.Popen([EXAMPLES / name, *arguments], stdin=stdin, stdout=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def output(self, process):
        text = process.communicate(timeout=60)[0]
        self.assertEqual(process.returncode, 0, process.args)
        return text

    def until(self, attempt):
        """Its first true result. A server that is still starting may refuse it."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with contextlib.suppress(ConnectionRefusedError, TimeoutError):
                if result := attempt():
                    return result
            time.sleep(0.001)
        self.fail("it did not come true")

    def test_hello(self):
        for address in addresses("shm", "tcp", "udp", "auto"):
            client = self.start("hello_client", address)
            server = self.start("hello_server", address)
            self.assertEqual(self.output(server), "Hello, server\n")
            self.assertEqual(self.output(client), "Hello, client\n")

    def test_camera_pipeline(self):
        for address, uncopied in zip(addresses("shm", "auto", "tcp"), (30, 30, 0)):
            camera = self.start("camera_pipeline", "camera", address)
            viewer = self.start("camera_pipeline", "viewer", address)
            self.assertEqual(self.output(viewer), f"30 frames, {uncopied} without a copy\n")
            self.output(camera)

    def test_camera_topic(self):
        both = list(addresses("shm", "tcp"))
        for near, far in (both, both[::-1]):
            camera = self.start("camera_topic", "camera", near, far)
            recorder = self.start("camera_topic", "recorder", near)
            detector = self.start("camera_topic", "detector", far)
            self.assertEqual(self.output(recorder), "100 frames, 0 missed\n")
            taken, missed = map(int, re.findall(r"\d+", self.output(detector)))
            self.assertEqual(taken + missed, 100)
            self.output(camera)

    def test_camera_topic_viewers_come_and_go(self):
        address = next(addresses("shm"))
        camera = self.start("camera_topic", "camera", address)
        for viewer in [self.start("camera_topic", "viewer", address) for _ in range(2)]:
            self.assertRegex(self.output(viewer), r"^[1-5] frames, \d+ missed\n$")
        self.output(camera)

    @unittest.skipUnless((EXAMPLES / "openacc_array").exists(), "it is built only by GCC, without sanitizers")
    def test_openacc_array(self):
        for address in addresses("shm", "tcp"):
            sender = self.start("openacc_array", "send", address)
            self.assertEqual(self.output(self.start("openacc_array", "receive", address)), f"sum {sum(range(2**20))}\n")
            self.output(sender)

    def test_counter(self):
        for address in addresses("shm", "tcp", "auto"):
            worker = self.start("counter", "worker", address)
            self.assertEqual(self.output(self.start("counter", "owner", address)), "the counter stands at 1000\n")
            self.output(worker)

    def stop(self, server):
        server.terminate()
        self.output(server)

    def test_echo_servers_outlive_their_clients(self):
        for name in ECHO_SERVERS:
            for address in addresses("shm", "tcp", "udp", "auto"):
                server = self.start(name, address)
                came = f"^a client came from {address.partition(':')[0]}://"
                for _ in range(2):
                    # A camera connects and then waits to be asked for a frame, so it is a client that says nothing.
                    mute = self.start("camera_pipeline", "camera", address)
                    self.assertRegex(server.stdout.readline(), came)
                    self.assertEqual(self.output(self.start("hello_client", address)), "Hello, server\n")
                    self.assertRegex(server.stdout.readline(), came)
                    self.assertEqual(server.stdout.readline(), "a client left: closed\n")
                    mute.kill()
                    self.assertEqual(server.stdout.readline(), "a client left: disconnected\n")
                self.stop(server)

    def test_echo_servers_take_messages_of_any_size(self):
        sizes = ["5", "0", "20000000", "70000", "1"]
        for name in ECHO_SERVERS:
            for address in addresses("shm", "tcp"):
                server = self.start(name, address)
                for client in [self.start("echo_client", address, *sizes) for _ in range(3)]:
                    self.assertEqual(self.output(client), "".join(f"{size} bytes came back\n" for size in sizes))
                self.stop(server)

    def test_echo_servers_sleep_and_leave_though_a_client_does_not_read(self):
        for name in ECHO_SERVERS:
            port = free_port()
            server = self.start(name, f"tcp+raw://127.0.0.1:{port}")
            stalled = self.enterContext(self.until(lambda: socket.create_connection(("127.0.0.1", port), timeout=0.3)))
            with self.assertRaises(TimeoutError):
                while True:
                    stalled.send(bytes(1 << 20))
            with socket.create_connection(("127.0.0.1", port), timeout=60) as other:
                other.send(b"x")
                self.assertEqual(other.recv(9), b"x")

            def sleeps():
                status = Path(f"/proc/{server.pid}/status")
                before = status.read_text()
                time.sleep(0.2)
                return "State:\tS" in before and status.read_text() == before  # It counts context switches.

            self.until(sleeps)
            self.stop(server)

    def test_telemetry_resumes_where_its_collector_died(self):
        for address in addresses("shm", "tcp"):
            file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "readings"
            port = free_port()
            collector = self.start("telemetry_collector", address, file)
            sender = self.start("telemetry_sender", address, str(port), stdin=subprocess.PIPE)
            readings = []

            def feed(count):
                for _ in range(count):
                    readings.append(f"reading {len(readings)}\n")
                    sender.stdin.write(readings[-1])
                sender.stdin.flush()

            def counts():
                metrics = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                with contextlib.closing(metrics):
                    metrics.request("GET", "/metrics")
                    page = metrics.getresponse().read().decode()
                found = re.findall(r"^telemetry_(sent|delivered)_total (.*)$", page, re.MULTILINE)
                return {name: float(value) for name, value in found}

            feed(100)
            self.until(lambda: counts() == {"sent": 100, "delivered": 100})
            # These sends are ok, and their messages die with the collector.
            collector.send_signal(signal.SIGSTOP)
            os.waitpid(collector.pid, os.WUNTRACED)
            feed(20)
            self.until(lambda: counts() == {"sent": 120, "delivered": 100})
            # The later kills come in mid-stream.
            for _ in range(4):
                collector.kill()
                collector.wait()
                stored = file.stat().st_size
                collector = self.start("telemetry_collector", address, file)
                feed(2000)
                self.until(lambda: file.stat().st_size > stored)
            self.output(sender)
            self.output(collector)
            self.assertEqual(file.read_text(), "".join(readings))

            # A sender that repeats everything adds only what is new.
            collector = self.start("telemetry_collector", address, file)
            sender = self.start("telemetry_sender", address, str(free_port()), stdin=subprocess.PIPE)
            sender.stdin.writelines(readings)
            feed(1)
            self.output(sender)
            self.output(collector)
            self.assertEqual(file.read_text(), "".join(readings))

    def test_sensor_reader(self):
        port = free_port()
        reader = self.start("sensor_reader", f"udp+raw://127.0.0.1:{port}", "2")
        with socket.socket(type=socket.SOCK_DGRAM) as sensor:
            for _ in range(1200):
                sensor.sendto(b"21.5", ("127.0.0.1", port))
                try:
                    reader.wait(timeout=0.05)
                    break
                except subprocess.TimeoutExpired:
                    continue
        self.assertEqual(self.output(reader), "reading: 21.5\n" * 2)


if __name__ == "__main__":
    unittest.main()

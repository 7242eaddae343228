"""Runs each example, unchanged, on every address between processes that has its features."""

import os
import socket
import subprocess
import sys
import unittest
from pathlib import Path

EXAMPLES = Path(sys.argv.pop(1))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def addresses(*schemes):
    for scheme in schemes:
        yield f"shm://example-{os.getpid()}" if scheme == "shm" else f"{scheme}://127.0.0.1:{free_port()}"


class Examples(unittest.TestCase):
    def start(self, name, *arguments):
        process = subprocess.Popen([EXAMPLES / name, *arguments], stdout=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def output(self, process):
        text = process.communicate(timeout=60)[0]
        self.assertEqual(process.returncode, 0, process.args)
        return text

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

    def test_echo_server_outlives_its_clients(self):
        for address in addresses("shm", "tcp", "udp", "auto"):
            server = self.start("echo_server", address)
            for _ in range(2):
                # A camera connects and then waits to be asked for a frame, which makes it a client that says nothing.
                mute = self.start("camera_pipeline", "camera", address)
                self.assertEqual(server.stdout.readline(), "a client came\n")
                self.assertEqual(self.output(self.start("hello_client", address)), "Hello, server\n")
                self.assertEqual(server.stdout.readline(), "a client came\n")
                self.assertEqual(server.stdout.readline(), "a client left: closed\n")
                mute.kill()
                self.assertEqual(server.stdout.readline(), "a client left: disconnected\n")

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

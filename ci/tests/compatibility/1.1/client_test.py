"""A program written against the Python package of hetcomm 1.1. Frozen: see ../README.md."""

import asyncio
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy

import hetcomm
from hetcomm import aio


class Endpoints(unittest.TestCase):
    def setUp(self):
        with hetcomm.Listener("tcp://127.0.0.1:0", secret="frozen") as listener, ThreadPoolExecutor() as pool:
            accepted = pool.submit(listener.accept, timeout=60)
            self.client = hetcomm.connect(listener.address, timeout=60, secret="frozen", waiting="sleep")
            self.server = accepted.result()
        self.addCleanup(self.client.abort)
        self.addCleanup(self.server.abort)

    def test_messages(self):
        self.assertRaises(TimeoutError, self.server.recv, timeout=0.001)
        self.client.send(b"hello")
        self.client.send([b"two ", b"parts"], note=7)
        self.client.send(numpy.arange(6.0).reshape(2, 3))
        self.assertEqual(self.server.recv(), b"hello")
        self.assertEqual(self.server.peek().size, 9)
        self.assertEqual(self.server.recvmsg(), (b"two parts", 7))
        array = numpy.zeros(6)
        self.assertEqual(self.server.recv_into(array), 48)
        self.assertEqual(array.tolist(), [0, 1, 2, 3, 4, 5])
        self.assertEqual((self.client.stats().sent, self.client.capabilities().transport), (3, "tcp"))

    def test_the_two_ends(self):
        self.client.close()
        with self.assertRaises(hetcomm.ClosedError) as caught:
            self.server.recv(timeout=60)
        self.assertIsInstance(caught.exception, ConnectionError)
        self.assertIsInstance(caught.exception, hetcomm.Error)

    def test_requests(self):
        buffer = hetcomm.Buffer.allocate(8)
        receive = self.server.prepare_recv(buffer)
        send = self.client.prepare_send(hetcomm.from_dlpack(numpy.array([3, 4], "int32")))
        poller = hetcomm.Poller()
        poller.add(receive, 42)
        receive.start()
        send.start(note=9)
        send.wait(timeout=60)
        [(key, result)] = poller.wait(timeout=60)
        self.assertEqual((key, result.size, result.note), (42, 8, 9))
        self.assertEqual(buffer.array("int32").tolist(), [3, 4])
        self.assertEqual(numpy.from_dlpack(buffer).tobytes(), bytes(buffer))

    def test_one_sided_access(self):
        buffer = hetcomm.Buffer.allocate(16)
        remote = self.client.attach(self.server.expose(buffer, "read_write"))
        remote.write(8, numpy.array([5], "uint64"))
        self.client.flush()
        self.assertEqual(remote.add(8, 10), 5)
        self.assertEqual(remote.read(0, len(remote)), numpy.array([0, 15], "uint64").tobytes())


class Others(unittest.TestCase):
    def test_a_topic(self):
        with hetcomm.Publisher("thread://frames", size=24) as publisher:
            subscriber = hetcomm.Subscriber(publisher.address, timeout=60)
            for number in range(3):
                frame = publisher.loan()
                frame.array("float32", (2, 3))[:] = number
                publisher.publish(frame)
        seen = []
        for sample in subscriber:
            with sample:
                seen.append((sample.sequence, sample.array("float32", (2, 3)).sum()))
        self.assertEqual(seen, [(0, 0), (1, 6), (2, 12)])

    def test_a_group(self):
        group = hetcomm.Group(0, ["thread://rank0"], timeout=60)
        local, remotes = group.allocate(4)
        remotes[group.rank].write(0, b"rank")
        group.barrier()
        self.assertEqual((group.size, bytes(local)), (1, b"rank"))

    def test_asyncio(self):
        async def shout(listener):
            async with await listener.accept() as client:
                await client.send((await client.recv()).upper())

        async def ask():
            with aio.Listener("tcp://127.0.0.1:0") as listener:
                serving = asyncio.create_task(shout(listener))
                async with await aio.connect(listener.address) as server, asyncio.timeout(60):
                    await server.send(b"ping")
                    answer = await server.recv()
                await serving
            return answer

        self.assertEqual(asyncio.run(ask()), b"PING")


if __name__ == "__main__":
    unittest.main()

"""hetcomm.aio."""

import asyncio
import ctypes
import gc
import os
import threading
import unittest
from pathlib import Path

import hetcomm
import numpy
from hetcomm import aio
from support import address_on, pair


async def cancelled(coroutine, after_turns, meanwhile=lambda: None):
    """What a task gives that is cancelled so many turns of the loop after `meanwhile`; None if that was in time."""
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    meanwhile()
    for _ in range(after_turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return None if task.cancelled() else task.result()


class Aio(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    async def test_one_thread_serves_many_clients(self):
        threads = set()

        async def echo(client):
            async with client:
                with self.assertRaises(hetcomm.ClosedError):
                    while True:
                        await client.send(*await client.recvmsg())

        async def ask(address):
            async with await aio.connect(address, 60) as server:
                for size in (0, 10, 100_000):
                    await server.send(data := os.urandom(size), note=size)
                    self.assertTrue(await server.recvmsg() == (data, size))
                    threads.update(threading.enumerate())

        for scheme in ("shm", "tcp"):
            with aio.Listener(address_on(scheme)) as listener:
                async with asyncio.TaskGroup() as tasks:
                    for _ in range(10):
                        tasks.create_task(ask(listener.address))
                    for _ in range(10):
                        tasks.create_task(echo(await listener.accept()))
        self.assertEqual(threads, {threading.current_thread()})

    async def test_a_receive_that_is_cancelled_at_any_turn_loses_nothing(self):
        for scheme in ("shm", "tcp"):
            client, blocking = pair(scheme)
            server, room = aio.Endpoint(blocking), numpy.zeros(2, "u1")

            async def into():
                return bytes(room[:await server.recv_into(room)])

            for turns in range(8):
                for first, second in ((server.recv, into), (into, server.recv), (into, into)):
                    got = await cancelled(first(), turns, lambda: client.send(bytes([turns, 1])))
                    room[:] = 0
                    client.send(b"z")
                    self.assertEqual([got or await second(), await server.recv()], [bytes([turns, 1]), b"z"])

    async def test_a_long_message_survives_timeouts_in_its_middle(self):
        client, server = map(aio.Endpoint, pair("tcp"))
        data = os.urandom(8 << 20)
        sending = asyncio.create_task(client.send(data))
        for turns in range(100_000):
            if got := await cancelled(server.recv(), turns):
                break
        await sending
        self.assertTrue(got == data)

    async def test_a_send_that_is_cancelled_is_taken_back(self):
        client, server = map(aio.Endpoint, pair())
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(client.send(bytes(40 << 20)), 0.05)
        self.assertEqual((await asyncio.gather(client.send(b"next"), server.recv_into(bytearray(40 << 20))))[1], 4)

    async def test_close_lets_a_peer_in_the_same_loop_finish(self):
        client, server = map(aio.Endpoint, pair("tcp"))

        async def send():
            async with client:
                for _ in range(100):
                    await client.send(bytes(100_000))

        sending = asyncio.create_task(send())
        for _ in range(100):
            await asyncio.sleep(0.001)
            self.assertEqual(len(await server.recv()), 100_000)
        await sending

    async def test_close_waits_for_another_tasks_send(self):
        client, server = map(aio.Endpoint, pair())
        sending = asyncio.create_task(client.send(bytes(40 << 20)))
        await asyncio.sleep(0)
        closing = asyncio.create_task(client.close())
        await asyncio.sleep(0.05)
        self.assertEqual(len(await server.recv()), await sending)
        await closing

    async def test_a_cancelled_receive_leaves_all_of_a_streams_bytes(self):
        client, blocking = pair("tcp+raw")
        server, room = aio.Endpoint(blocking), bytearray(2)
        client.send(b"abc")
        blocking.peek()
        self.assertIsNone(await cancelled(server.recv_into(bytearray(8)), 5))
        self.assertEqual((await server.recv_into(room), room, await server.recv()), (2, b"ab", b"c"))

    async def test_the_receive_after_a_cancelled_one_still_fills_its_memory_from_a_stream(self):
        client, blocking = pair("tcp+raw")
        server, room = aio.Endpoint(blocking), bytearray(8)
        client.send(b"abc")
        blocking.peek()
        self.assertIsNone(await cancelled(server.recv_into(room), 5))
        client.send(b"defgh")
        self.assertEqual((await server.recv_into(room), room), (8, b"abcdefgh"))

    async def test_a_cancelled_receive_that_the_sender_has_claimed_is_finished_by_the_next(self):
        library = ctypes.CDLL(str(Path(hetcomm.__file__).parent / "lib/libhetcomm.so"))
        sender, patience, own = ctypes.c_void_p(), ctypes.c_int64(60 * 10**9), ctypes.create_string_buffer(1 << 16)
        with aio.Listener(address_on("shm")) as listener:
            connect = (library.hetcomm_connect, listener.address.encode(), None, patience, ctypes.byref(sender))
            _, server = await asyncio.gather(asyncio.to_thread(*connect), listener.accept())
        block, claimed = ((ctypes.c_size_t * 4)(ctypes.addressof(own), len(own)) for _ in range(2))
        receive = server.recv_into(hetcomm.Buffer.allocate(len(own)))
        await cancelled(receive, 2, lambda: library.hetcomm_claim(sender, block, claimed))
        self.assertNotEqual(claimed[0], block[0])
        ctypes.memset(claimed[0], 7, len(own))
        self.assertEqual(library.hetcomm_send_blocks(sender, claimed, ctypes.c_size_t(1), 0, patience, None), 0)
        self.assertTrue(await server.recv() == b"\7" * len(own))
        library.hetcomm_endpoint_destroy(sender)

    async def test_the_ends(self):
        client, server = map(aio.Endpoint, pair())
        waits = [asyncio.create_task(each.recv()) for each in (client, server)]
        listener = aio.Listener(address_on("shm"))
        waits += [asyncio.create_task(wait) for wait in (listener.accept(), aio.connect(address_on("shm"), 0.05))]
        await asyncio.sleep(0.01)
        client.abort()
        listener.close()
        self.assertEqual([error.status for error in await asyncio.gather(*waits, return_exceptions=True)],
                         ["cancelled", "disconnected", "cancelled", "timed_out"])

    async def test_frames_and_requests(self):
        for scheme in ("shm", "tcp"):
            publisher = hetcomm.Publisher(address_on(scheme), 8)
            subscriber = aio.Subscriber(hetcomm.Subscriber(publisher.address))
            loop = asyncio.get_running_loop()
            loop.call_later(0.01, lambda: [publisher.publish(publisher.loan(), note=note) for note in (4, 5)])
            loop.call_later(0.05, publisher.close)
            self.assertEqual([sample.note async for sample in subscriber], [4, 5])

            client, _ = pair(scheme, buffers=[(hetcomm.Buffer.allocate(8), "read_write")])
            add = client.remote(0).prepare_add(0, 2)
            self.assertEqual([(await aio.run(add)).previous for _ in range(2)], [0, 2])


class Loops(unittest.TestCase):
    def test_a_loop_takes_its_descriptors_with_it(self):
        client, server = pair()

        def descriptors_after_a_loop():
            client.send(b"x")
            asyncio.run(aio.Endpoint(server).recv())
            gc.collect()
            return len(os.listdir("/proc/self/fd"))

        self.assertEqual(descriptors_after_a_loop(), descriptors_after_a_loop())


if __name__ == "__main__":
    unittest.main()

"""Messages, requests, one-sided access, groups and errors."""

import contextlib
import gc
import os
import pickle
import select
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor

import hetcomm
import numpy
from support import PATIENCE, Test, address_on, pair


class Messages(Test):
    def test_any_length_arrives_whole(self):
        for client, server in self.pairs():
            for size in (0, 1, 4096, 4097, 100_000, 20 << 20):
                data = os.urandom(size)
                with ThreadPoolExecutor() as threads:
                    sent = threads.submit(lambda: [client.send(data, note=size), client.send(data)])
                    self.assertTrue(server.recvmsg() == (data, size))
                    room = bytearray(size + 1)
                    self.assertEqual(server.recv_into(room), size)
                    self.assertTrue(room[:size] == data)
                    self.assertEqual(sent.result(), [size, size])

    def test_a_list_is_one_message(self):
        client, server = pair()
        client.send([b"head", numpy.arange(3, dtype="u1"), hetcomm.Buffer.allocate(9).block(7, 2)], PATIENCE, 4)
        self.assertEqual((server.peek().size, server.peek().note), (9, 4))
        head, tail = bytearray(2), numpy.ones(8, "u1")
        self.assertEqual(server.recv_into(buffer=(head, tail), timeout=PATIENCE), 9)
        self.assertEqual(bytes(head) + tail.tobytes(), b"head\0\1\2\0\0\1")

    def test_recv_gets_the_longer_message_that_replaces_one_taken_back(self):
        """The sender keeps taking sends back, so some are replaced between the peek of `recv` and its receive."""
        for client, server in self.pairs():
            def send(client=client):
                sent = []
                for number in range(40):
                    size = (6 << 20) + number * 4096
                    with contextlib.suppress(TimeoutError):
                        sent.append(client.send(bytes([number]) * size, timeout=number % 8 * 0.0005))
                return [*sent, client.send(b"")]

            with ThreadPoolExecutor() as threads:
                sending, got = threads.submit(send), []
                while not got or got[-1]:
                    got.append(len(server.recv(PATIENCE)))
                self.assertEqual(got, sending.result())

    def test_truncation_is_an_error_that_tells_the_length(self):
        client, server = pair()
        client.send(b"too long")
        room = bytearray(3)
        with self.assertRaisesRegex(hetcomm.TruncatedError, "8 bytes") as caught:
            server.recv_into(room)
        self.assertEqual((room, pickle.loads(pickle.dumps(caught.exception)).result.size), (b"too", 8))

    def test_threads_that_receive_at_once_get_whole_messages(self):
        client, server = pair()
        sent = [bytes([size % 251]) * size for size in (1, 9000, 70, 5000, 20000) * 200]

        def receive():
            got = []
            try:
                while True:
                    got.append(server.recv())
            except hetcomm.ClosedError:
                return got

        with ThreadPoolExecutor() as threads:
            receivers = [threads.submit(receive) for _ in range(3)]
            with client:
                for message in sent:
                    client.send(message)
            self.assertTrue(sorted(sum((receiver.result() for receiver in receivers), [])) == sorted(sent))

    def test_a_stream_of_a_third_party(self):
        with socket.create_server(("127.0.0.1", 0)) as listening:
            endpoint = hetcomm.connect(f"tcp+raw://127.0.0.1:{listening.getsockname()[1]}", PATIENCE)
            with listening.accept()[0] as other:
                other.sendall(b"abc")
                self.assertEqual(endpoint.recv(), b"abc")
                other.sendall(b"de")
                endpoint.peek()
                room = bytearray(4)
                with self.assertRaises(TimeoutError) as caught:
                    endpoint.recv_into(room, 0.1)
                self.assertEqual(room[:caught.exception.result.size], b"de")

    def test_what_it_tells_of_itself(self):
        client, server = pair(delivery="unreliable", priority="urgent", waiting="sleep")
        client.send(b"12345")
        server.recv()
        self.assertEqual((server.stats().bytes_received, server.stats().received_by_route["buffered"]), (5, 1))
        capabilities = client.capabilities()
        self.assertEqual((capabilities.transport, capabilities.delivery), ("shm", "unreliable"))
        self.assertEqual(capabilities.features["multicast"], "absent")
        self.assertEqual((server.peer().pid, pair("tcp")[0].peer().pid), (os.getpid(), None))


class Ends(Test):
    def test_the_families_of_exceptions(self):
        for client, server in self.pairs():
            self.assertRaises(TimeoutError, server.recv, 0.01)
            client.send(b"last")
            client.close()
            self.assertEqual(server.recv(), b"last")
            with self.assertRaisesRegex(ConnectionError, "peer closed") as caught:
                server.recv()
            self.assertEqual(caught.exception.status, "closed")
        for client, server in self.pairs():
            client.abort()
            self.assertRaises(ConnectionResetError, server.recv)
        self.assertRaisesRegex(TimeoutError, "nobody-there", hetcomm.connect, "shm://nobody-there", 0.1)

    def test_the_end_of_a_block_tells_of_a_lost_message_once(self):
        def lose_a_message():
            client, server = pair()
            client.send(b"never read")
            server.abort()
            return client

        with self.assertRaisesRegex(ConnectionError, "received every message"), lose_a_message():
            pass
        with lose_a_message() as client:
            self.assertRaises(hetcomm.DisconnectedError, client.recv)
        with self.assertRaises(KeyError), lose_a_message():
            raise KeyError

    def test_an_endpoint_that_is_dropped_closes(self):
        client, server = pair()
        del client
        self.assertRaises(hetcomm.ClosedError, server.recv, PATIENCE)

    def test_accept_says_who_was_turned_away(self):
        with hetcomm.Listener(address_on("tcp"), secret="right") as listener, ThreadPoolExecutor() as threads:
            self.assertRaises(hetcomm.BusyError, hetcomm.Listener, listener.address)
            stranger = threads.submit(hetcomm.connect, listener.address, PATIENCE, secret=b"wrong")
            messages = []
            while listener.stats().wrong_secret == 0:
                with self.assertRaises(TimeoutError) as caught:
                    listener.accept(0.3)
                messages.append(str(caught.exception))
            self.assertIn("turned away", messages[-1])
            self.assertIsInstance(stranger.exception(), hetcomm.Error)
        self.assertRaises(hetcomm.CancelledError, listener.accept)


class Mistakes(Test):
    def test_options(self):
        for options, kind, words in [
            ({"dept": 1}, TypeError, "no option 'dept'.*depth"), ({"depth": -1}, TypeError, "depth cannot be -1"),
            ({"depth": 5000}, ValueError, "depth"), ({"waiting": "fast"}, ValueError, "adaptive, spin, sleep"),
            ({"priority": 1}, ValueError, "normal, urgent, bulk"), ({"peer_timeout": 0.1}, ValueError, "peer_timeout"),
            ({"require": "atomics"}, TypeError, "list"), ({"buffers": [b"x"]}, TypeError, "pairs"),
            ({"require": ["multicast"]}, hetcomm.UnsupportedError, "multicast"),
        ]:
            with self.subTest(options), self.assertRaisesRegex(kind, words):
                hetcomm.Listener(address_on("shm"), **options)
        with self.assertRaisesRegex(hetcomm.UnsupportedError, "realtime"):
            hetcomm.Listener(address_on("tls"), secret="s", realtime=True)
        self.assertRaisesRegex(ValueError, "priority", hetcomm.configure_library_thread, priority=100)

    def test_arguments(self):
        client, _ = pair()
        for call, kind, words in [
            (lambda: client.send("text"), TypeError, "not str"), (lambda: client.send(), TypeError, "'data'"),
            (lambda: client.send(b"", wait=1), TypeError, "'wait'"), (lambda: client.recv(1, 2), TypeError, "at most"),
            (lambda: client.recv(1, timeout=1), TypeError, "twice"), (lambda: client.recv("1"), TypeError, "seconds"),
            (lambda: client.recv(float("nan")), ValueError, "NaN"),
            (lambda: client.send(b"", note=-1), ValueError, "note"),
            (lambda: client.send([b"x"] * 257), ValueError, "blocks"),
            (lambda: client.attach(b"x"), ValueError, "token"),
            (lambda: client.recv_into(b"constant"), TypeError, "read-only"),
            (lambda: hetcomm.Endpoint.send(None, b""), TypeError, "Endpoint"),
            (lambda: hetcomm.Endpoint.close(None), TypeError, "Endpoint"),
            (lambda: hetcomm.Endpoint.__new__(hetcomm.Endpoint), TypeError, ""),
            (lambda: hetcomm.Listener.__new__(hetcomm.Listener).accept(), TypeError, "__init__"),
            (lambda: hetcomm.Sample.__new__(hetcomm.Sample), TypeError, ""),
        ]:
            with self.subTest(words):
                self.assertRaisesRegex(kind, words, call)


class Requests(Test):
    def test_they_are_started_many_times_and_keep_their_memory(self):
        for client, server in self.pairs():
            room = numpy.zeros(4)
            send, receive = client.prepare_send(numpy.arange(4.0)), server.prepare_recv(room)
            gc.collect()
            for size in (16, 32):
                receive.start()
                self.assertRaises(hetcomm.BusyError, receive.start)
                self.assertRaises(TimeoutError, receive.wait, 0)
                send.start(note=3, size=size)
                self.assertTrue(send.wait())
                index, result = hetcomm.wait_any([send, receive])
                self.assertEqual((index, result.size, result.note), (1, size, 3))
            self.assertEqual(room.tolist(), [0, 1, 2, 3])
            receive.start()
            self.assertTrue(receive.cancel())
            self.assertRaises(hetcomm.CancelledError, receive.wait)
            receive.close()
            self.assertRaisesRegex(ValueError, "closed", receive.start)

    def test_blocking_calls_do_not_count_against_the_depth(self):
        client, server = pair(depth=1)
        answer = client.prepare_recv(bytearray(1))
        answer.start()
        with ThreadPoolExecutor() as threads:
            got = threads.submit(server.recv)
            client.send(bytes(1 << 20))
            self.assertEqual(len(got.result()), 1 << 20)

    def test_a_poller(self):
        client, server = pair()
        poller, receive = hetcomm.Poller(), server.prepare_recv(bytearray(8))
        poller.add(receive, 12)
        receive.start()
        self.assertEqual(poller.wait(0.01), [])
        poller.wake()
        self.assertEqual(poller.wait(), [])
        client.send(b"abc")
        self.assertEqual(select.select([poller], [], [], PATIENCE)[0], [poller])
        self.assertEqual([(key, result.size) for key, result in poller.wait()], [(12, 3)])
        self.assertRaisesRegex(TypeError, "Request, Listener", poller.add, client, 0)


class OneSided(Test):
    def test_reads_writes_and_atomics(self):
        for scheme in ("shm", "tcp"):
            table = hetcomm.Buffer.allocate(1 << 20)
            client, server = pair(scheme, buffers=[(table, "read_write")])
            remote, data = client.remote(0), os.urandom(len(table) - 8)
            remote.write(8, data)
            client.flush()
            self.assertTrue(bytes(table)[8:] == data == remote.read(8, len(data)))
            previous = [remote.add(0, 5), remote.add(0, -1), remote.compare_swap(0, 4, 9), remote.swap(0, 1)]
            self.assertEqual(previous, [0, 5, 4, 9])
            request = remote.prepare_add(0, 1)
            request.start()
            word = numpy.zeros(1, "u8")
            self.assertEqual((request.wait().previous, remote.read_into(0, word), word[0]), (1, None, 2))
            self.assertRaisesRegex(ValueError, "outside", remote.write, len(remote), b"x")
            self.assertEqual(remote.view() is None, scheme == "tcp")

    def test_a_withdrawn_array_is_out_of_reach(self):
        for client, server in self.pairs():
            token = server.expose(hetcomm.Buffer.wrap(numpy.arange(4, dtype="u1")), "read")
            remote = client.attach(token)
            self.assertEqual(remote.read(1, 2), b"\1\2")
            server.withdraw(token)
            self.assertRaises(ValueError, remote.read, 1, 2)

    def test_a_group(self):
        addresses = [address_on("shm") for _ in range(3)]

        def be(rank):
            group = hetcomm.Group(rank, addresses, PATIENCE)
            local, remotes = group.allocate(group.size)
            for remote in remotes:
                remote.write(group.rank, bytes([rank + 1]))
            group.peer((rank + 1) % 3).send(b"next")
            heard = group.peer((rank - 1) % 3).recv()
            group.barrier()
            return group, bytes(local), heard

        with ThreadPoolExecutor(3) as threads:
            self.assertEqual([outcome[1:] for outcome in list(threads.map(be, range(3)))], [(b"\1\2\3", b"next")] * 3)


if __name__ == "__main__":
    unittest.main()

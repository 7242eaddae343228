"""Timeouts, signals, and the end of the interpreter. A wait here that held the GIL, or was deaf, would never end."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import hetcomm
from support import Test, address_on, pair

LONG = bytes(40 << 20)


def started(request):
    request.start()
    return request


class Waiting(Test):
    def assert_interrupted(self, wait, then=lambda: None):
        ctrl_c = threading.Timer(0.05, lambda: (os.kill(os.getpid(), signal.SIGINT), then()))
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            ctrl_c.start()
            wait()
        ctrl_c.join()
        signal.signal(signal.SIGINT, previous)

    def test_ctrl_c_ends_the_waits_of_an_endpoint_and_loses_nothing(self):
        for client, server in (*self.pairs(), pair(waiting="spin")):
            for wait in (server.recv, server.peek, lambda: server.recv_into(bytearray(8)),
                         lambda: server.recv_into(bytearray(1 << 20)), lambda: client.send(LONG)):
                self.assert_interrupted(wait)
            with ThreadPoolExecutor() as threads:
                threads.submit(client.send, b"next")
                self.assertEqual(server.recv_into(bytearray(len(LONG))), 4)
            peek = started(server.prepare_peek())
            self.assert_interrupted(peek.wait)
            self.assert_interrupted(lambda: hetcomm.wait_any([peek]))
            pending = started(client.prepare_send(LONG))
            self.assert_interrupted(client.close)
            self.assertRaises(hetcomm.CancelledError, pending.wait)

    def test_ctrl_c_ends_the_other_waits(self):
        publisher = hetcomm.Publisher(address_on("shm"), 8, slots=1)
        subscriber = hetcomm.Subscriber(publisher.address)
        for wait in (subscriber.take, hetcomm.Listener(address_on("tcp")).accept, hetcomm.Poller().wait,
                     lambda: hetcomm.connect(address_on("shm")), lambda: hetcomm.Subscriber(address_on("shm")),
                     lambda: hetcomm.Group(0, [address_on("shm"), address_on("shm")])):
            self.assert_interrupted(wait)
        publisher.publish(publisher.loan())
        self.assert_interrupted(publisher.loan)

    def test_what_arrives_just_after_ctrl_c_is_kept_for_the_next_call(self):
        client, server = pair()
        other_client, other_server = pair()
        publisher = hetcomm.Publisher(address_on("shm"), 8)
        subscriber = hetcomm.Subscriber(publisher.address)
        short, long, poller = bytearray(8), bytearray(1 << 20), hetcomm.Poller()
        receive, polled = started(other_server.prepare_recv(short)), started(other_client.prepare_recv(short))
        poller.add(polled, 0)
        for wait, arrive in [
            (lambda limit: len(server.recv(limit)), lambda: client.send(b"abc")),
            (lambda limit: server.recv_into(short, limit), lambda: client.send(b"abc")),
            (lambda limit: server.recv_into(long, limit), lambda: client.send(b"abc")),
            (lambda limit: len(subscriber.take(limit)), lambda: publisher.publish(publisher.loan(), 3)),
            (lambda limit: receive.wait(limit).size, lambda: other_client.send(b"abc")),
            (lambda limit: poller.wait(limit)[0][1].size, lambda: other_server.send(b"abc")),
        ]:
            self.assert_interrupted(lambda: wait(None), arrive)
            self.assertEqual(wait(10), 3)
        self.assertEqual((short[:3], long[:3]), (b"abc", b"abc"))

    def test_an_access_to_a_stopped_peer_times_out_and_is_done_with_its_memory(self):
        for scheme in ("shm", "tcp"):
            listener = hetcomm.Listener(address_on(scheme))
            program = f"""
import hetcomm
peer = hetcomm.connect({listener.address!r}, buffers=[(hetcomm.Buffer.wrap(bytearray(40 << 20)), "read_write")])
peer.recv()
"""
            with subprocess.Popen([sys.executable, "-c", program]) as peer, contextlib.ExitStack() as stack:
                stack.callback(peer.kill)
                endpoint = listener.accept(60)
                remote, data = endpoint.remote(0), hetcomm.Buffer.allocate(40 << 20)
                remote.read(0, 8, 60)
                peer.send_signal(signal.SIGSTOP)
                os.waitpid(peer.pid, os.WUNTRACED)
                self.assertRaises(TimeoutError, remote.read, 0, 8, 0.05)
                self.assertRaises(TimeoutError, remote.write, 0, data, 0.05)
                data.array()[:] = 9
                peer.send_signal(signal.SIGCONT)
                endpoint.flush(60)
                self.assertEqual(remote.read(len(data) - 1, 1, 60), b"\0")

    def test_a_handler_that_does_not_raise_leaves_the_wait_alone(self):
        client, server = pair()
        signal.signal(signal.SIGALRM, lambda *_: client.send(b"from the handler"))
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        self.assertEqual(server.recv(), b"from the handler")

    def test_a_long_send_outlasts_many_slices(self):
        for client, server in self.pairs():
            with ThreadPoolExecutor() as threads:
                sent = threads.submit(client.send, LONG)
                time.sleep(0.2)
                self.assertTrue(server.recv() == LONG)
                self.assertEqual((sent.result(), server.stats().received), (len(LONG), 1))

    def test_the_peer_gets_exactly_the_sends_that_did_not_time_out(self):
        for scheme in ("shm", "tcp", "tls"):
            for size in (1000, 5000, 300_000):
                client, server = pair(scheme, secret="s")
                data, sent = hetcomm.Buffer.allocate(size), 0
                with self.assertRaises(TimeoutError):
                    while True:
                        client.send(data, 0.05, sent)
                        sent += 1
                with ThreadPoolExecutor() as threads:
                    threads.submit(client.send, b"", note=1 << 31)
                    notes = [server.recvmsg_into(bytearray(size)).note for _ in range(sent + 1)]
                self.assertEqual(notes, [*range(sent), 1 << 31])

    def test_one_thread_at_a_time_uses_a_request(self):
        client, server = pair()
        receive = started(server.prepare_recv(bytearray(1)))
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(receive.wait)
            with self.assertRaisesRegex(hetcomm.BusyError, "another call"):
                while True:
                    time.sleep(0.01)
                    hetcomm.Poller().add(receive, 0)
            receive.close()
            client.send(b"x")
            self.assertEqual(waiting.result().size, 1)

    def test_the_interpreter_ends_while_daemon_threads_wait(self):
        self.assertEqual(self.output_of("""
            import sys, threading, time, hetcomm, support
            client, server = support.pair()
            for wait in (server.recv, hetcomm.Poller().wait, lambda: hetcomm.Subscriber("shm://nobody")):
                threading.Thread(target=wait, daemon=True).start()
            class SlowEnd:
                def __del__(self, sleep=time.sleep):
                    sleep(0.2)
            sys.slow_end = SlowEnd()
            time.sleep(0.05)
            print("done")
            """), "done\n")


if __name__ == "__main__":
    unittest.main()

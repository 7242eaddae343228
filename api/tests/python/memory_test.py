"""Arrays, DLPack, and what keeps memory alive."""

import ctypes
import gc
import importlib.util
import sys
import unittest
import weakref
from pathlib import Path

import hetcomm
import numpy
from support import Test, address_on, pair

STAND_IN = Path(hetcomm.__file__).parents[2] / "stand-in"


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class Arrays(Test):
    def test_every_view_of_a_buffer_is_the_buffer_and_outlasts_it(self):
        buffer = hetcomm.Buffer.allocate(48)
        matrix = buffer.array("float32", (3, 4))
        views = [numpy.asarray(buffer), numpy.from_dlpack(buffer), numpy.ndarray(48, "u1", buffer), memoryview(buffer)]
        part = buffer.block(16, 16).array("float32")
        del buffer
        gc.collect()
        matrix[1] = 7
        self.assertEqual(part.tolist(), [7] * 4)
        self.assertEqual({bytes(view) for view in views}, {matrix.tobytes()})

    def test_a_shape_takes_the_start_and_must_fit(self):
        buffer = hetcomm.Buffer.allocate(100)
        self.assertEqual(buffer.array("f8", (2, 3)).shape, (2, 3))
        self.assertRaises(ValueError, buffer.array, "f8", 13)
        self.assertRaises(ValueError, buffer.array, object, 1)
        self.assertRaisesRegex(ValueError, "outside", buffer.block, 99, 2)

    def test_an_array_that_is_not_contiguous_is_refused(self):
        client, server = pair()
        matrix = numpy.zeros((4, 4))
        for array in (matrix[:, 1], matrix.T, matrix[::-1], numpy.broadcast_to(matrix[0], (2, 4)).copy()[:, :2]):
            for given in (array, [array], OnlyDlpack(array)):
                for call in (client.send, server.recv_into, client.prepare_send):
                    self.assertRaisesRegex(ValueError, "contiguous", call, given)
            self.assertRaisesRegex(ValueError, "contiguous", hetcomm.Buffer.wrap, array)
        self.assertEqual(client.send(OnlyDlpack(matrix[1:2, :3])), 24)

    def test_python_objects_are_never_overwritten(self):
        client, server = pair()
        client.send(bytes(8))
        for array in (numpy.array([None]), numpy.zeros(1, [("a", "O")]), (ctypes.py_object * 1)()):
            self.assertRaisesRegex(TypeError, "Python objects", server.recv_into, array)
        self.assertEqual(server.recv_into(numpy.zeros(1, [("Offset", "i8")])), 8)


class Lifetimes(Test):
    def assert_kept_until(self, hold, let_go):
        for wrap in (hetcomm.Buffer.wrap, hetcomm.from_dlpack):
            array = numpy.zeros(8)
            alive = weakref.ref(array)
            holders = [hold(wrap(array))]
            del array
            gc.collect()
            self.assertIsNotNone(alive())
            let_go(holders)
            self.assertIsNone(alive())

    def test_a_request_keeps_its_array(self):
        client, _ = pair()
        self.assert_kept_until(client.prepare_recv, list.clear)
        self.assert_kept_until(client.prepare_send, lambda held: held[0].close())

    def test_an_exposure_keeps_its_array(self):
        client, _ = pair()
        self.assert_kept_until(lambda buffer: client.expose(buffer, "write"), lambda held: client.withdraw(held[0]))
        self.assert_kept_until(lambda buffer: pair("thread", buffers=[(buffer, "write")]), list.clear)

    def test_a_capsule_keeps_its_array(self):
        self.assert_kept_until(lambda buffer: buffer.__dlpack__(), list.clear)
        self.assert_kept_until(numpy.from_dlpack, list.clear)

    def test_memory_in_use_cannot_be_resized(self):
        client, _ = pair()
        room = bytearray(8)
        request = client.prepare_recv(room)
        self.assertRaises(BufferError, room.clear)
        request.close()
        room.clear()

    def test_a_peers_buffer_outlasts_the_connection(self):
        table = hetcomm.Buffer.allocate(1 << 20)
        client, server = pair(buffers=[(table, "read_write")])
        view, direct = client.remote(0).view().array(), client.remote(0).direct().array()
        client.close()
        del client, server, table
        gc.collect()
        direct[-1] = 5
        self.assertEqual((view[-1], view.flags.writeable), (5, False))

    def test_frames_outlast_their_topic(self):
        for scheme in ("shm", "tcp"):
            publisher = hetcomm.Publisher(address_on(scheme), 1 << 20)
            subscriber = hetcomm.Subscriber(publisher.address)
            loan = publisher.loan()
            filled = loan.array()
            filled[:] = 3
            publisher.publish(loan)
            taken = subscriber.take().array()
            del publisher, loan
            self.assertRaises(hetcomm.ClosedError, subscriber.take)
            del subscriber
            gc.collect()
            self.assertEqual((filled.sum(), taken.sum()), (3 << 20, 3 << 20))


class OtherLibraries(Test):
    def test_pytorch(self):
        if importlib.util.find_spec("torch") is None:
            print("not available: PyTorch, as a second user of DLPack", file=sys.stderr)
            self.skipTest("no PyTorch")
        import torch
        client, server = pair()
        buffer = hetcomm.Buffer.allocate(24)
        shared = torch.from_dlpack(buffer).view(torch.float32)
        client.send(torch.arange(6.0).reshape(2, 3))
        server.recv_into(buffer)
        client.send(buffer)
        del buffer
        received = torch.zeros(6)
        server.recv_into(received)
        self.assertEqual([shared.tolist(), received.tolist()], [[0, 1, 2, 3, 4, 5]] * 2)
        self.assertRaisesRegex(ValueError, "contiguous", client.send, torch.zeros(2, 3).T)

    def test_memory_that_the_cpu_cannot_address(self):
        client, server = pair()
        first, second = (hetcomm.Buffer.allocate(5, "simulated") for _ in range(2))
        hetcomm.copy(first, b"hello")
        client.send(first)
        server.recv_into(second)
        hetcomm.copy(text := bytearray(5), second)
        self.assertEqual(text, b"hello")
        for call in (memoryview, numpy.asarray, hetcomm.Block.array, hetcomm.Block.__dlpack__):
            self.assertRaises(BufferError, call, first)

    def test_what_is_no_dma_buf_is_refused(self):
        with open(__file__) as file, self.assertRaisesRegex(hetcomm.Error, "not a dma-buf"):
            hetcomm.Buffer.wrap_dmabuf(file.fileno(), 1)

    def test_gpu_memory_goes_out_and_comes_back_by_dlpack(self):
        runtimes = [kind for kind in ("cuda", "hip") if (STAND_IN / f"libhetcomm-{kind}.so").exists()]
        self.assertTrue(runtimes)
        for kind in runtimes:
            told = self.output_of(f"""
                import hetcomm
                buffer = hetcomm.Buffer.allocate(64, "{kind}", device=1)
                again = hetcomm.from_dlpack(buffer.block(8, 5))
                hetcomm.copy(buffer.block(8, 5), b"hello")
                assert again.device_pointer == buffer.device_pointer + 8
                del buffer
                hetcomm.copy(text := bytearray(5), again)
                print(again.__dlpack_device__(), text.decode())
                """, LD_LIBRARY_PATH=str(STAND_IN))
            self.assertEqual(told, f"({2 if kind == 'cuda' else 10}, 1) hello\n")


if __name__ == "__main__":
    unittest.main()

"""Publishers, subscribers, and when a slot goes back."""

import unittest

import hetcomm
import numpy
from support import PATIENCE, Test, address_on


def publish(publisher, value, timeout=PATIENCE):
    with publisher.loan(timeout) as frame:
        frame.array()[:] = value
        publisher.publish(frame, note=value)


class Topics(Test):
    def test_every_subscriber_gets_every_frame(self):
        with hetcomm.Publisher([address_on("shm"), address_on("tcp")], 64, secret="s", priority="bulk") as publisher:
            subscribers = [hetcomm.Subscriber(address, secret="s") for address in publisher.addresses]
            self.assertEqual((publisher.subscribers(), [each.in_place for each in subscribers]), (2, [True, False]))
            for value in (5, 6):
                publish(publisher, value)
            publisher.publish(publisher.loan(), size=0)
        for subscriber in subscribers:
            self.assertEqual([(frame.sequence, frame.note, bytes(frame)) for frame in subscriber],
                             [(0, 5, b"\5" * 64), (1, 6, b"\6" * 64), (2, 0, b"")])

    def test_the_newest_and_the_missed(self):
        publisher = hetcomm.Publisher(address_on("shm"), 8, slots=2)
        with hetcomm.Subscriber(publisher.address, keep="newest") as subscriber:
            for value in range(9):
                publish(publisher, value)
            sample = subscriber.take()
            self.assertEqual((sample.note, sample.missed, subscriber.missed), (8, 8, 8))
            self.assertRaises(TimeoutError, subscriber.take, 0)
            publisher.abort()
            self.assertRaises(hetcomm.DisconnectedError, list, subscriber)
        self.assertRaises(hetcomm.CancelledError, subscriber.take)

    def test_a_slot_is_not_rewritten_under_any_kind_of_array(self):
        publisher = hetcomm.Publisher(address_on("shm"), 8, slots=1)
        subscriber = hetcomm.Subscriber(publisher.address)
        for view in (hetcomm.Sample.array, memoryview, numpy.from_dlpack, lambda frame: numpy.ndarray(8, "u1", frame),
                     lambda frame: numpy.frombuffer(frame, "u1")[2:]):
            publish(publisher, 1)
            with subscriber.take() as sample:
                array = view(sample)
            self.assertRaisesRegex(ValueError, "released", sample.array)
            del sample
            self.assertRaises(TimeoutError, publish, publisher, 2, 0.01)
            self.assertEqual(array[0], 1)
            del array

    def test_release_gives_the_slot_back_while_the_sample_is_still_named(self):
        publisher = hetcomm.Publisher(address_on("shm"), 8, slots=1)
        subscriber = hetcomm.Subscriber(publisher.address)
        for value in (1, 2):
            publish(publisher, value)
            with subscriber.take() as sample:
                self.assertEqual(sample.array()[0], value)

    def test_a_sample_cannot_be_written_and_a_loan_is_published_once(self):
        publisher = hetcomm.Publisher(address_on("shm"), 8)
        subscriber = hetcomm.Subscriber(publisher.address)
        loan = publisher.loan()
        self.assertRaises(ValueError, publisher.publish, loan, 9)
        publisher.publish(loan)
        self.assertRaisesRegex(ValueError, "published", publisher.publish, loan)
        sample = subscriber.take()
        self.assertRaises(ValueError, sample.array().fill, 0)
        self.assertRaises(ValueError, sample.array().setflags, write=True)
        for call in (hetcomm.Buffer.wrap, hetcomm.from_dlpack, lambda to: hetcomm.copy(to, bytes(8))):
            self.assertRaisesRegex(TypeError, "read-only", call, sample)

    def test_options_are_checked(self):
        self.assertRaisesRegex(ValueError, "slots", hetcomm.Publisher, address_on("shm"), 8, slots=0)
        self.assertRaisesRegex(ValueError, "all, newest", hetcomm.Subscriber, address_on("shm"), keep="last")
        self.assertRaises(TimeoutError, hetcomm.Subscriber, address_on("shm"), 0.05)


if __name__ == "__main__":
    unittest.main()

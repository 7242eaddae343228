"""peer ROLE ADDRESS, in Python. languages_test.py describes the roles."""

import sys
import time
from array import array

import hetcomm

MATRIX = array("d", range(1, 13))
COUNTING = array("i", range(1 << 18))


def server(address: str) -> None:
    listener = hetcomm.Listener(address)
    print(listener.address, flush=True)
    with listener.accept() as client:
        assert client.recvmsg() == (MATRIX.tobytes(), 7)
        client.send(array("d", (2 * cell for cell in MATRIX)), note=8)
        assert client.recv() == COUNTING.tobytes()
        words = hetcomm.Buffer.allocate(32)
        client.send(client.expose(words, "read_write"))
        try:
            sys.exit(f"one message too many: {client.recv()!r}")
        except hetcomm.ClosedError:
            assert words.array("int64").tolist() == [0, 15, 6, 0]


def client(address: str) -> None:
    with hetcomm.connect(address) as server:
        server.send(MATRIX, note=7)
        doubled = array("d", [0] * 12)
        assert server.recvmsg_into(doubled).note == 8 and list(doubled) == [2 * cell for cell in MATRIX]
        server.send(COUNTING)
        words = server.attach(server.recv())
        words.write(8, array("q", [5, 6]))
        assert words.add(8, 10) == 5
        assert words.read(8, 16) == array("q", [15, 6]).tobytes()


def publisher(address: str) -> None:
    with hetcomm.Publisher(address, 4000) as topic:
        print(topic.address, flush=True)
        while topic.subscribers() == 0:
            time.sleep(0.001)
        for value in range(100, 105):
            frame = topic.loan()
            frame.array("int32")[:] = value
            topic.publish(frame, note=value)


def subscriber(address: str) -> None:
    frames = [(frame.sequence, frame.note, frame.array("int32").tolist()) for frame in hetcomm.Subscriber(address)]
    assert frames == [(value - 100, value, [value] * 1000) for value in range(100, 105)]


if __name__ == "__main__":
    {role.__name__: role for role in (server, client, publisher, subscriber)}[sys.argv[1]](sys.argv[2])

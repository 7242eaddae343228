"""mpirun -n 2 python3 round_trips.py ROUNDS CPU CPU: round trips of 64 B in Python, by each library in turn.

Each line has a style, a library, and nanoseconds for each round trip. The style `bytes` gets a new object from each
receive, and `into` fills a bytearray. Every library has its default settings.
"""

import importlib
import multiprocessing.connection
import os
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import hetcomm

MPI = importlib.import_module("mpi4py.MPI")
zmq = importlib.import_module("zmq")
WORLD = MPI.COMM_WORLD
LEADS = WORLD.rank == 0
NAME = f"round-trips-{WORLD.bcast(os.getpid())}"
TRIPS = 1000


def loop(send: str, receive: str, link: Any) -> Callable[[], None]:
    """Compiled from text, so that no library pays for a wrapper around its calls."""
    steps = [send, receive] if LEADS else [receive, send]
    scope = {"link": link, "data": bytes(64), "room": bytearray(64), "other": 1 - WORLD.rank}
    function: Callable[[], None] = eval(f"lambda: [({', '.join(steps)}) and None for _ in range({TRIPS})]", scope)
    return function


def pipe() -> Any:
    """What multiprocessing.Pipe() makes, a Connection over a Unix socket, between processes that mpirun has made."""
    listener = multiprocessing.connection.Listener(f"\0{NAME}-pipe") if LEADS else None
    WORLD.Barrier()
    return listener.accept() if listener else multiprocessing.connection.Client(f"\0{NAME}-pipe")


def main(rounds: int, cpus: list[int]) -> None:
    os.sched_setaffinity(0, {cpus[WORLD.rank]})
    socket = zmq.Context().socket(zmq.PAIR)
    (socket.bind if LEADS else socket.connect)(f"ipc://@{NAME}-zmq")
    connection = pipe()
    for number in range(rounds):
        address = f"shm://{NAME}-{number}"
        with hetcomm.Listener(address).accept(10) if LEADS else hetcomm.connect(address, 10) as endpoint:
            loops = [("bytes hetcomm", loop("link.send(data)", "link.recv()", endpoint)),
                     ("bytes pyzmq", loop("link.send(data)", "link.recv()", socket)),
                     ("bytes Pipe", loop("link.send_bytes(data)", "link.recv_bytes()", connection)),
                     ("bytes mpi4py", loop("link.send(data, other)", "link.recv(None, other)", WORLD)),
                     ("into hetcomm", loop("link.send(room)", "link.recv_into(room)", endpoint)),
                     ("into Pipe", loop("link.send_bytes(room)", "link.recv_bytes_into(room)", connection)),
                     ("into mpi4py", loop("link.Send(room, other)", "link.Recv(room, other)", WORLD))]
            random.Random(number).shuffle(loops)
            for name, trips in loops:
                trips()
                start = time.perf_counter_ns()
                trips()
                if LEADS:
                    print(name, (time.perf_counter_ns() - start) / TRIPS)


if __name__ == "__main__":
    main(int(sys.argv[1]), [int(cpu) for cpu in sys.argv[2:]])

"""frames.py STAMPED_FRAMES ROUNDS CPU CPU: the time from `publish` in C++ to reading both ends of a NumPy array.

Each line has the word frame, a size, and the median nanoseconds of a round.
"""

import os
import statistics
import subprocess
import sys
import time

import hetcomm

SIZES = {"64B": 64, "4MiB": 4 << 20}
FRAMES = 40


def delay_of(subscriber: hetcomm.Subscriber) -> int:
    with subscriber.take(10) as frame:
        words = frame.array("int64")
        _, stamp = words[0], words[-1]
        return time.monotonic_ns() - int(stamp)


def main(program: str, rounds: int, own_cpu: int, other_cpu: str) -> None:
    addresses = {name: f"shm://frames-{os.getpid()}-{name}" for name in SIZES}
    topics = [word for name in SIZES for word in (addresses[name], str(SIZES[name]))]
    with subprocess.Popen(["taskset", "--cpu-list", other_cpu, program, str((rounds + 1) * FRAMES), *topics]):
        os.sched_setaffinity(0, {own_cpu})
        subscribers = [hetcomm.Subscriber(addresses[name], 10, waiting="spin") for name in SIZES]
        for number in range(rounds + 1):
            delays = [[delay_of(subscriber) for subscriber in subscribers] for _ in range(FRAMES)]
            for name, column in zip(SIZES, zip(*delays)):
                if number != 0:  # The first round touches the slots' pages.
                    print("frame", name, statistics.median(column))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])

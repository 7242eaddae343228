#!/usr/bin/env python3
"""Checks the models of this folder exhaustively with Spin, as they are and with planted faults.

The orderings are read from the C++ source, by the lines of a model that start with `// @`. So weakening one there
fails this test. A change to the steps themselves must be made in the model too.

    model_test.py [--large] [MODEL...]
"""
import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELAXED, ACQUIRE, RELEASE, ACQ_REL, SEQ_CST = 0, 1, 2, 3, 7
ORDERS = {"relaxed": RELAXED, "acquire": ACQUIRE, "release": RELEASE, "acq_rel": ACQ_REL, "seq_cst": SEQ_CST}
HANG, WEAK = "invalid end state", "the weak outcome"


@dataclass
class Run:
    settings: dict[str, int]
    fault: dict[str, int] = field(default_factory=dict)
    error: str = ""  # What Spin must find.
    is_large: bool = False


def litmus(test: str, *orders: int, error: str = "", threads: int = 2) -> Run:
    return Run({test: 1, "THREADS": threads, **dict(zip("ABCDE", orders))}, error=error)


def topic(reader: int, frames: int, slots: int = 1, sleeps: int = 0) -> dict[str, int]:
    return {"READER": reader, "FRAMES": frames, "SLOTS": slots, "SLEEPS": sleeps}


POLLING, ASLEEP = {"MESSAGES": 4}, {"MESSAGES": 2, "SLEEPS": 1}
PROCESSES, THREADS = {"SAME_PROCESS": 0, "CANCELS": 1}, {"SAME_PROCESS": 1, "CANCELS": 1}
WAITED_FOR, NEWEST, SKIPPED = range(3)
SLEEPING = topic(WAITED_FOR, 2, sleeps=1)

RUNS = {
    "litmus": [
        litmus("MESSAGE_PASSING", RELAXED, RELEASE, ACQUIRE, RELAXED),
        litmus("MESSAGE_PASSING", RELAXED, RELAXED, ACQUIRE, RELAXED, error=WEAK),
        litmus("MESSAGE_PASSING", RELAXED, RELEASE, RELAXED, RELAXED, error=WEAK),
        litmus("MESSAGE_PASSING", SEQ_CST, SEQ_CST, RELAXED, SEQ_CST, error=WEAK),
        litmus("STORE_BUFFERING", SEQ_CST, SEQ_CST, SEQ_CST, SEQ_CST),
        litmus("STORE_BUFFERING", RELEASE, SEQ_CST, SEQ_CST, SEQ_CST, error=WEAK),
        litmus("STORE_BUFFERING", SEQ_CST, ACQUIRE, SEQ_CST, SEQ_CST, error=WEAK),
        litmus("READ_COHERENCE", RELAXED, RELAXED, RELAXED, RELAXED),
        litmus("TWO_UPDATES", RELAXED, RELAXED),
        litmus("CAUSALITY", RELAXED, RELAXED, RELEASE, ACQUIRE, RELAXED, threads=3),
        litmus("CAUSALITY", RELEASE, ACQUIRE, RELAXED, ACQUIRE, RELAXED, threads=3, error=WEAK),
        litmus("RELEASE_SEQUENCE", RELAXED, RELEASE, RELAXED, ACQUIRE, RELAXED, threads=3),
        litmus("RELEASE_SEQUENCE", RELAXED, RELAXED, ACQ_REL, ACQUIRE, RELAXED, threads=3, error=WEAK),
        litmus("READ_THEN_REUSE", RELEASE, ACQUIRE),
        litmus("READ_THEN_REUSE", RELAXED, ACQUIRE, error="data race on data"),
    ],
    "ring": [
        Run(POLLING),
        Run(ASLEEP),
        Run(ASLEEP, {"NO_SECOND_LOOK": 1}, HANG),
        Run(ASLEEP, {"NO_LOOK_AT_FLAG": 1}, HANG),
        Run(POLLING, {"NO_LOOK_AFTER_END": 1}, "the end overtook a message"),
        Run(POLLING, {"CELL_PUBLISH": RELAXED}, "data race on a cell"),
        Run(POLLING, {"RETURN_RING": RELAXED}, "data race on the ring"),
        Run(ASLEEP, {"LOWER_FLAG": ACQUIRE}, HANG),
        Run(ASLEEP, {"AWAIT_ROOM": RELEASE}, HANG),
        Run(POLLING, {"READ_END": RELAXED}, "the end overtook a message"),
    ],
    "withdrawal": [
        Run(PROCESSES),
        Run(THREADS),
        Run({**PROCESSES, "CANCELS": 3}, is_large=True),
        Run({**THREADS, "CANCELS": 3}, is_large=True),
        Run(PROCESSES, {"WITHDRAWS_FINISHED": 1}, "data race on a receive"),
        Run(PROCESSES, {"NO_BAR_AFTER_OFFER": 1}, "data race on a receive"),
        Run(PROCESSES, {"NO_BAR_AFTER_STREAM": 1}, "data race on a receive"),
        Run(PROCESSES, {"NO_GENERATION": 1}, "a message is not whole"),
        Run(PROCESSES, {"CANCELS_BETWEEN_TURNS": 1}, "a message is not whole"),
        Run(THREADS, {"NO_WAIT_FOR_READER": 1}, "data race on the send"),
        Run(PROCESSES, {"END_COPY": ACQUIRE}, "data race on the send"),
        Run(PROCESSES, {"GIVE_BACK": RELAXED}, "data race on a receive"),
        Run(THREADS, {"IS_COPYING": RELAXED}, "data race on the send"),
    ],
    "topic": [
        Run(topic(WAITED_FOR, 4)),
        Run(topic(NEWEST, 4)),
        Run(topic(SKIPPED, 4)),
        Run(SLEEPING),
        Run(topic(NEWEST, 2, sleeps=1)),
        Run(topic(WAITED_FOR, 4, slots=2)),
        Run(topic(WAITED_FOR, 3, sleeps=1), is_large=True),
        Run(topic(NEWEST, 3), {"NO_CHECK_OF_TAIL": 1}, "data race on a slot"),
        Run(topic(NEWEST, 3), {"HOLDS_BEFORE_TAIL": 1}, "data race on a slot"),
        Run(topic(NEWEST, 3), {"FRAME_BEFORE_END": 1}, "the end overtook a frame"),
        Run(SLEEPING, {"SAME_FUTEX_WORD": 1}, HANG),
        Run(topic(NEWEST, 3), {"HOLD": RELEASE}, "data race on a slot"),
        Run(topic(NEWEST, 3), {"STORE_TAIL": RELEASE}, "data race on a slot"),
        Run(topic(WAITED_FOR, 3), {"STORE_CURSOR": RELAXED}, "data race on a slot"),
        Run(SLEEPING, {"STORE_HEAD": RELEASE}, HANG),
        Run(SLEEPING, {"LET_GO": RELEASE}, HANG),
    ],
}


def ordering_in(file: Path, after: str, operation: str) -> int:
    """That of the first such operation after that text."""
    source = file.read_text()
    if after not in source or operation not in source.partition(after)[2]:
        sys.exit(f"{file} no longer has `{operation}` after `{after}`; bring the model up to date")
    rest = source.partition(after)[2].partition(operation)[2]
    end = next(at for at in range(len(rest)) if rest.count(")", 0, at) > rest.count("(", 0, at))
    named = re.search(r"memory_order_(\w+)", rest[:end])
    return ORDERS[named[1]] if named else SEQ_CST


def default_settings(model: str) -> dict[str, int]:
    text = (HERE / f"{model}.pml").read_text()
    settings = {name: 0 for name in re.findall(r"(?:planted|setting)\((\w+)\)", text)}
    settings |= {"THREADS": 2, "ACQUIRE": ACQUIRE, "RELEASE": RELEASE, "SEQ_CST": SEQ_CST}
    for folder in re.findall(r"file in impl/(\S+)", text):
        for name, file, after, operation in map(shlex.split, re.findall(r"^// @ (.*)", text, re.MULTILINE)):
            settings[name] = ordering_in(HERE.parents[1] / folder / file, after, operation)
    return settings


def compile_model(model: str, folder: Path) -> None:
    subprocess.run(["spin", "-a", HERE / f"{model}.pml"], cwd=folder, check=True)
    subprocess.run(["cc", "-O1", "-w", "-DSAFETY", "-DNOFAIR", f"-I{HERE}", "-o", "pan", "pan.c"], cwd=folder, check=True)


def search(folder: Path, settings: dict[str, int]) -> tuple[str, int]:
    """The first error, if any, and the number of states."""
    done = subprocess.run([folder / "pan", "-n", "-b", "-m20000", "-w21"], cwd=folder, text=True, capture_output=True,
                          env={name: str(value) for name, value in settings.items()})
    error = re.search(r"^pan:1: (.*?)(?: \(at depth \d+\))?$", done.stdout, re.MULTILINE)
    states = re.search(r"(\S+) states, stored", done.stdout)
    if not states or (not error and ("errors: 0" not in done.stdout or "not completed" in done.stdout)):
        sys.exit(f"the search was not completed:\n{done.stdout}{done.stderr}")
    return error[1] if error else "", int(float(states[1]))


def check(model: str, large: bool) -> bool:
    defaults = default_settings(model)
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        compile_model(model, Path(folder))
        for run in (run for run in RUNS[model] if large or not run.is_large):
            error, states = search(Path(folder), defaults | run.settings | run.fault)
            is_right = error.startswith(run.error) and bool(error) == bool(run.error)
            passed &= is_right
            described = " ".join(f"{name}={value}" for name, value in (run.settings | run.fault).items())
            print(f"{'ok  ' if is_right else 'FAIL'} {model} {described}: {error or 'no error'}, {states} states"
                  + ("" if is_right else f"; expected {run.error or 'none'}"), flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--large", action="store_true", help="also the larger sizes, which double the time")
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(RUNS))
    arguments = parser.parse_args()
    for model in set(arguments.models) - set(RUNS):
        parser.error(f"no model {model}; choose from {', '.join(RUNS)}")
    return 0 if all([check(model, arguments.large) for model in arguments.models or RUNS]) else 1


if __name__ == "__main__":
    sys.exit(main())

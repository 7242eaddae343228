"""What the tests that run hetbench as its users do have in common. Their first argument is hetbench."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore

HETBENCH = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[3]
SCHEMA = json.loads((ROOT / "results/hetbench-results.schema.json").read_text())
SMALL = ["--suite", "latency", "--size", "8"]


def first_progress(run: subprocess.Popen[str]) -> str:
    """Waits until the run has measured, and returns the line that says so."""
    assert run.stderr
    return next(line for line in run.stderr if "%  round " in line)


def descendants(pid: int) -> dict[int, str]:
    """Process ids and their command lines."""
    found = {}
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                found[child] = Path(f"/proc/{child}/cmdline").read_text().replace("\0", " ")
                found |= descendants(child)
    except (FileNotFoundError, ProcessLookupError):
        pass
    return found


def alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class HetbenchTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out.json"

    def hetbench(self, *words: str | Path, code: int = 0, program: Path = HETBENCH) -> subprocess.CompletedProcess[str]:
        done = subprocess.run([program, *words], capture_output=True, text=True, timeout=280)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def eventually(self, condition: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + 30
        while not (value := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return value

    def results(self) -> Any:
        """Those in `self.out`, which must be strict JSON that fits the schema."""
        results = json.loads(self.out.read_text(), parse_constant=self.fail)
        jsonschema.validate(results, SCHEMA)
        return results

    def command_line(self) -> dict[str, dict[str, bool]]:
        """From the help: each command's flags, and whether each takes a value."""
        commands = re.findall(r"^  ([a-z]+) ", self.hetbench("--help").stdout, re.MULTILINE)
        option = re.compile(r"^  (?:-\w,)?(--[a-z-]+)( (?!Needs:|Excludes:)\S)?", re.MULTILINE)
        return {
            command: {flag: bool(value) for flag, value in option.findall(self.hetbench(command, "--help").stdout)}
            for command in commands
        }


class RunTest(HetbenchTest):
    """For tests of `hetbench run`."""

    def measure(self, *words: str | Path, code: int = 0, program: Path = HETBENCH) -> Any:
        """The cases of a brief run."""
        self.out.unlink(missing_ok=True)
        self.last = self.hetbench("run", "--time", "100ms", "--out", self.out, *words, code=code, program=program)
        return self.results()["cases"]

    def start(self, *words: str | Path) -> subprocess.Popen[str]:
        """A run of SMALL. Returns once slices are being measured."""
        run = subprocess.Popen([HETBENCH, "run", *SMALL, "--out", self.out, *words], stdout=subprocess.DEVNULL,
                               stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(self.folder)})
        self.enterContext(run)
        self.addCleanup(run.kill)
        first_progress(run)
        return run

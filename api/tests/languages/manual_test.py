"""Runs the programs of the tutorial, and of the pages on C, Python and Fortran. Usage: manual_test.py BUILD

Each block in a page's language is a whole program. They run all at once, beside the example hello_server.
"""

import contextlib
import importlib
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[3]
BUILD = Path(sys.argv.pop(1))
sys.path.append(str(ROOT / "ci/tests/docs"))
manual = importlib.import_module("manual")

UNIQUE = f"shm://{os.getpid()}-"
LINKING = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lhetcomm-c"]
COMPILERS = {"c": ["cc", "-xc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/api/include", "-"],
             "fortran": ["gfortran", "-xf95", "-ffree-form", "-std=f2018", "-Wall", "-Werror", f"-I{BUILD}/fortran",
                         "-", "-lhetcomm-fortran"]}


class Manual(unittest.TestCase):
    def command_for(self, block):
        code = block.code.replace("shm://", UNIQUE)
        if block.language == "python":
            return [sys.executable, "-c", code]
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "program"
        subprocess.run([*COMPILERS[block.language], *LINKING, "-o", program], input=code, text=True, check=True)
        return [program]

    def assert_prints(self, language, *lines):
        blocks = manual.blocks_of(manual.page_on(language))
        commands = [self.command_for(block) for block in blocks if block.language == language]
        with contextlib.ExitStack() as stack:
            programs = []
            for command in [*commands, [BUILD / "examples/hello_server", f"{UNIQUE}hello"]]:
                programs.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)))
                stack.callback(programs[-1].kill)
            printed = "".join(program.communicate(timeout=120)[0] for program in programs)
        self.assertEqual([program.returncode for program in programs], [0] * len(programs))
        self.assertEqual(sorted(printed.splitlines()), sorted(["Hello, client", "Hello, server", *lines]))

    def test_c(self):
        self.assert_prints("c", "frame 0 begins with 7")

    def test_python(self):
        self.assert_prints("python", "0 0.0", "1 1.0", "2 2.0", "b'PING'")

    def test_fortran(self):
        self.assert_prints("fortran", "column 2 is 4 5 6", "the sum is 700")


class Tutorial(unittest.TestCase):
    """Each program begins with a comment that names its file."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for block in manual.blocks_of(ROOT / "docs/tutorial.md"):
            if name := re.match(r"(?://|#) (\w+\.(?:cpp|py))\n", block.code):
                (cls.folder / name[1]).write_text(block.code.replace("shm://", UNIQUE))
        for source in cls.folder.glob("*.cpp"):
            subprocess.run(["c++", "-std=c++20", f"-I{ROOT}/api/include", source, *LINKING, "-lhetcomm",
                            "-o", source.with_suffix("")], check=True)

    def outputs_of(self, *commands):
        with contextlib.ExitStack() as stack:
            programs = []
            for command in commands:
                process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
                programs.append(stack.enter_context(process))
                stack.callback(process.kill)
            outputs = [program.communicate(timeout=120)[0] for program in programs]
        self.assertEqual([program.returncode for program in programs], [0] * len(programs))
        return outputs

    def watch_camera(self, *reader):
        return self.outputs_of(["./camera", f"{UNIQUE}camera"], reader)[1]

    def test_the_first_message(self):
        self.assertEqual(self.outputs_of(["./server"], ["./client"]), ["Hello, server\n", ""])

    def test_a_reader_that_keeps_all_misses_none(self):
        self.assertEqual(self.watch_camera("./reader", f"{UNIQUE}camera", "5", "all"), "reader: 90 frames, 0 missed\n")

    def test_a_reader_of_the_newest_counts_the_rest(self):
        counts = re.findall(r"\d+", self.watch_camera("./reader", f"{UNIQUE}camera", "100", "newest"))
        self.assertEqual(sum(map(int, counts)), 90)

    def test_the_reader_in_python(self):
        self.assertEqual(self.watch_camera(sys.executable, "brightness.py").splitlines(),
                         [f"frame {number} has brightness {number}.0" for number in (0, 30, 60)])


if __name__ == "__main__":
    unittest.main()

"""Runs the programs of the manual's pages on C, Python and Fortran. Usage: manual_test.py BUILD

Each block in a page's language is a whole program. They run all at once, beside the example hello_server.
"""

import contextlib
import importlib
import os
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
        blocks = manual.blocks_of(ROOT / f"docs/{language}.md")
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
        self.assert_prints("fortran", "column 2 is 4 5 6")


if __name__ == "__main__":
    unittest.main()

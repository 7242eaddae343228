"""Shell completion and the manual page. Usage: help_test.py HETBENCH [TEST...]"""

import os
import pty
import re
import select
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, ROOT, RunTest


class Help(RunTest):
    def commands(self):
        return re.findall(r"^  ([a-z]+)  ", self.hetbench("--help").stdout.partition("Subcommands:")[2], re.M)

    def options_of(self, command):
        return set(re.findall(r"^  (?:-h,)?(--[\w-]+)", self.hetbench(command, "--help").stdout, re.M))


class Completion(Help):
    def offers(self, line):
        ending = re.split("[ =:]", line)[-1]
        return subprocess.run([HETBENCH, "complete", "hetbench", ending, ""], capture_output=True, text=True, check=True,
                              env=os.environ | {"COMP_LINE": line + " more", "COMP_POINT": str(len(line))}).stdout.split()

    def test_every_command_and_option_is_offered(self):
        self.assertEqual(self.offers("hetbench "), self.commands())
        self.assertIn("gate", self.commands())
        for command in self.commands():
            self.assertEqual(set(self.offers(f"hetbench {command} --")), self.options_of(command))

    def test_values(self):
        for line, offered in [("run --suite latency,thr", ["latency,throughput"]), ("run --wait=ad", ["adaptive"]),
                              ("gate --via floor/s", ["floor/shm"]), ("run --memory host:hea", ["heap"]),
                              ("help ga", ["gate"]), ("run --out ", []), ("report --wait ", []), ("rnu --", [])]:
            self.assertEqual(self.offers("hetbench " + line), offered, line)

    def test_each_fixed_value_is_one_that_the_help_names(self):
        for command, option in [("run", "--wait"), ("run", "--load"), ("export", "--format")]:
            text = re.search(f"^  {option} .*", self.hetbench(command, "--help").stdout, re.M)[0]
            values = self.offers(f"hetbench {command} {option} ")
            self.assertEqual(set(values), set(values) & set(re.findall(r"\w+", text)))
            self.assertGreater(len(values), 2)

    def test_in_bash(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        shell = subprocess.Popen(["bash", "--rcfile", ROOT / "ci/package/hetbench.bash", "-i"], stdin=theirs, stdout=theirs,
                                 stderr=theirs, start_new_session=True,
                                 env={"PATH": f"{HETBENCH.parent}:{os.environ['PATH']}", "TERM": "dumb", "HISTFILE": ""})
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        os.close(theirs)
        # Ctrl-A goes to the start of the line.
        os.write(ours, b"hetbench ru\t--sui\tlatency,thr\t--wait=sl\t\x01printf '<%s>' \n")
        shown = b""
        while not shown.count(b"><--wait") and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        self.assertIn(b"<hetbench><run><--suite><latency,throughput><--wait=sleep>", shown)


class ManualPage(Help):
    def test_help_is_a_word_too(self):
        self.assertEqual(self.hetbench("help").stdout, self.hetbench("--help").stdout)
        for command in self.commands():
            text = self.hetbench("help", command).stdout
            self.assertEqual(text, self.hetbench(command, "--help").stdout)
            self.assertNotIn("[]", text)
        self.assertIn("unknown command 'rnu'", self.hetbench("help", "rnu", code=2).stderr)

    def test_it_has_every_option_under_its_command(self):
        drawn = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", "-ww"], input=self.hetbench("manual").stdout,
                               capture_output=True, text=True, check=True)
        self.assertEqual(drawn.stderr, "")
        parts = re.split(r"^   hetbench (\w+)$", drawn.stdout, flags=re.M)
        sections = dict(zip(parts[1::2], parts[2::2]))
        self.assertEqual(list(sections), self.commands())
        for command, text in sections.items():
            self.assertEqual(set(re.findall(r"^       (--[\w-]+)", text, re.M)), self.options_of(command))


if __name__ == "__main__":
    unittest.main()

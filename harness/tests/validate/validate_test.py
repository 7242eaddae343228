"""hetbench validate as a user runs it. Arguments: hetbench, the library, and the suite with faulty transports."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

HETBENCH, LIBRARY, FAULTY = map(Path, sys.argv[1:4])
SUITE = HETBENCH.with_name("hetcomm-conformance")


def validate(*arguments, program=HETBENCH, **how):
    return subprocess.run([program, "validate", *arguments], capture_output=True, text=True, check=False, **how)


class Validate(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.junit = self.folder / "junit.xml"

    def failures(self):
        cases = ElementTree.parse(self.junit).iter("testcase")
        return {case.get("name"): case.findtext("failure") for case in cases}

    def test_everything_passes_for_an_ordinary_user(self):
        # A copy, because the build folder may be closed to other users.
        self.folder.chmod(0o777)
        for folder, files in {"bin": [HETBENCH, SUITE], "lib": LIBRARY.parent.glob("libhetcomm*")}.items():
            (self.folder / folder).mkdir(0o755)
            for file in files:
                shutil.copy(file, self.folder / folder)
        nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        run = validate("--junit", self.junit, program=self.folder / "bin/hetbench", cwd="/", **nobody)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertRegex(run.stdout, r"\nshm +heap +pass")

        # What was out of that user's reach runs with our own rights, and a missing tool then fails.
        cases = ElementTree.parse(self.junit).iter("testcase")
        left = [case.get("name") for case in cases for skip in case.iter("skipped")
                if skip.get("message").startswith("not available")]
        if left:
            subprocess.run([SUITE, "--need-tools", "--gtest_brief=1", "--gtest_filter=" + ":".join(left)], check=True)

    def test_a_faulty_transport_fails_its_own_cells(self):
        run = validate("--program", FAULTY, "--via", "faulty/corrupts,hetcomm/shm", "--only", "R1.MessagesOfMixed",
                       "--junit", self.junit)
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stdout, r"\ncorrupts +host +FAIL")
        self.assertRegex(run.stdout, r"\nshm +host +pass")
        for name, failure in self.failures().items():
            self.assertEqual("wrong data" in (failure or ""), "/corrupts/" in name, name)

    def test_a_crash_or_a_hang_fails_one_case(self):
        suite = self.folder / "suite"
        suite.write_text("""#!/bin/sh
case $* in
  --list) for name in crash hang mute good; do echo "$name R1 shm hetcomm/shm host quick"; done ;;
  *--run=crash*) printf '<\\001&'; kill -SEGV $$ ;;
  *--run=hang*) exec sleep 600 ;;
  *--run=good*) echo 'verdict: pass' ;;
esac
""")
        suite.chmod(0o755)
        self.assertEqual(validate("--program", suite, "--case-timeout", "3s", "--junit", self.junit).returncode, 1)
        failures = self.failures()
        self.assertIn("signal", failures["crash"])
        self.assertIn("hung", failures["hang"])
        self.assertIn("no verdict", failures["mute"])
        self.assertIsNone(failures["good"])

    def test_a_missing_tool_is_not_available(self):
        run = validate("--via", "hetcomm/tcp+raw", "--only", "R11", env={"PATH": str(self.folder)})
        self.assertIn("socat is not installed", run.stdout)
        self.assertRegex(run.stdout, r"\ntcp\+raw +host +n/a")
        self.assertEqual(run.returncode, 1)

    def test_a_profile_chooses_the_cases_and_the_results_hold_them(self):
        profile = self.folder / "board.toml"
        profile.write_text('contenders = ["hetcomm/shm", "sockets/tcp"]\nmemory = ["heap"]')
        run = validate("--profile", profile, "--only", "R3.", "--out", "-")
        self.assertEqual(run.returncode, 0, run.stderr)
        results = json.loads(run.stdout)
        self.assertEqual(results["context"]["profile"], "board")
        self.assertEqual({(check["via"], check["memory"], check["verdict"]) for check in results["validation"]},
                         {("hetcomm/shm", "heap", "pass")})

    def test_the_soak_reports_its_figures(self):
        run = validate("--soak", "60s", "--kills", "5", "--via", "hetcomm/shm")
        self.assertEqual(run.returncode, 0, run.stdout)
        for line in ("20 kills in all", "of peers: shm 10", "of publishers: shm 5", "of subscribers: shm 5"):
            self.assertIn(line, run.stdout)

    def test_bad_usage_is_named(self):
        for option, value in [("--via", "pigeon"), ("--memory", "paper"), ("--soak", "soon"), ("--junit", "/absent/x")]:
            run = validate(option, value)
            self.assertEqual(run.returncode, 2)
            self.assertIn(value, run.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])

"""hetbench check as a user runs it. Usage: check_test.py HETBENCH [TEST...]"""

import signal
import subprocess
import sys
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("support", "report")]
from browser import Browser
from from_outside import HETBENCH, HetbenchTest, first_progress

KEYS = 'suites = "latency"\nsizes = 8\ntime = "200ms"\nwait = "adaptive"\n'
BUDGET = '[[budget]]\nsuite = "latency"\nvia = "hetcomm/shm"\nat_most = "{}"\n'
EASY, IMPOSSIBLE = BUDGET.format("10s"), BUDGET.format("1ns")
# The whole suite takes half a minute, so this passes on one real case of each transport, delivery and kind of memory.
FEW_CASES = """#!/bin/sh
case $1 in
--list) "{suite}" "$@" | awk '$6 == "quick" && $2 == "R1" && !seen[$3, $5, $1 ~ /unreliable/]++'; {more} ;;
--run=Odd) echo "verdict: {verdict}" ;;
*) exec "{suite}" "$@" ;;
esac
"""


class Base(HetbenchTest):
    def setUp(self):
        super().setUp()
        self.page, self.junit = self.folder / "check.html", self.folder / "check.xml"

    def words(self, profile, odd_case=""):
        """`odd_case` is the verdict of one more case of the validation."""
        (self.folder / "board.toml").write_text(profile)
        suite = self.folder / "suite"
        suite.write_text(FEW_CASES.format(suite=HETBENCH.with_name("hetcomm-conformance"), verdict=odd_case,
                                          more="echo Odd R1 shm hetcomm/shm host quick" if odd_case else ":"))
        suite.chmod(0o755)
        return ["check", "--profile", self.folder / "board.toml", "--program", suite, "--report", self.page,
                "--junit", self.junit, "--out", self.out]

    def check(self, profile, *more, odd_case="", code=0):
        self.last = self.hetbench(*self.words(profile, odd_case), *more, code=code)
        return self.verdicts()

    def verdicts(self):
        """Of the parts that did not pass."""
        parts = self.results()["check"]["parts"]
        self.assertEqual([part["name"] for part in parts], ["probe", "validate", "run", "budgets"])
        failures = [test.find("failure") is not None for test in ElementTree.parse(self.junit).iter("testcase")]
        self.assertEqual(failures, [part["verdict"] != "pass" for part in parts])
        return {part["name"]: part["verdict"] for part in parts if part["verdict"] != "pass"}


class Verdicts(Base):
    def test_a_sound_machine_passes_and_the_evidence_is_saved(self):
        self.assertEqual(self.check(KEYS + 'contenders = "hetcomm/tcp"\n' + EASY, "--label", "serial=7"), {})
        results = self.results()
        self.assertRegex(self.last.stdout, "^Passed: .* meets the profile board\n")
        self.assertEqual({one["via"] for one in results["validation"]}, {"hetcomm/tcp", "hetcomm/shm"})
        self.assertEqual({one["via"] for one in results["cases"]}, {"hetcomm/tcp", "hetcomm/shm", "floor/shm"})
        self.assertEqual((results["gate"]["verdict"], results["context"]["labels"]), ("pass", {"serial": "7"}))

    def test_each_part_can_fail_it(self):
        keys = KEYS + 'contenders = "hetcomm/shm"\n'
        self.assertEqual(self.check(keys + IMPOSSIBLE, code=1), {"budgets": "over_budget"})
        self.assertRegex(self.last.stdout, r"atency of 8 B messages over hetcomm/shm is .*, and must be at most 1.00 ns")
        self.assertEqual(self.check(keys + EASY, odd_case="fail", code=1), {"validate": "failed"})
        absent = KEYS + 'contenders = ["hetcomm/shm", "hetcomm/ofi-absent"]\n'
        self.assertEqual(self.check(absent + EASY, code=1), 
                         {"probe": "failed", "validate": "inconclusive", "run": "inconclusive"})
        self.assertIn("hetcomm/ofi-absent is", self.last.stdout)

    def test_what_could_not_be_checked_is_no_pass(self):
        keys = KEYS + 'contenders = "hetcomm/shm"\n'
        self.assertEqual(self.check(keys, code=3), {"budgets": "inconclusive"})
        self.assertEqual(self.check(keys + EASY, odd_case="not available: it needs root", code=3), {"validate": "inconclusive"})
        self.assertIn("it needs root", self.last.stdout)
        too_long = keys.replace("sizes = 8", 'sizes = "8,1MiB"').replace("hetcomm/shm", "hetcomm/udp")
        self.assertEqual(self.check(too_long + EASY.replace("hetcomm/shm", "hetcomm/udp") + "size = 8\n", code=3), {"run": "inconclusive"})
        words = self.words(keys + EASY)
        (self.folder / "suite").unlink()
        self.hetbench(*words, code=3)
        self.assertEqual(self.verdicts(), {"validate": "inconclusive"})

    def test_a_waiver_excuses_a_case_that_cannot_run_and_not_one_that_fails(self):
        profile = KEYS + 'contenders = "hetcomm/shm"\nwaive = ["Odd"]\n' + EASY
        self.assertEqual(self.check(profile, odd_case="not available: it needs root"), {})
        self.assertIn("waives 1", self.last.stdout)
        self.assertEqual(self.check(profile, odd_case="fail", code=1), {"validate": "failed"})

    def test_whatever_a_budget_names_is_measured(self):
        more = '[[budget]]\nsuite = "throughput"\nvia = "hetcomm/shm"\nsize = 64\nmemory = "heap"\nat_least = "1 B/s"\n'
        for keys in (KEYS, KEYS.replace("sizes = 8\n", "")):
            self.assertEqual(self.check(keys + 'contenders = "hetcomm/shm"\n' + EASY + more), {})

    def test_no_budget_is_held_to_what_only_another_asks_for(self):
        other = BUDGET.format("10s") + 'size = 64\n' + BUDGET.format("10s") + 'memory = "heap"\n'
        self.check(KEYS + 'contenders = "hetcomm/shm"\n' + IMPOSSIBLE + other, code=1)
        judged = [(one["size"], one["memory"], one["verdict"]) for one in self.results()["gate"]["cases"]]
        self.assertCountEqual(judged, [(8, "host", "over_budget"), (64, "host", "pass"), (8, "heap", "pass")])

    def test_a_pass_says_where_the_command_line_replaced_the_profile(self):
        self.check(KEYS + 'contenders = ["hetcomm/shm", "hetcomm/ofi-absent"]\n' + EASY, "--via", "hetcomm/shm")
        self.assertIn("replaced the profile's own values by --via.", self.last.stdout)
        self.assertIn("by --via", self.results()["check"]["explanation"])

    def test_a_contender_of_the_user_is_required_and_may_have_a_budget(self):
        worker = ["--contender", HETBENCH.parents[1] / "tests/sample_worker"]
        keys = KEYS + 'contenders = "hetcomm/shm"\n'
        self.assertEqual(self.check(keys + EASY, *worker), {})
        self.assertIn("is here: hetcomm/shm, mine/shm.", self.last.stdout)
        budget = IMPOSSIBLE.replace("hetcomm/shm", "mine/shm")
        self.assertEqual(self.check(keys + budget, *worker, code=1), {"budgets": "over_budget"})

    def test_an_interrupted_check_replaces_an_earlier_pass(self):
        profile = KEYS + 'contenders = "hetcomm/shm"\n' + EASY
        self.check(profile)
        with subprocess.Popen([HETBENCH, *self.words(profile), "--time", "100s"], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, text=True) as run:
            first_progress(run)
            run.send_signal(signal.SIGINT)
            run.communicate(timeout=280)
        self.assertEqual((run.returncode, self.verdicts()), (130, {"run": "inconclusive", "budgets": "inconclusive"}))
        self.assertIn('"headline":"Not proven', self.page.read_text())

    def test_mistakes_are_refused_before_anything_runs(self):
        self.assertIn("needs --profile", self.hetbench("check", code=2).stderr)
        self.assertIn("as --profile board.toml", self.hetbench("check", "board.toml", code=2).stderr)
        words = self.words(KEYS + EASY)
        self.page.write_text("my notes")
        self.assertRegex(self.hetbench(*words, code=2).stderr, "^hetbench: --report .* would overwrite")
        self.assertIn("waive every case", self.hetbench(*self.words('waive = "a,,b"'), code=2).stderr)


class Page(Base):
    def test_the_verdict_and_its_four_parts_fit_the_first_screen(self):
        name = "<img src=x onerror=window.injected=1>"
        self.check(f'name = "{name}"\n' + KEYS + 'contenders = "hetcomm/shm"\n' + IMPOSSIBLE, "--label", "serial=7", code=1)
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.page, width=1280, height=720)
        each = lambda selector, what: browser.evaluate(f"[...document.querySelectorAll('{selector}')].map((one) => {what})")
        self.assertRegex(each("h1", "one.textContent")[0], f"^Failed: .* does not meet the profile {name}$")
        self.assertEqual(each(".part > .pill", "one.textContent"), ["✓ Yes"] * 3 + ["✕ No"])
        self.assertLess(max(each(".part", "one.getBoundingClientRect().bottom")), 720)
        self.assertIn("serial=7", each(".check > p", "one.textContent")[0])
        self.assertLessEqual({"Gate", "Latency", "Validation"}, set(each("h2", "one.textContent")))
        self.assertEqual([url for url in browser.requests if not url.startswith("data:")], [self.page.as_uri()])
        self.assertEqual((browser.problems, browser.evaluate("window.injected")), ([], None))


if __name__ == "__main__":
    unittest.main()

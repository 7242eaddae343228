"""hetbench gate and --profile as their users run them. Usage: gate_test.py HETBENCH [TEST...]"""

import html
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, ROOT, HetbenchTest

SMALL = ["--suite", "latency", "--size", "8", "--wait", "adaptive"]
BUDGET = '[[budget]]\nsuite = "latency"\nvia = "hetcomm/shm"\nat_most = "{}"\n'
OVERLAP = '[[budget]]\nsuite = "overlap"\nvia = "hetcomm/shm"\n'


def case(via, level, **more):
    rounds = [level * random.lognormvariate(0, 0.01) for _ in range(30)]
    value = statistics.median(rounds)
    return {"suite": "latency", "via": via, "size": 8, "memory": "host", "locality": "process", "wait": "spin",
            "touch": False, "status": "ok", "warnings": [], "metric": "p50_ns", "value": value, "rounds": rounds,
            "interval": [min(rounds), max(rounds)], "samples": 1000, "metrics": {"p50_ns": value}} | more


class Base(HetbenchTest):
    def setUp(self):
        super().setUp()
        random.seed(1)
        self.markdown, self.junit = self.folder / "out.md", self.folder / "out.xml"

    def file(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        return self.folder / name

    def gate(self, *words, code=0):
        self.last = self.hetbench("gate", *words, "--out", self.out, "--markdown", self.markdown, "--junit", self.junit,
                                  code=code)
        return self.results()["gate"]

    def stored(self, name, *cases, **context):
        return self.file(name, json.dumps({"format": "hetbench-results", "version": 1, "context": context,
                                           "cases": [*cases, case("floor/shm", 80)]}))


class Stored(Base):
    def test_files_may_follow_a_list(self):
        run = self.stored("run", case("hetcomm/shm", 100), case("hetcomm/tcp", 7000))
        judged = self.gate("--size", "8", "--via", "hetcomm/tcp", run, run)["cases"]
        self.assertEqual([one["via"] for one in judged], ["hetcomm/tcp"])

    def test_the_worst_case_comes_first_in_every_output(self):
        old = self.stored("old", case("hetcomm/shm", 100), case("hetcomm/tcp", 7000), kernel="6.1")
        new = self.stored("new", case("hetcomm/shm", 100), case("hetcomm/tcp", 8400), kernel="6.2")
        self.assertEqual([one["verdict"] for one in self.gate(old, new, code=1)["cases"]], ["regression", "pass"])
        self.assertRegex(self.last.stdout,
                         r"\n +REGRESSION +latency 8 B hetcomm/tcp .* \+(19|20)\.\d% +\+1.* to \+2.*\n +pass")
        self.assertIn("kernel differs: 6.1 then, 6.2 now", self.last.stdout)
        self.assertRegex(self.markdown.read_text(),
                         r"(?s)\| REGRESSION \| latency 8 B hetcomm/tcp .*<details>.*\| pass")
        tests = ElementTree.parse(self.junit).iter("testcase")
        self.assertEqual([test.find("failure") is not None for test in tests], [True, False])
        self.gate(old, new, "--threshold", "30%")
        self.gate(old, new, "--via", "hetcomm/shm")
        self.gate(old, new, "--via", "hetcomm/shm,hetcomm/udp", code=1)
        self.gate(old, new, "--size", "16", code=3)

    def test_a_suite_or_size_that_no_case_has_is_no_pass(self):
        old, new = (self.stored(name, case("hetcomm/shm", 100)) for name in ("old", "new"))
        self.gate(old, new, "--suite", "latency", "--size", "8")
        self.assertEqual(self.gate(old, new, "--suite", "latency,read", code=3)["cases"][0]["suite"], "read")
        self.assertEqual(self.gate(old, new, "--size", "8,1KiB", code=3)["cases"][0]["size"], 1024)

    def test_no_input_is_overwritten_but_the_candidate_by_its_copy(self):
        old, new = (self.stored(name, case("hetcomm/shm", 100)) for name in ("old", "new"))
        profile = self.file("p.toml", BUDGET.format("1us"))
        for option, file in [("--junit", old), ("--markdown", new), ("--out", old), ("--out", profile)]:
            content = file.read_text()
            done = self.hetbench("gate", old, new, "--profile", profile, option, file, code=2)
            self.assertRegex(done.stderr, f"{option} .* would overwrite")
            self.assertEqual(file.read_text(), content)
        self.hetbench("gate", old, new, "--out", new)
        self.assertIn("gate_time", json.loads(new.read_text())["context"])

    def test_a_closed_pipe_costs_neither_the_files_nor_the_exit_code(self):
        old, new = self.stored("old", case("hetcomm/shm", 100)), self.stored("new", case("hetcomm/shm", 200))
        reader, writer = os.pipe()
        self.addCleanup(os.close, writer)
        os.close(reader)
        done = subprocess.run([HETBENCH, "gate", old, new, "--out", self.out], stdout=writer, timeout=280)
        self.assertEqual((done.returncode, self.results()["gate"]["verdict"]), (1, "regression"))

    def test_inconclusive_has_its_own_exit_code(self):
        brief = self.stored("brief", case("hetcomm/shm", 100, rounds=[100, 100]))
        self.gate(self.stored("old", case("hetcomm/shm", 100)), brief, code=3)
        self.assertIsNotNone(ElementTree.parse(self.junit).find(".//skipped"))

    def test_names_stay_text(self):
        name = "a\"b'</script>|`c`&[d](e)\n\x01\x1b[2J\uffffü"
        shown = "a\"b'</script>|`c`&[d](e)   [2J ü"
        old = self.stored("old", case("hetcomm/tcp", 100, source=name, target="b"), host=name)
        new = self.stored("new", case("hetcomm/tcp", 200, source=name, target="b"))
        self.gate(old, new, code=1)
        self.assertEqual(self.last.stdout.count(shown), 2)
        self.assertIn(shown, ElementTree.parse(self.junit).find(".//testcase").get("name"))
        markdown = self.markdown.read_text()
        self.assertIsNone(re.search(r"[<`\[\x01\x1b]", markdown.rpartition("<!-- hetbench gate")[0]))
        self.assertEqual(html.unescape(markdown).count(shown), 2)
        self.assertEqual(len({line.count("|") for line in markdown.splitlines() if line.startswith("|")}), 1)

    def test_budgets(self):
        run = self.stored("run", case("hetcomm/shm", 100))
        for limit, code, verdict in [("1us", 0, "pass"), ("100ns", 3, "inconclusive"), ("50ns", 1, "over_budget")]:
            profile = self.file("p.toml", "\ufeff" + BUDGET.format(limit).replace("\n", "\r\n"))
            self.assertEqual(self.gate(run, "--profile", profile, code=code)["verdict"], verdict)
        self.assertEqual(len(self.gate(run, run, "--profile", profile, code=1)["cases"]), 2)
        profile = self.file("p.toml", 'measured = false\ncontenders = ["ucx/shm"]\n' + BUDGET.format("1us"))
        self.assertEqual(self.gate(run, "--profile", profile, code=1)["cases"][0]["via"], "ucx/shm")
        self.assertIn("not measured on any machine", self.last.stdout)

    def test_budgets_hold_only_for_a_run_made_under_the_profile(self):
        one = case("hetcomm/shm", 100)
        one["metrics"] |= {"offered_per_second": 25000, "deadline_ns": 100000}
        run = self.stored("run", one)
        under = lambda keys: ("--profile", self.file("p.toml", keys + "\n" + BUDGET.format("1us")))
        self.gate(run, *under('sizes = 8\nmemory = ["heap", "host"]\nwait = "Spin"\ntouch = false\nrate = "25k"\n'
                              'deadline = "0.1ms"'))
        for key, value in [("hosts", '"a,b"'), ("memory", '"heap"'), ("wait", '"sleep"'), ("touch", "true"),
                           ("rate", '"1M"'), ("deadline", '"1us"')]:
            gate = self.gate(run, *under(f"{key} = {value}"), code=3)
            self.assertRegex(gate["cases"][0]["reason"], f"differs from the profile in {key}$")
        self.gate(run, *under('wait = "sleep"'), "--wait", "spin")
        gate = self.gate(run, *under('sizes = [8, 64]'), code=1)
        self.assertEqual([(one["size"], one["verdict"]) for one in gate["cases"]], [(64, "failed"), (8, "pass")])

        run.write_text(json.dumps(json.loads(run.read_text()) | {"incomplete": True, "hosts": {"n1": {}, "n2": {}}}))
        interrupted, judged = self.gate(run, *under('hosts = "n[1-2]"'), code=3)["cases"]
        self.assertEqual((interrupted["reason"].partition(";")[0], judged["verdict"]), ("the run was interrupted", "pass"))
        self.assertIsNotNone(ElementTree.parse(self.junit).find(".//skipped"))
        emulated = self.stored("emulated", one | {"warnings": ["the device is emulated"]})
        self.assertIn("emulated", self.gate(emulated, *under(""), code=3)["cases"][0]["reason"])

    def test_a_touched_run_cannot_break_a_budget_for_untouched_payloads(self):
        run = self.stored("run", case("hetcomm/shm", 100, touch=True), case("hetcomm/shm", 100, touch=True, suite="atomic"))
        self.gate(run, "--profile", self.file("p.toml", BUDGET.format("1us")))
        tight = BUDGET.format("50ns")
        self.assertIn("--no-touch", self.gate(run, "--profile", self.file("p.toml", tight), code=3)["cases"][0]["reason"])
        self.gate(run, "--profile", self.file("p.toml", tight), "--touch", code=1)
        self.gate(run, "--profile", self.file("p.toml", "touch = true\n" + tight), code=1)
        self.gate(run, "--profile", self.file("p.toml", tight.replace("latency", "atomic")), code=1)

    def test_jitter_is_judged_by_its_tail_and_its_late_share_unless_told_otherwise(self):
        def run(name, p99, late):
            one = case("hetcomm/shm", 10_000, suite="jitter", metric="round_p99_ns", samples=30_000,
                       round_metrics={"p50_ns": case("", 900)["rounds"]})
            one["metrics"] = {"p50_ns": 900, "p99_ns": p99, "late": late, "offered": 30_000, "deadline_ns": 500_000,
                              "offered_per_second": 5000}
            return self.stored(name, one)

        old, new = run("old", 20_000, 89), run("new", 42.7e6, 9000)
        self.assertEqual([(one["metric"], one["verdict"]) for one in self.gate(old, new, code=1)["cases"]],
                         [("late_share", "regression"), ("p99_ns", "inconclusive"), ("p50_ns", "pass")])
        self.gate(old, new, "--tail", "none")
        self.gate(old, old, "--tail-threshold", "50%")
        budget = BUDGET.format("500us").replace("latency", "jitter")
        self.gate(old, "--profile", self.file("p.toml", budget))
        self.gate(new, "--profile", self.file("p.toml", budget), code=1)
        self.gate(new, "--profile", self.file("p.toml", budget + 'figure = "p50"'))

    def test_bad_input_is_named_and_replaces_nothing(self):
        good = self.stored("good", case("hetcomm/shm", 100))
        self.out.write_text(good.read_text())
        newer = self.file("newer", good.read_text().replace('"version": 1', '"version": 9'))
        for words, cause in [([good, self.file("cut", good.read_text()[:200])], "cut"),
                             ([self.file("empty", ""), good], "empty"),
                             ([good, newer], "version 9"),
                             ([good, "--profile", self.file("p.toml", "\nsizse = 8")], "p.toml:2:1: unknown key"),
                             ([good, "--profile", self.file("q.toml", "sizes = 8")], "no [[budget]]"),
                             ([good, "--profile", self.file("r.toml", OVERLAP + "at_least = 1")], '"80%"'),
                             ([good, good, "--threshold", "0.05"], "5%"),
                             ([good, good, "--tail", "p98"], "p99.9"),
                             ([good, good, "--tail", "p99,none"], "either"),
                             ([good], "these forms"),
                             ([good, good, "--baseline", HETBENCH], "these forms"),
                             (["--baseline", good], "not an executable"),
                             (["--baseline", HETBENCH, "--junit", self.folder], "--junit")]:
            self.assertIn(cause, self.hetbench("gate", *words, "--out", self.out, code=2).stderr)
        self.assertEqual(self.out.read_text(), good.read_text())


class Live(Base):
    def script(self, name, text):
        script = self.file(name, f'#!/bin/sh\n{text}\nexec "{HETBENCH}" "$@"\n')
        script.chmod(0o755)
        return script

    def test_a_build_passes_against_itself_with_fresh_workers(self):
        baseline = self.script("baseline", f'echo "$@" >>"{self.folder}/log"')
        gate = self.gate("--baseline", baseline, "--candidate", HETBENCH, "--via", "hetcomm/shm", "--suite",
                         "latency,throughput,jitter", "--size", "8", "--wait", "adaptive", "--threshold", "900%",
                         "--deadline", "10s")
        self.assertEqual([one["verdict"] for one in gate["cases"]], ["pass"] * 5)
        self.assertEqual({one["metric"] for one in gate["cases"] if one["suite"] == "jitter"},
                         {"p50_ns", "p99_ns", "late_share"})
        self.assertGreaterEqual((self.folder / "log").read_text().count("worker hetcomm/shm 0"), 8)
        self.assertIn(self.results()["context"]["baseline_commit"], self.hetbench("--version").stdout)

    def test_a_slower_path_regresses(self):
        library = self.folder / "slow.so"
        subprocess.run([os.environ.get("CXX", "c++"), "-fno-builtin", "-shared", "-fPIC", "-o", library,
                        ROOT / "ci/gate-trials/slow_path.cpp"], check=True)
        slow = self.script("slow", f'export LD_PRELOAD="{library}" SLOW_SEND=20')
        words = [*SMALL, "--via", "hetcomm/tcp", "--threshold", "50%"]
        gate = self.gate("--baseline", HETBENCH, "--candidate", slow, *words, code=1)
        self.assertEqual([one["verdict"] for one in gate["cases"]], ["regression"])
        self.assertLess(self.gate("--baseline", slow, *words)["cases"][0]["slowdown"]["value"], 1)

    def test_only_our_own_contenders_run_and_too_little_time_is_no_pass(self):
        gate = self.gate("--baseline", HETBENCH, *SMALL, "--time", "1ms", code=3)
        self.assertEqual({one["via"].split("/")[0] for one in self.results()["cases"]}, {"hetcomm"})
        self.assertEqual({one["verdict"] for one in gate["cases"]}, {"inconclusive"})

    def test_a_build_that_crashes_never_passes(self):
        broken = self.script("broken", "kill -SEGV $$")
        words = [*SMALL, "--via", "hetcomm/shm"]
        gate = self.gate("--baseline", HETBENCH, "--candidate", broken, *words, code=1)
        self.assertIn("signal", gate["cases"][0]["reason"])
        self.assertIn("the baseline failed", self.gate("--baseline", broken, *words, code=3)["cases"][0]["reason"])

    def test_ctrl_c_saves_a_verdict_that_is_no_pass(self):
        command = [HETBENCH, "gate", "--baseline", HETBENCH, *SMALL, "--via", "hetcomm/shm", "--full", "--time", "30s",
                   "--threshold", "900%", "--out", self.out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            run.stderr.readline()
            run.send_signal(signal.SIGINT)
            self.assertEqual(run.wait(60), 130)
        self.assertEqual(self.results()["gate"]["verdict"], "inconclusive")


class Profiles(Base):
    def test_a_draft_runs_as_it_is_and_the_command_line_wins(self):
        profile = self.folder / "draft.toml"
        self.hetbench("probe", "--write-profile", profile)
        self.assertIn('"hetcomm/shm"', profile.read_text())
        self.hetbench("run", "--profile", profile, *SMALL, "--via", "hetcomm/shm", "--time", "1ms", "--out", self.out)
        self.assertEqual([one["via"] for one in self.results()["cases"]], ["hetcomm/shm", "floor/shm"])
        self.assertEqual(self.results()["context"]["profile"], self.results()["context"]["host"])

        profile.write_text(profile.read_text() + BUDGET.format("1s"))
        self.gate(self.out, "--profile", profile, "--via", "hetcomm/shm")
        self.assertIn("edited", self.hetbench("probe", "--write-profile", profile, code=2).stderr)

    def test_a_profile_chooses_the_cases_and_requires_its_contenders(self):
        profile = self.file("p.toml", 'suites = ["latency"]\nsizes = ["4 KiB"]\nmemory = ["heap", "host"]\nwait = "adaptive"\n'
                                      'time = "1ms"\ncontenders = ["hetcomm/shm", "libfabric/pigeon"]')
        self.hetbench("run", "--profile", profile, "--out", self.out, code=1)
        self.assertEqual({(one["via"], one["size"], one["memory"], one["status"]) for one in self.results()["cases"]},
                         {("hetcomm/shm", 4096, "heap", "ok"), ("floor/shm", 4096, "heap", "ok"),
                          ("libfabric/pigeon", 4096, "heap", "failed")})
        gate = self.gate("--baseline", HETBENCH, "--profile", profile, code=3)
        self.assertEqual([one["via"] for one in gate["cases"]], ["hetcomm/shm"])


if __name__ == "__main__":
    unittest.main()

"""hetbench gate --gbench and --command. Usage: programs_test.py HETBENCH [TEST...]

SAMPLE_BENCHMARKS may name a build of sample_benchmarks.cpp with another version of Google Benchmark.
"""

import csv
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, HetbenchTest

SAMPLE = Path(os.environ.get("SAMPLE_BENCHMARKS", HETBENCH.parents[1] / "tests/sample_benchmarks"))


def plain(name):
    return name.removesuffix("/manual_time")


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Base(HetbenchTest):
    def judge(self, form, old, new, *words, code=0):
        """The verdict of each case, by its name."""
        self.out.unlink(missing_ok=True)
        self.last = self.hetbench("gate", form, "--baseline", old, "--candidate", new, "--out", self.out, *words, code=code)
        self.judged = {plain(one["name"]): one for one in self.results()["gate"]["cases"]}
        return {name: one["verdict"] for name, one in self.judged.items()}

    def eventually(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)


class Gbench(Base):
    def sample(self, words):
        return f"SAMPLE_CALLS={shlex.quote(str(self.folder / 'calls'))} {shlex.quote(str(SAMPLE))} {words}"

    def gate(self, old, new, *words, code=0):
        return self.judge("--gbench", self.sample(old), self.sample(new), *words, code=code)

    def milliseconds(self):
        return {plain(one["name"]): round(one["value"] / 1e6, 3) for one in self.results()["cases"]}

    def test_only_the_slower_benchmark_regresses_and_only_past_the_threshold(self):
        self.assertEqual(self.gate("", "slower", "--threshold", "2%", code=1), {"changing": "regression", "steady": "pass"})
        self.assertAlmostEqual(self.judged["changing"]["slowdown"]["value"], 1.03, 3)
        self.assertRegex(self.last.stdout, r"REGRESSION +changing/manual_time .* 1\.00 ms +1\.03 ms +\+3\.0%")
        self.assertEqual(set(self.gate("", "slower").values()), {"pass"})
        self.assertEqual(set(self.gate("slower", "", "--threshold", "2%").values()), {"pass"})

    def test_a_file_needs_no_quoting_and_no_path(self):
        copy = shutil.copy(SAMPLE, self.folder / "old $x 'bench'")
        self.assertEqual(len(self.judge("--gbench", copy, SAMPLE)), 2)
        subprocess.run([HETBENCH, "gate", "--gbench", "--baseline", copy.name, "--candidate", copy.name], cwd=self.folder,
                       check=True, capture_output=True)

    def test_every_kind_of_benchmark_is_one_case_with_its_own_time(self):
        self.gate("kinds", "kinds", "--threshold", "9000%")
        times = self.milliseconds()
        self.assertLess(max(times.pop("threaded/threads:2"), times.pop("whole/process_time")), 0.1)
        self.assertEqual(times, {"steady": 1, "changing": 1, "vector<pair<int, T*>>/8": 1, "vector<pair<int, T*>>/64": 1,
                                 "fixed/iterations:3": 2, "repeated/repeats:3": 3, "aggregated/repeats:3": 4,
                                 "complex/1": 5, "complex/2": 5})
        self.assertEqual([one["name"] for one in self.results()["gate"]["cases"] if one["metric"] == "cpu_ns"],
                         ["whole/process_time"])
        self.assertEqual(self.results()["cases"][0]["counters"], {"items": 7})

    def test_names_may_hold_anything_and_the_program_may_print_anything(self):
        expected = {"steady": 1, "changing": 1.03, "a.c": 1, "abc": 2,
                    r"""-[x]{2}(y)|*+?^$\ "q" 'r' `s` $(t) </script>, =1+1""": 3, "two\nlines": 4,
                    "grüße\t\x1b[2J": 5, r"caf\xE9": 6, "twin": 7, "twin/manual_time #2": 16}
        for manner in ("", "chatty", "chatty costly"):
            junit = self.folder / "out.xml"
            verdicts = self.gate(f"names {manner}", f"names slower {manner}", "--junit", junit, code=1)
            self.assertEqual(self.milliseconds(), expected)
            self.assertEqual(verdicts, dict.fromkeys(expected, "pass") | {"twin/manual_time #2": "regression"})
            self.assertNotIn("\x1b", self.last.stdout)
            self.assertEqual(len(list(ElementTree.parse(junit).iter("testcase"))), len(expected))

    def test_a_benchmark_that_only_one_side_has_is_named(self):
        self.assertNotIn("extra", self.gate("", "extra"))
        self.assertIn("extra/manual_time is new", self.last.stdout)
        self.assertEqual(self.milliseconds()["extra"], 1)
        self.assertEqual(self.gate("extra", "", code=1), {"extra": "failed", "changing": "pass", "steady": "pass"})
        self.assertIn("missing from the candidate", self.judged["extra"]["reason"])

    def test_a_filter_chooses_as_the_librarys_does(self):
        self.assertEqual(list(self.gate("extra", "slower", "--filter", "^ste")), ["steady"])
        self.assertEqual(list(self.gate("extra", "slower", "--filter", "-chang|extra")), ["steady"])
        self.assertEqual(list(self.gate("--benchmark_filter=ste", "--benchmark_filter=ste")), ["steady"])
        self.assertEqual(self.gate("extra", "", "--filter", "extra", code=1), {"extra": "failed"})

    def test_a_faulty_benchmark_fails_alone(self):
        for fault, reason in [("error", "no such device"), ("crash", ": the last thing it said"),
                              ("crash costly", "Killed"), ("crash-later", "Killed"), ("crash-later costly", "Killed"),
                              ("quit", "its output")]:
            (self.folder / "calls").unlink(missing_ok=True)
            self.assertEqual(self.gate("faulty", f"faulty {fault}", code=1),
                             {"faulty": "failed", "changing": "pass", "steady": "pass"}, fault)
            self.assertIn(reason, self.judged["faulty"]["reason"])
        self.assertEqual(self.gate("faulty crash", "faulty", code=3)["faulty"], "inconclusive")
        self.assertEqual(self.gate("", "abort-at-start", code=1), {"changing": "failed", "steady": "failed"})

    def test_a_listed_benchmark_that_gives_no_result_fails(self):
        script = self.folder / "both.sh"
        script.write_text(f'#!/bin/sh\n{self.sample("extra")} "$@"\n{self.sample("")} "$@"\n')
        script.chmod(0o755)
        self.assertEqual(self.judge("--gbench", script, script, "--filter", "extra|steady", code=1),
                         {"extra": "failed", "steady": "pass", "steady/manual_time #2": "failed"})
        self.assertIn("gave no result", self.judged["extra"]["reason"])

    def test_saved_figures_of_short_and_long_slices_are_not_set_against_each_other(self):
        def spans():
            return {plain(one["name"]): one["spans"] for one in self.results()["cases"]}

        self.gate("uneven slower", "uneven slower", "--filter", "flush|steady", "--threshold", "2%")
        self.assertEqual(spans(), dict.fromkeys(["flush", "steady"], "one iteration, in short slices"))
        short = self.out.rename(self.folder / "short.json")
        self.gate("uneven", "uneven slower", "--filter", "flush|steady", code=1)
        self.assertEqual(spans(), {"flush": "one iteration", "steady": "one iteration, in short slices"})
        self.assertRegex(self.hetbench("gate", short, self.out, code=3).stdout, "flush.*spans are not alike")
        self.assertIn("in short slices", self.hetbench("compare", short, self.out).stdout)
        self.gate("--benchmark_min_time=0.1", "--benchmark_min_time=0.1", "--filter", "steady")
        self.assertEqual(spans(), {"steady": "one iteration"})

    def test_a_skipped_benchmark_is_named(self):
        self.assertEqual(self.gate("faulty", "faulty skip", code=1)["faulty"], "failed")
        self.assertIn("not here", self.judged["faulty"]["reason"])
        is_error = "version 1.7" in self.last.stdout
        self.gate("faulty skip", "faulty skip", code=1 if is_error else 0)
        self.assertRegex(self.last.stdout, "faulty/manual_time .*not here")

    def test_a_hung_benchmark_is_killed(self):
        self.assertEqual(self.gate("faulty", "faulty hang", "--case-timeout", "3s", code=1),
                         {"faulty": "failed", "changing": "pass", "steady": "pass"})
        self.assertIn("did not end within 3 s", self.judged["faulty"]["reason"])

    def test_the_programs_alternate_between_repetitions_and_never_within_one(self):
        def longest_run(*words):
            (calls := self.folder / "calls").unlink(missing_ok=True)
            self.gate("turns --benchmark_repetitions=20", "turns slower --benchmark_repetitions=20", "--filter", "turns", *words)
            turns = calls.read_text().split()
            self.assertEqual(set(turns), {"aa", "bb"})
            return max(len(list(run)) for _, run in itertools.groupby(turns[len(turns) // 2:]))

        self.assertLessEqual(longest_run(), 2)
        self.assertGreater(longest_run("--no-overlap"), 20)

    def test_programs_that_cannot_be_alive_together_take_turns_whole(self):
        for manner, cause in [("try-lock", "while the other was alive"), ("lock", "while the other was alive"),
                              ("logging", "writes much to standard error")]:
            self.assertEqual(self.gate(manner, f"{manner} slower", "--threshold", "2%", code=1)["steady"], "pass")
            self.assertIn(cause, self.last.stdout)

    def test_benchmarks_share_a_costly_start(self):
        self.gate("names costly", "names costly count-starts")
        slices = sum(one["rounds"] for one in self.judged.values())
        self.assertLess((self.folder / "calls").stat().st_size, slices / 2)

    def test_the_first_iteration_of_a_process_is_not_timed(self):
        self.gate("lazy", "lazy slower", "--filter", "lazy")
        self.assertEqual(self.milliseconds(), {"lazy": 200})

    def test_no_verdict_rests_on_short_slices_that_a_long_run_contradicts(self):
        self.assertEqual(self.gate("uneven", "uneven slower", "--filter", "flush|pool", code=1),
                         {"flush": "regression", "pool": "regression"})
        self.assertIn("long slices", self.judged["flush"]["reason"])
        self.assertLess(self.milliseconds()["pool"], 0.002)
        self.assertEqual(self.gate("uneven slower", "uneven", "--filter", "flush|pool"), {"flush": "pass", "pool": "pass"})

    def test_too_little_time_is_no_pass(self):
        self.assertEqual(set(self.gate("", "", "--time", "1ms", code=3).values()), {"inconclusive"})

    def test_mistakes_are_named(self):
        (text := self.folder / "old.json").write_text("{}")
        (script := self.folder / "crlf.sh").write_text("#!/bin/sh\r\ntrue\r\n")
        script.chmod(0o755)
        both = ["--baseline", SAMPLE, "--candidate", SAMPLE]
        for words, cause in [(["--baseline", SAMPLE], "--candidate"),
                             (["--baseline", text, "--candidate", SAMPLE], "hetbench import"),
                             (["--baseline", SAMPLE, "--candidate", self.folder / "none"], "cannot be started"),
                             (["--baseline", "true", "--candidate", SAMPLE], "gate --command"),
                             (["--baseline", "false", "--candidate", SAMPLE], "status 1"),
                             (["--baseline", SAMPLE, "--candidate", " "], "is empty"),
                             ([*both, "--filter", "nothing"], "leaves no benchmark"),
                             ([*both, "--filter", "*dma*"], "regular expression"),
                             (["--baseline", SAMPLE, "--candidate", script], "carriage return"),
                             ([*both, "--command"], "not both"),
                             ([*both, text], f"unexpected word '{text}'"),
                             (["--baseline", self.sample(">/dev/null"), "--candidate", SAMPLE], "do not redirect"),
                             ([*both, "--cpus", "4096"], "no CPU"),
                             ([*both, "--tail", "p99"], "--tail has no effect"),
                             ([*both, "--suite", "latency"], "--suite has no effect")]:
            self.assertIn(cause, self.hetbench("gate", "--gbench", *words, code=2).stderr)
        for words in ([*both, "--filter", "x"], both, [SAMPLE, SAMPLE]):
            self.assertIn("--gbench", self.hetbench("gate", *words, code=2).stderr)
        self.assertIn("add --gbench", self.hetbench("gate", "--baseline", "/bin/true", "--candidate", "/bin/true", "--via",
                                                    "hetcomm/shm", code=1).stdout)
        self.assertIn("no effect", self.hetbench("gate", *both, "--case-timeout", "1s", code=2).stderr)

    def test_the_results_serve_the_other_commands(self):
        self.gate("", "", "--label", "branch=main", "--commit", "abc123")
        self.assertEqual(self.results()["context"]["commit"], "abc123")
        old = self.out.rename(self.folder / "old.json")
        self.gate("", "slower")
        self.assertNotIn("commit", self.results()["context"])
        self.assertRegex(self.hetbench("compare", old, self.out).stdout, r"(?s)changing/manual_time.*1\.03 ms")
        rows = csv.DictReader(self.hetbench("export", self.out, "--format", "csv").stdout.splitlines())
        self.assertEqual({row["name"] for row in rows}, {"steady/manual_time", "changing/manual_time"})
        exported = json.loads(self.hetbench("export", self.out, "--format", "gbench").stdout)["benchmarks"]
        self.assertIn("steady/manual_time", {one["run_name"] for one in exported})
        self.assertIn("changing", self.hetbench("report", old, self.out, "--out", "-").stdout)


class Commands(Base):
    def verdict(self, old, new, *words, code=0):
        [verdict] = self.judge("--command", old, new, *words, code=code).values()
        return verdict

    def test_a_slower_command_regresses_and_a_faster_one_passes(self):
        slow = "echo out; sleep 0.1 | cat"
        self.assertEqual(self.verdict("true", slow, code=1), "regression")
        self.assertGreater(self.judged[slow]["value"], 0.1e9)
        self.assertNotRegex(self.last.stdout, "(?m)^out$")
        self.assertEqual(self.verdict(slow, "cat"), "pass")

    def test_a_command_without_quotes_is_refused_with_the_cure(self):
        for word in ("0.01", "-x", "/bin/true"):
            done = self.hetbench("gate", "--command", "--baseline", "sleep", word, "--candidate", "true", code=2)
            self.assertRegex(done.stderr, f"{word}.*put quotes around")

    def test_the_first_run_of_a_command_is_not_timed(self):
        def cold(name):
            return f"cd {shlex.quote(str(self.folder))}; test -e {name} || sleep 2; touch {name}"

        self.assertEqual(self.verdict("sleep 0.05", cold("new")), "pass")
        self.assertLess(max(self.results()["cases"][0]["rounds"]), 2e9)
        self.assertEqual(self.verdict(cold("old"), "sleep 0.05", "--time", "1ms", code=3), "inconclusive")
        self.assertLess(self.judged["sleep 0.05"]["reference"], 1e9)

    def test_a_command_that_fails_has_failed_however_fast_or_late(self):
        third_time = f"cd {shlex.quote(str(self.folder))}; echo >>runs; test $(wc -l <runs) != 3"
        for command, reason in [("echo no disk >&2; exit 4", "status 4: no disk"), ("kill -KILL $$", "Killed"),
                                ("no-such-command", "not found"), (third_time, "status 1")]:
            self.assertEqual(self.verdict("true", command, code=1), "failed")
            self.assertIn(reason, self.judged[command]["reason"])
        self.assertEqual(self.verdict("false", "true", code=1), "failed")
        self.assertIn("the baseline failed", self.judged["true"]["reason"])
        self.verdict("false", "false", code=1)
        self.assertRegex(self.last.stdout, "(?s)like the baseline.*are the same")

    def test_nothing_outlives_a_timeout_or_ctrl_c(self):
        pid = self.folder / "pid"
        command = f"sleep 600 & echo $! >{shlex.quote(str(pid))}; wait"
        self.assertEqual(self.verdict("true", command, "--case-timeout", "2s", code=1), "failed")
        self.eventually(lambda: not running(int(pid.read_text())))
        pid.write_text("")
        self.out.unlink()
        with subprocess.Popen([HETBENCH, "gate", "--command", "--baseline", "true", "--candidate", command, "--out", self.out],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            self.eventually(pid.read_text)
            run.send_signal(signal.SIGINT)
            self.assertEqual(run.wait(60), 130)
        self.assertEqual(self.results()["gate"]["verdict"], "inconclusive")
        self.eventually(lambda: not running(int(pid.read_text())))

    def test_commands_have_every_cpu_unless_told_otherwise(self):
        cpus = os.sched_getaffinity(0)
        self.verdict("sleep 0.05", f"test $(nproc) = {len(cpus)}", "--threshold", "900%")
        self.verdict("sleep 0.05", "test $(nproc) = 1", "--threshold", "900%", "--cpus", str(min(cpus)))


if __name__ == "__main__":
    unittest.main()

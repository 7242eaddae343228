"""Continuous runs, spikes and the map of CPUs, from outside. Usage: continuous_test.py HETBENCH [TEST...]"""

import os
import re
import signal
import statistics
import subprocess
import sys
import time
import unittest
import unittest.mock
from datetime import datetime
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, RunTest, alive, descendants, first_progress

SAMPLE = HETBENCH.parents[1] / "tests/sample_worker"
CALM = ["--wait", "sleep", "--rate", "2k", "--deadline", "10s"]
CPUS = sorted(os.sched_getaffinity(0))


class Watching(RunTest):
    def watch(self, via, *words):
        """A long continuous run, and its workers' process ids by rank. Returns once it has reported."""
        run = subprocess.Popen([HETBENCH, "run", "--continuous", "--via", via, "--out", self.out, *words],
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.enterContext(run)
        self.addCleanup(run.kill)
        first_progress(run)
        ranks = {int(found[1]): pid for pid, line in descendants(run.pid).items()
                 if " relay " not in line and (found := re.search(rf" worker {via} (\d) ", line))}
        return run, ranks

    def ended(self, run, code):
        self.summary, errors = run.communicate(timeout=120)
        self.assertEqual(run.returncode, code, self.summary + errors)
        (case,) = self.results()["cases"]
        return case

    def profile(self, text):
        (path := self.folder / "p.toml").write_text(text)
        return path


class Continuous(Watching):
    def assert_gapless(self, case, offered):
        metrics, timeline = case["metrics"], case["timeline"]
        self.assertEqual((metrics["offered"], sum(timeline["offered"])), (offered, offered))
        self.assertEqual(case["samples"] + metrics["late"], offered)
        self.assertEqual(sum(timeline["late"]), metrics["late"])
        self.assertEqual(timeline["seconds"], sorted(timeline["seconds"]))
        self.assertEqual(max(timeline["max_ns"]), round(metrics["max_ns"]))
        self.assertEqual(len(case["rounds"]), len(timeline["seconds"]))

    def test_every_message_of_the_whole_time_is_counted_once(self):
        vias = ["hetcomm/thread", "hetcomm/shm", "hetcomm/tcp", "hetcomm/udp", "sockets/udp", "floor/shm"]
        vias += [via for via in ("mpi/shm", "ucx/tcp", "zeromq/tcp")
                 if HETBENCH.with_name("hetbench-worker-" + via.partition("/")[0]).exists()]
        for via in vias:
            with self.subTest(via):
                # One window holds all of these, so no stall can leave any unsent.
                (case,) = self.hetbench_cases("--via", via, "--rate", "120", "--time", "500ms", "--spikes", "1ns")
                self.assertEqual((case["suite"], case["via"]), ("jitter", via))
                self.assert_gapless(case, 60)
                self.assertGreater(len(case["rounds"]), 1)
                self.assertEqual(sum(spike["messages"] for spike in case["spikes"]), case["samples"])
        self.assertEqual(self.results()["context"]["continuous"], "true")

    def hetbench_cases(self, *words):
        self.out.unlink(missing_ok=True)
        self.hetbench("run", "--continuous", "--wait", "sleep", "--deadline", "60s", "--out", self.out, *words)
        return self.results()["cases"]

    def test_a_users_contender_runs_without_being_paused(self):
        with unittest.mock.patch.dict(os.environ, OFFERS="mine/tcp"):
            (case,) = self.hetbench_cases("--contender", SAMPLE, "--rate", "120", "--time", "500ms", "--spikes", "1ns")
        self.assert_gapless(case, 60)
        self.assertLessEqual(sum(spike["cause"] == "stopped" for spike in case["spikes"]), 1)

    def test_the_same_workers_last_and_ctrl_c_keeps_what_they_measured(self):
        run, ranks = self.watch("hetcomm/shm", *CALM, "--time", "8h")
        time.sleep(1.5)
        self.assertTrue(all(map(alive, ranks.values())))
        run.send_signal(signal.SIGINT)
        case = self.ended(run, 130)
        self.assertTrue(self.results()["incomplete"])
        self.assertEqual((case["status"], case["transport"]), ("ok", "shm"))
        self.assert_gapless(case, case["samples"])
        self.assertGreater(case["samples"], 2000)
        self.assertGreater(min(side["wall_seconds"] for side in case["cpu"]), 1)
        self.eventually(lambda: not any(map(alive, ranks.values())))

    def test_a_failure_keeps_what_was_measured(self):
        for via, rank in [("hetcomm/shm", 0), ("sockets/udp", 1)]:
            self.out.unlink(missing_ok=True)
            run, ranks = self.watch(via, *CALM, "--time", "1h", "--spikes", "1us", "--max-late", "1%")
            os.kill(ranks[rank], signal.SIGKILL)
            case = self.ended(run, 1)
            self.assertEqual(case["status"], "failed")
            self.assertRegex(case["reason"], r"signal.*, after [\d.]+ s")
            self.assertGreater(case["samples"], 1000)
            self.assertNotEqual(case["spikes"], [])
            self.assertRegex(self.summary, f"FAILED +{via}.* 0 of (.|\n)*The worst spikes(.|\n)*MISSED")
            self.assertIn("hetbench_worst_spike_seconds{", self.hetbench("export", self.out).stdout)

    def test_a_controller_that_is_held_up_leaves_no_gap(self):
        run, _ = self.watch("sockets/tcp", *CALM, "--time", "4s")
        run.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        run.send_signal(signal.SIGCONT)
        case = self.ended(run, 0)
        self.assert_gapless(case, 8000)
        # Had the workers waited for it, a third of the messages would have taken over 100 ms.
        self.assertLess(statistics.median(case["timeline"]["p50_ns"]), 1e8)
        self.assertLess(case["metrics"]["mean_ns"], 1e8)

    def test_the_workers_end_with_the_controller(self):
        run, ranks = self.watch("hetcomm/shm", *CALM, "--time", "1h")
        run.kill()
        self.eventually(lambda: not any(map(alive, ranks.values())))

    def test_what_cannot_be_watched_is_said_before_the_run(self):
        one = "--continuous --via hetcomm/shm "
        for words, hint in [("--continuous", "--via hetcomm/shm"), (one + "--via sockets/tcp", "one contender"),
                            (one + "--suite latency", "cannot have latency"), (one + "--flow 8@1k", "cannot have flows"),
                            (one + "--size 8,64", "one --size"), ("--suite latency --spikes 1ms", "only one that records"),
                            ("--flow 8@1k --spikes 1ms", "without the jitter suite"), ("--spikes 100", "its unit")]:
            self.assertIn(hint, self.hetbench("run", *words.split(), code=2).stderr, words)
        self.hetbench("gate", "--baseline", HETBENCH, "--continuous", code=2)


class Spikes(Watching):
    def stalls_found(self, case, stalls):
        """For each stall: how long after its start the spike that it caused was due, and that spike."""
        found = []
        for began, ended in stalls:
            near = [spike for spike in case["spikes"] if spike["unix_seconds"] < ended
                    and spike["unix_seconds"] + spike["length_ns"] / 1e9 > ended - 0.002]
            found += [(spike["unix_seconds"] - began, spike) for spike in near[:1]]
        return found

    def test_a_stall_of_20_ms_is_there_at_the_right_time_with_its_cause(self):
        for wait, rank in [("sleep", 0), ("sleep", 1), ("spin", 1)]:
            with self.subTest(wait=wait, rank=rank):
                self.out.unlink(missing_ok=True)
                run, ranks = self.watch("hetcomm/shm", "--wait", wait, "--rate", "2k", "--time", "3s", "--spikes", "15ms")
                stalls = []
                for _ in range(8):
                    began = time.time()
                    os.kill(ranks[rank], signal.SIGSTOP)
                    time.sleep(0.02)
                    stalls.append((began, time.time()))
                    os.kill(ranks[rank], signal.SIGCONT)
                    time.sleep(0.1)
                case = self.ended(run, 0)
                # On a busy machine a stall may run into another, or come late. But chance cannot make one of them right.
                right = [spike for error, spike in self.stalls_found(case, stalls) if abs(error) < 0.001
                         and (spike["cause"], spike.get("side")) == ("stopped", rank)]
                self.assertNotEqual(right, [], (stalls, case["spikes"]))
                spike = right[0]
                self.assertGreater(spike["length_ns"], 19e6)
                self.assertEqual([side["stops"] for side in spike["sides"]], [1 - rank, rank])
                self.assertAlmostEqual(datetime.fromisoformat(spike["time"]).timestamp(), spike["unix_seconds"], delta=1e-5)
                timeline = case["timeline"]
                self.assertGreaterEqual(max(longest for end, longest in zip(timeline["seconds"], timeline["max_ns"])
                                            if end >= spike["seconds"]), spike["length_ns"])
                self.assertIn("The worst spikes over 15.0 ms", self.summary)

    def test_a_thread_that_takes_the_cpu_is_named_as_the_cause(self):
        cpu = CPUS[-1]
        run, _ = self.watch("hetcomm/shm", "--cpus", f"{CPUS[0]},{cpu}", "--wait", "adaptive" if len(CPUS) == 1 else "spin",
                            "--rate", "2k", "--time", "3s", "--spikes", "500us")
        subprocess.run(["timeout", "0.5", "taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"], check=False)
        case = self.ended(run, 0)
        preempted = [spike for spike in case["spikes"] if spike["cause"] == "preempted"]
        self.assertNotEqual(preempted, [], case["spikes"])
        counted = preempted[0]["sides"][preempted[0]["side"]]
        self.assertGreater(counted["queued_ns"], preempted[0]["length_ns"] / 3)
        self.assertGreater(counted["interrupts"], 0)

    @unittest.skipIf(len(CPUS) < 2, "it needs two CPUs")
    def test_a_free_cpu_reads_the_interrupts_between_reports(self):
        self.hetbench("run", "--continuous", "--via", "hetcomm/shm", "--cpus", f"{CPUS[0]},{CPUS[0]}", "--wait", "adaptive",
                      "--rate", "2k", "--time", "3s", "--spikes", "1ns", "--size", "8", "--out", self.out)
        (case,) = self.results()["cases"]
        self.assertNotIn("no CPU was free", " ".join(case["warnings"]))
        # The reports are 150 ms apart.
        self.assertLess(min(spike["sides"][1]["cpu_window_ns"] for spike in case["spikes"]), 75e6)

    def test_an_ordinary_run_has_them_for_each_contender_and_for_jitter_alone(self):
        cases = self.measure("--suite", "latency,jitter", "--size", "8", "--via", "hetcomm/shm", "--spikes", "1ns", *CALM)
        self.assertIn("only jitter records spikes", self.last.stderr)
        for case in cases:
            self.assertEqual("spikes" in case, case["suite"] == "jitter")
            if "spikes" in case:
                self.assertEqual((case["metrics"]["spikes"], len(case["spikes"])), (len(case["rounds"]),) * 2)
                self.assertEqual(max(spike["length_ns"] for spike in case["spikes"]), round(case["metrics"]["max_ns"]))
        cases = self.measure("--suite", "jitter", "--via", "hetcomm/shm", "--spikes", "1h", *CALM)
        self.assertEqual([case["spikes"] for case in cases], [[], []])
        self.assertIn("No round trip took over", self.last.stdout)

    def test_a_profile_asks_for_them_and_has_a_budget_on_them(self):
        text = """contenders = "hetcomm/shm"\ncontinuous = true\nspikes = "1h"\nwait = "sleep"\nrate = 2000
                  [[budget]]\nsuite = "jitter"\nvia = "hetcomm/shm"\nfigure = "spikes"\nat_most = 0
                  """
        self.hetbench("run", "--profile", self.profile(text), "--time", "2s", "--out", self.out)
        self.hetbench("gate", self.out, "--profile", self.profile(text))
        other = self.hetbench("gate", self.out, "--profile", self.profile(text.replace("1h", "1ns")), code=3)
        self.assertIn("differs from the profile in spikes", other.stdout)
        over = self.hetbench("run", "--profile", self.profile(text.replace("1h", "1ns")), "--time", "2s", "--out", self.out)
        self.assertRegex(over.stdout, "The profile's budgets, OVER BUDGET(.|\n)*exit code of hetbench check")
        self.hetbench("gate", self.out, "--profile", self.profile(text.replace("1h", "1ns")), code=1)
        self.assertIn("needs a threshold", self.hetbench("run", "--profile", self.profile(text.replace('spikes = "1h"', "")), code=2).stderr)
        wider = text + '[[budget]]\nsuite = "latency"\nvia = "hetcomm/shm"\nat_most = "1s"'
        self.assertIn("cannot have latency", self.hetbench("check", "--profile", self.profile(wider), code=2).stderr)


@unittest.skipIf(len(CPUS) < 2, "it needs two CPUs")
class Cores(Watching):
    PAIR = ["--suite", "cores", "--cpus", ",".join(map(str, CPUS[:2])), "--wait", "adaptive"]

    def test_it_maps_the_floor_and_names_the_best_pair(self):
        (case,) = self.measure("--suite", "cores", "--pairs", "3", "--wait", "adaptive")
        pairs = case["cpu_pairs"]
        self.assertEqual((case["via"], len(pairs)), ("floor/shm", min(3, len(CPUS) * (len(CPUS) - 1) // 2)))
        best = min(pairs, key=lambda pair: pair["p50_ns"])
        self.assertEqual(case["metrics"]["best_pair_ns"], best["p50_ns"])
        self.assertRegex(self.last.stdout, "The best pair is CPUs {0} and {1} .*--cpus {0},{1}".format(*best["cpus"]))
        self.assertIn('first="{}"'.format(best["cpus"][0]), self.hetbench("export", self.out).stdout)

    def test_it_takes_the_contenders_that_are_named(self):
        cases = self.measure(*self.PAIR, "--via", "hetcomm/thread,sockets/unix")
        self.assertEqual({case["via"]: [pair["cpus"] for pair in case["cpu_pairs"]] for case in cases},
                         {via: [CPUS[:2]] for via in ("hetcomm/thread", "sockets/unix", "floor/shm")})

    def test_the_workers_move_to_each_pair(self):
        # They start on one CPU, which a profile gives for the two sides, and which does not narrow the map.
        run = subprocess.Popen([HETBENCH, "run", "--suite", "cores", "--time", "60s", "--wait", "adaptive", "--profile",
                                self.profile(f"cpus = [{CPUS[0]}, {CPUS[0]}]")], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.enterContext(run)
        self.addCleanup(run.kill)

        def cpus_in_use():
            try:
                return {frozenset(os.sched_getaffinity(pid)) for pid, line in descendants(run.pid).items() if " worker " in line}
            except ProcessLookupError:
                return set()

        self.eventually(lambda: [len(cpus) for cpus in cpus_in_use()] == [1, 1])

    def test_a_profile_has_budgets_on_it(self):
        text = 'suites = "cores"\n[[budget]]\nsuite = "cores"\nvia = "hetcomm/shm"\nfigure = "worst-pair"\nat_most = "1s"'
        self.measure(*self.PAIR, "--via", "hetcomm/shm", "--profile", self.profile(text))
        self.hetbench("gate", self.out, "--profile", self.profile(text))
        over = self.hetbench("gate", self.out, "--profile", self.profile(text.replace("1s", "1ns")), code=1)
        self.assertRegex(over.stdout, r"OVER BUDGET.* worst-pair .* [\d.]+x ")

    def test_mistakes_are_named(self):
        alone = ["-c", str(CPUS[0]), HETBENCH, "run", "--suite", "cores"]
        self.assertIn("needs two different CPUs", self.hetbench(*alone, program="taskset", code=2).stderr)
        self.assertIn("not for a live gate", self.hetbench("gate", "--baseline", HETBENCH, "--suite", "cores", code=2).stderr)
        three = ",".join(map(str, [*CPUS[:2], CPUS[0]]))
        self.assertIn("takes two CPUs", self.hetbench("run", "--suite", "cores,latency", "--cpus", three, code=2).stderr)


if __name__ == "__main__":
    unittest.main()

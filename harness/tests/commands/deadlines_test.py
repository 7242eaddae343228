"""Flows, priorities, locked memory and load, from outside. Usage: deadlines_test.py HETBENCH [TEST...]"""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import unittest
import unittest.mock
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, SMALL, RunTest, alive, descendants

# No test may depend on the machine's speed, so a deadline is either never missed or never met.
EASY, HOPELESS = "64B@1kHz,deadline=10s", "64B@1kHz,deadline=1ns"
BRIEF = [*SMALL, "--via", "sockets/tcp"]
LASTING = ["--via", "sockets/tcp", "--time", "60s"]
CPU = min(os.sched_getaffinity(0))
ONE_CPU = ["--cpus", f"{CPU},{CPU}"]
MAY_RAISE_PRIORITY = subprocess.run(["chrt", "-f", "1", "true"], capture_output=True, check=False).returncode == 0


class Flows(RunTest):
    def profile(self, text):
        (path := self.folder / "p.toml").write_text(text)
        return path

    def test_each_flow_of_each_contender_has_a_case(self):
        vias = ["hetcomm/thread", "hetcomm/shm", "hetcomm/tcp", "hetcomm/udp", "sockets/tcp", "sockets/udp"]
        vias += [via for via in ("mpi/shm", "ucx/shm", "zeromq/tcp", "iceoryx/shm")
                 if HETBENCH.with_name("hetbench-worker-" + via.partition("/")[0]).exists()]
        cases = self.measure("--flow", "20kB@100Hz", "--flow", EASY, "--flow", HOPELESS, "--via", ",".join(vias))
        self.assertEqual({(case["via"], case["flow"], case["size"], case["status"]) for case in cases},
                         {(via, *flow, "ok") for via in [*vias, "floor/shm"] for flow in [(1, 20000), (2, 64), (3, 64)]})
        for case in cases:
            metrics = case["metrics"]
            self.assertEqual((metrics["offered_per_second"], metrics["deadline_ns"]),
                             [(100, 1e7), (1000, 1e10), (1000, 1)][case["flow"] - 1])
            self.assertEqual(case["samples"] + metrics.get("lost", 0), metrics["offered"])
            self.assertTrue(case["spans"].startswith("one way"))
            if case["flow"] > 1:
                self.assertEqual(metrics["late"], metrics["offered"] if case["flow"] == 3 else metrics.get("lost", 0))
        self.assertEqual(len({len(case["rounds"]) for case in cases}), 1)
        self.assertIn("20000B@100Hz,deadline=10000us", self.results()["context"]["flows"])
        self.assertIn('variant="flow: 3"', self.hetbench("export", self.out, "--format", "prometheus").stdout)

    def test_max_late_is_a_verdict(self):
        self.measure("--flow", EASY, "--via", "hetcomm/shm", "--max-late", "0%")
        self.assertIn("held    hetcomm/shm", self.last.stdout)
        self.measure("--flow", EASY, "--flow", HOPELESS, "--via", "hetcomm/shm", "--max-late", "99.9%", code=1)
        self.assertRegex(self.last.stdout, r"MISSED  hetcomm/shm: (\d+) of \1 .* in flow 64B@1kHz,deadline=1ns\n")
        self.assertIn("\nflow 64B@1kHz,deadline=10s: one way", self.last.stdout)
        self.measure("--suite", "jitter", "--deadline", "1ns", "--via", "hetcomm/shm", "--max-late", "1%", code=1)
        self.assertIn("in jitter 8 B", self.last.stdout)

    def test_a_named_contender_that_could_not_run_the_flows_has_not_held(self):
        self.measure("--flow", "1MiB@50Hz,deadline=10s", "--via", "hetcomm/shm,sockets/udp", "--max-late", "0%", code=1)
        self.assertRegex(self.last.stdout, "held    hetcomm/shm\n  MISSED  sockets/udp: .* did not run")

    def test_flows_that_nothing_can_carry_are_refused_before_the_run(self):
        message = self.hetbench("run", "--flow", "4MiB@1MHz", "--via", "sockets/tcp", code=2).stderr
        self.assertRegex(message, "sockets/tcp cannot carry these flows.*lower a size or a rate")

    def test_a_flow_that_a_contender_cannot_send_skips_all_its_flows(self):
        cases = self.measure("--flow", "1MiB@50Hz", "--flow", EASY, "--via", "sockets/udp,sockets/tcp")
        self.assertEqual([case["status"] for case in cases if case["via"] == "sockets/udp"], ["skipped"] * 2)

    def test_mistakes_are_named(self):
        for words, hint in [("--flow 64B", "SIZE@RATE"), ("--flow 64B@5kHz,500us", "deadline=500us"),
                            ("--flow 64B@5kHz,deadline=500", "its unit"), ("--flow 8..64@5kHz", "SIZE@RATE"),
                            ("--flow 64B@5kHz,2MiB@200Hz", "one --flow for each"), ("--flow 64B@5mHz", "200Hz"),
                            ("--flow 64B@2MHz", "1 MHz"), ("--flow 8@1 " * 17, "16 flows"), ("--suite flows", "needs a --flow"),
                            ("--flow 64B@5kHz --deadline 1ms", "on flows"), ("--flow 64B@5kHz --size 64", "on flows"),
                            ("--flow 64B@5kHz --max-late 1", "the % sign"), ("--flow 64B@5kHz,dedline=1ms", "'dedline'"),
                            ("--suite latency --max-late 1%", "no effect"),
                            ("--flow 2Mb@5Hz", "may mean bits, and sizes are in bytes; write 2MB"), ("--priority fifo:100", "1 to 99"), ("--load gpu", "memory")]:
            self.assertIn(hint, self.hetbench("run", *words.split(), code=2).stderr, words)

    def test_a_profile_has_flows_and_budgets_on_them(self):
        text = """contenders = "hetcomm/shm"
                  [[flow]]\nsize = 64\nrate = "1 kHz"\ndeadline = "10s"
                  [[flow]]\nsize = "1KiB"\nrate = 500\ndeadline = "1ns"
                  [[budget]]\nsuite = "flows"\nvia = "hetcomm/shm"\nsize = 64\nat_most = "5%"
                  """
        self.assertEqual({case["suite"] for case in self.measure("--profile", self.profile(text), *BRIEF)}, {"latency"})
        self.assertEqual({case["suite"] for case in self.measure("--profile", self.profile(text))}, {"flows"})
        self.hetbench("gate", self.out, "--profile", self.profile(text))
        over = self.hetbench("gate", self.out, "--profile", self.profile(text.replace("size = 64\nat", "at")), code=1)
        self.assertIn("at most 5", over.stdout)
        strict = self.hetbench("gate", self.out, "--profile", self.profile(text.replace("5%", "0.0001%")), code=3)
        self.assertIn("too few to show", strict.stdout)
        for other, key in [(text.replace("500", "400"), "flow"), ('load = "cpu"\n' + text, "load"),
                           ('priority = "fifo:80"\n' + text, "priority"), ("lock_memory = true\n" + text, "lock_memory")]:
            verdict = self.hetbench("gate", self.out, "--profile", self.profile(other), code=3)
            self.assertIn("differs from the profile in " + key, verdict.stdout)
        bad = self.hetbench("run", "--profile", self.profile(text.replace("500", '"often"')), code=2)
        self.assertRegex(bad.stderr, r"p\.toml.*often")

    def test_stored_runs_with_other_flows_are_not_compared(self):
        self.measure("--flow", EASY, "--flow", "1KiB@100Hz", "--via", "hetcomm/shm")
        old = self.out.rename(self.folder / "old.json")
        self.measure("--flow", EASY, "--flow", "1KiB@200Hz", "--via", "hetcomm/shm")
        self.assertIn("the runs had different flows", self.hetbench("gate", old, self.out, code=3).stdout)

    def test_a_live_gate_measures_every_flow(self):
        subprocess.run([HETBENCH, "gate", "--baseline", HETBENCH, "--flow", EASY, "--flow", "1KiB@500Hz,deadline=10s", "--via",
                        "hetcomm/shm", "--time", "2s", "--out", self.out], capture_output=True, check=False)
        judged = {(case["flow"], case["metric"]) for case in self.results()["gate"]["cases"] if case["verdict"] != "failed"}
        self.assertLessEqual({(1, "late_share"), (2, "late_share")}, judged)


class Load(RunTest):
    def load_of(self, run):
        return [pid for pid, line in descendants(run.pid).items() if "stress-ng" in line or " load " in line]

    def test_it_is_saved_and_leaves_nothing(self):
        with unittest.mock.patch.dict(os.environ, TMPDIR=str(self.folder)):
            self.measure(*BRIEF, "--wait", "adaptive", "--load", "memory,CPU,cache,io,interrupts,cpu")
        self.assertEqual(self.results()["context"]["load"], "cache,cpu,interrupts,io,memory")
        self.assertEqual(list(self.folder.iterdir()), [self.out])

    def test_runs_with_and_without_it_are_never_mixed(self):
        self.measure(*BRIEF, "--wait", "adaptive")
        quiet = self.out.rename(self.folder / "quiet.json")
        self.measure(*BRIEF, "--wait", "adaptive", "--load", "cpu")
        self.assertIn("another load", self.hetbench("compare", quiet, self.out).stdout)
        self.assertIn("another load", self.hetbench("gate", quiet, self.out, code=3).stdout)
        self.assertIn(",load cpu", self.hetbench("export", quiet, self.out, "--format", "csv").stdout)
        metrics = self.hetbench("export", quiet, self.out, "--format", "prometheus").stdout
        series = re.findall(r'^hetbench_latency_seconds.*cpus="[0-9,]*([^"]*)"', metrics, re.MULTILINE)
        self.assertEqual(set(series), {"", " (load cpu)"})

    def test_it_ends_however_hetbench_does(self):
        for end in (signal.SIGINT, signal.SIGKILL):
            run = self.start(*LASTING, "--wait", "adaptive", "--load", "cpu,io")
            load = self.load_of(run)
            self.assertGreater(len(load), 3)
            run.send_signal(end)
            self.eventually(lambda load=load: not any(map(alive, load)))
            self.assertEqual(list(self.folder.glob("hetbench-load*")), [])

    def test_figures_are_withheld_if_it_ends_early(self):
        run = self.start(*LASTING, "--wait", "adaptive", "--load", "cpu")
        load = self.load_of(run)
        os.kill(load[0], signal.SIGKILL)
        self.eventually(lambda: not any(map(alive, load)))
        run.send_signal(signal.SIGINT)
        run.wait()
        self.assertEqual({case["reason"].partition(" (")[0] for case in self.results()["cases"]},
                         {"the load was ended by a signal"})

    def test_a_missing_stress_ng_is_said_before_the_run(self):
        with unittest.mock.patch.dict(os.environ, PATH=str(self.folder)):
            self.assertIn("install stress-ng", self.hetbench("run", "--load", "cpu", code=2).stderr)


class Scheduling(RunTest):
    """At a real-time priority, every worker here is on one CPU."""

    def workers_of(self, run):
        return self.eventually(lambda: [pid for pid, line in descendants(run.pid).items() if " worker sockets/tcp " in line])

    def without_privileges(self, *words):
        limits = [shutil.which("prlimit"), "--rtprio=0", "--memlock=65536", shutil.which("unshare"), "--map-root-user"]
        return self.hetbench(*limits[1:], HETBENCH, *words, program=limits[0], code=0 if words[0] == "probe" else 2)

    def test_a_refusal_comes_before_the_run_with_its_cure(self):
        self.assertIn("rtprio 80", self.without_privileges("run", "--priority", "80", "--wait", "sleep", *ONE_CPU).stderr)
        self.assertIn("memlock unlimited", self.without_privileges("run", "--lock-memory").stderr)
        report = self.without_privileges("probe").stdout
        self.assertRegex(report, "Real time, on CPUs .*: not fit")
        self.assertRegex(report, "priority +lacking .*rtprio 80.*\n +locked memory +lacking .*memlock unlimited")

    def test_spinning_workers_may_not_starve_each_other(self):
        self.assertRegex(self.hetbench("run", "--priority", "fifo:1", *ONE_CPU, code=2).stderr, "give --wait (adaptive|sleep)")

    def test_spinning_workers_may_not_have_every_cpu(self):
        # In a namespace of its own, the first process has only this CPU.
        alone = ["-c", str(CPU), "unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", HETBENCH]
        refusal = self.hetbench(*alone, "run", "--priority", "fifo:1", "--wait", "adaptive", program="taskset", code=2)
        self.assertIn("would lock you out", refusal.stderr)

    @unittest.skipUnless(MAY_RAISE_PRIORITY, "this user may not have a real-time priority")
    def test_the_workers_have_the_priority_and_nothing_else_does(self):
        run = self.start(*LASTING, "--priority", "rr:3", "--wait", "sleep", "--load", "cpu", *ONE_CPU)

        def policies():
            try:
                return {(os.sched_getscheduler(pid), os.sched_getparam(pid).sched_priority) for pid in self.workers_of(run)}
            except ProcessLookupError:
                return None

        self.eventually(lambda: policies() == {(os.SCHED_RR, 3)})
        others = [run.pid, *(pid for pid, line in descendants(run.pid).items() if "stress-ng" in line)]
        self.assertEqual({os.sched_getscheduler(pid) for pid in others}, {os.SCHED_OTHER})
        run.send_signal(signal.SIGINT)
        run.wait()
        self.assertEqual(self.results()["context"]["priority"], "rr:3")

    @unittest.skipUnless(MAY_RAISE_PRIORITY, "this user may not have a real-time priority")
    def test_an_inherited_priority_is_saved_and_guarded(self):
        run = ["-f", "2", HETBENCH, "run", *BRIEF, "--time", "100ms", "--out", self.out, *ONE_CPU]
        self.assertIn("inherited priority fifo:2", self.hetbench(*run, program="chrt", code=2).stderr)
        self.hetbench(*run, "--wait", "sleep", program="chrt")
        self.assertEqual(self.results()["context"]["priority"], "fifo:2")
        probe = self.hetbench("-c", str(CPU), "chrt", "-f", "2", HETBENCH, "probe", program="taskset")
        self.assertRegex(probe.stdout, "hetcomm/shm +ready")
        self.assertRegex(probe.stdout, "hetcomm/shm-each +ready")

    def test_the_workers_lock_their_memory(self):
        if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY and os.geteuid() != 0:
            self.skipTest("this user's locked memory is limited")
        run = self.start(*LASTING, "--lock-memory")

        def locked_kib():
            try:
                return min(int(Path(f"/proc/{pid}/status").read_text().split("VmLck:")[1].split()[0]) for pid in self.workers_of(run))
            except (FileNotFoundError, ProcessLookupError, IndexError):
                return 0

        self.eventually(lambda: locked_kib() > 1000)


if __name__ == "__main__":
    unittest.main()

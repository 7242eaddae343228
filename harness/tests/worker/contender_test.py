"""Users' workers, and ZeroMQ and iceoryx, from outside. Usage: contender_test.py HETBENCH [TEST...]"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, HetbenchTest, alive, descendants, first_progress

SAMPLE = HETBENCH.parents[1] / "tests/sample_worker"
SMALL = ["--suite", "latency", "--size", "8"]
BRIEF = ["--time", "1ms", "--wait", "adaptive"]
HAS_ZEROMQ = HETBENCH.with_name("hetbench-worker-zeromq").exists()
HAS_ICEORYX = HETBENCH.with_name("hetbench-worker-iceoryx").exists() and shutil.which("iox-roudi") and subprocess.run(
    ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "test", "/tmp"], capture_output=True, check=False).returncode == 0


class Base(HetbenchTest):
    def script(self, name, body):
        (file := self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
        file.chmod(0o755)
        return file

    def worker(self, offers, name="worker", **variables):
        settings = " ".join(f"{key}={shlex.quote(value)}" for key, value in {"OFFERS": offers, **variables}.items())
        return self.script(name, f'{settings} exec {shlex.quote(str(SAMPLE))} "$@"')

    def altered(self, worker, old, new):
        """The same worker, but for some words of what it says of itself."""
        return self.script("altered", f'[ "$1" = --version ] || exec {worker} "$@"; {worker} "$@" | sed \'s/{old}/{new}/\'')

    def measure(self, *words, **options):
        self.out.unlink(missing_ok=True)
        self.last = self.hetbench("run", *BRIEF, "--out", self.out, *words, **options)
        return self.results()["cases"]

    def by_via(self, *words, **options):
        return {case["via"]: case for case in self.measure(*words, **options)}

    def suites_of(self, via, cases, status="ok"):
        return {case["suite"] for case in cases if case["via"] == via and case["status"] == status}

    def refusal(self, *words):
        return self.hetbench(*words, code=2).stderr


class Usage(Base):
    def test_its_contenders_are_ranked_beside_ours(self):
        first, second = self.worker("mine/unix mine/tcp", "a, b"), self.worker("other/chatty")
        cases = self.by_via(*SMALL, "--contender", first, "--contender", second, "--contender", first,
                            "--via", "hetcomm/shm,sockets/tcp")
        self.assertEqual({via: case["status"] for via, case in cases.items()},
                         dict.fromkeys(["hetcomm/shm", "sockets/tcp", "floor/shm", "mine/unix", "mine/tcp", "other/chatty"], "ok"))
        self.assertEqual(len({len(case["rounds"]) for case in cases.values()}), 1)
        self.assertEqual((cases["mine/unix"]["locality"], cases["mine/unix"]["baseline"]), ("process", "hetcomm/shm"))
        self.assertEqual((cases["mine/tcp"]["locality"], cases["mine/tcp"]["baseline"]), ("host", "sockets/tcp"))
        self.assertEqual(self.results()["context"]["libraries"]["mine"], "sample 1")
        self.assertRegex(self.last.stdout, r"\d  mine/unix ")
        self.assertIn('via="mine/unix"', self.hetbench("export", self.out).stdout)

    def test_via_picks_among_them_and_a_worker_may_name_its_baseline(self):
        worker = self.worker("mine/unix mine/other", BASELINE="sockets/udp")
        cases = self.by_via(*SMALL, "--contender", worker, "--via", "Mine/Unix,sockets/udp,hetcomm/shm")
        self.assertNotIn("mine/other", cases)
        self.assertEqual(cases["mine/unix"]["baseline"], "sockets/udp")
        self.assertIn("'sockets/upd'", self.refusal("list", "--contender", self.worker("mine/unix", BASELINE="sockets/upd")))

    def test_via_without_the_worker_says_how_to_add_it(self):
        self.assertRegex(self.refusal("run", "--via", "mine/unix"), "unknown contender 'mine/unix'.*--contender PATH")

    def test_list_shows_them_as_plain_text(self):
        listed = self.hetbench("list", "--contender", self.worker("mine/unix")).stdout
        self.assertRegex(listed, r"\n  mine/unix +A .*sample\n")
        self.assertNotIn("\033", listed)

    def test_what_a_contender_offers_decides_its_suites(self):
        suites = "latency,throughput,jitter,bidirectional,write,read,atomic,random,handoff,overlap,loaded,incast,setup"
        cases = self.measure("--contender", self.worker("mine/unix mine/shm mine/lossy"), "--via", "floor/shm",
                             "--suite", suites, "--size", "100", "--rate", "1M")
        self.assertEqual(self.suites_of("mine/unix", cases), {"latency", "throughput", "handoff", "overlap"})
        self.assertEqual(self.suites_of("mine/shm", cases, "skipped"), {"setup"})
        self.assertEqual(self.suites_of("mine/lossy", cases), {"latency", "throughput", "jitter", "bidirectional", "handoff", "overlap"})
        by_key = {(case["via"], case["suite"]): case for case in cases}
        self.assertIn("try_receive", by_key["mine/unix", "jitter"]["reason"])
        self.assertGreater(by_key["mine/lossy", "latency"]["metrics"]["lost"], 0)

    def test_a_path_that_is_no_worker_is_refused_with_the_cause(self):
        (text := self.folder / "mine.cpp").write_text("int main() {}")
        for path, cause in [(self.folder / "missing", "no such file"), ("", "is empty"), (text, "not an executable"),
                            (self.folder, "not an executable"), (HETBENCH, "offered no contenders"),
                            (self.script("broken", "echo libmine.so is missing >&2; exit 127"), "127: libmine.so is missing"),
                            (self.script("garbled", "echo '@hetbench {\"offers\": 3}'"), "malformed")]:
            self.assertIn(cause, self.refusal("run", "--contender", path), path)
        self.assertIn("hetbench run --contender", self.hetbench(program=SAMPLE, code=2).stderr)

    def test_a_bad_name_is_refused(self):
        for offers, cause in [("hetcomm/fast", "hetbench's own"), ("zeromq/tcp", "hetbench's own"), ("mine", "stack/transport"),
                              ("Mine/unix", "lower-case"), ("mine/a,b", "lower-case"), ("mine/\033[2J<b>", "lower-case"),
                              ("mine/a/b", "lower-case"), ("-mine/a", "lower-case"), ("mine/" + "a" * 44, "up to 48"),
                              ("mine/unix mine/unix", "twice"), (" ", "offers 0 contenders")]:
            message = self.refusal("list", "--contender", self.worker(offers))
            self.assertIn(cause, message, offers)
            self.assertNotIn("\033", message)
        self.assertIn("gate --baseline", self.refusal("run", "--contender", self.worker("mine/unix", "old"),
                                                      "--contender", self.worker("mine/unix", "new")))

    def test_a_worker_of_another_release_runs_with_a_warning_unless_its_protocol_differs(self):
        worker = self.worker("mine/unix")
        cases = self.by_via(*SMALL, "--via", "mine/unix", "--contender", self.altered(worker, '"release":"[^"]*"', '"release":"1.99"'))
        self.assertIn("built with hetbench 1.99", " ".join(cases["mine/unix"]["warnings"]))
        self.assertNotIn("built with", " ".join(self.by_via(*SMALL, "--via", "mine/unix", "--contender", worker)["mine/unix"]["warnings"]))
        self.assertIn("protocol 2", self.refusal("run", "--contender", self.altered(worker, '"version":1', '"version":2')))

    def test_a_profile_names_a_worker_and_has_budgets_for_it(self):
        worker = self.worker("mine/unix", "a,b")
        keys = ('contenders = ["mine/unix"]\nsuites = "latency"\nsizes = 8\nwait = "adaptive"\n'
                '[[budget]]\nsuite = "latency"\nvia = "mine/unix"\nat_most = "10s"\n')
        (profile := self.folder / "p.toml").write_text(keys)
        self.assertIn("mine/unix", self.refusal("run", "--profile", profile))
        self.assertEqual(self.by_via("--profile", profile, "--contender", worker)["mine/unix"]["status"], "ok")
        profile.write_text('workers = ["a,b"]\n' + keys)
        self.assertEqual(self.by_via("--profile", profile)["mine/unix"]["status"], "ok")
        worker.unlink()  # Stored results are judged where the worker may not be.
        self.assertIn("mine/unix", self.hetbench("gate", self.out, "--profile", profile).stdout)


class Faults(Base):
    def reasons(self, faults, *words):
        """Of each faulty contender, by size. All others must have been measured."""
        faulty = self.worker(" ".join(f"mine/{fault}" for fault in ["unix", *faults]))
        worker = self.script("logged", f'echo "$@" >>{self.folder / "starts"}; exec {faulty} "$@"')
        cases = self.measure("--suite", "latency", "--size", "8,4KiB", "--contender", worker, "--via", "sockets/unix", *words, code=1)
        sound = [case for case in cases if case["via"].partition("/")[2] not in faults]
        self.assertEqual([case["status"] for case in sound], ["ok"] * 6)
        return {(case["via"].partition("/")[2], case["size"]): case["reason"] for case in cases if case["status"] == "failed"}

    def test_a_crash_is_reported_with_the_last_words(self):
        reasons = self.reasons(["crash"])
        for size in (8, 4096):
            self.assertRegex(reasons["crash", size], "out of luck.*Segmentation fault")

    def test_a_hang_costs_one_deadline(self):
        reasons = self.reasons(["hang"])
        self.assertEqual(list(reasons), [("hang", 8), ("hang", 4096)])
        self.assertIn("it hung", reasons["hang", 8])
        # Workers that miss a deadline are killed, so a second deadline would need new ones.
        self.assertEqual((self.folder / "starts").read_text().count("worker mine/hang 0 "), 1)

    def test_wrong_bytes_are_found_whether_or_not_payloads_are_touched(self):
        for touch in ("--touch", "--no-touch"):
            reasons = self.reasons(["rare", "first", "large", "later", "drop", "short", "early"], touch)
            self.assertEqual(reasons["rare", 8], "wrong data at byte 7 of 8, in message 100")
            self.assertIn("wrong data at byte 0 of 8, in message 1:", reasons["first", 8])
            self.assertEqual(reasons["large", 4096], "wrong data at byte 100 of 4096, in message 1")
            self.assertNotIn(("large", 8), reasons)
            self.assertIn("wrong data", reasons["later", 8])
            self.assertIn("in message 3: it was spoiled, or one was lost", reasons["drop", 8])
            self.assertEqual(reasons["short", 8], "wrong data: a message of 8 B arrived with 7")
            self.assertIn("the library still read its buffer", reasons["early", 4096])

    def test_a_library_that_cannot_run_here_is_missing(self):
        worker = self.worker("mine/absent")
        case = self.by_via(*SMALL, "--contender", worker, "--via", "mine/absent", code=1)["mine/absent"]
        self.assertEqual((case["status"], case["reason"]), ("failed", "no such board here"))

    def start(self, worker, *words):
        run = self.enterContext(subprocess.Popen([HETBENCH, "run", *SMALL, "--contender", worker, "--wait", "sleep", *words],
                                                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
        self.addCleanup(run.kill)
        first_progress(run)
        return run

    def test_what_a_worker_starts_ends_with_it_even_if_hetbench_is_killed(self):
        for ending in (signal.SIGINT, signal.SIGKILL):
            run = self.start(self.worker("mine/parent"), "--via", "mine/parent", "--time", "60s")
            helpers = self.eventually(lambda: [pid for pid, line in descendants(run.pid).items() if line.startswith("sleep")])
            run.send_signal(ending)
            self.eventually(lambda: not any(Path(f"/proc/{pid}").exists() for pid in helpers))

    def test_a_workers_threads_do_not_run_in_the_slices_of_others(self):
        run = self.start(self.worker("mine/spinner"), "--via", "mine/spinner,sockets/unix", "--time", "60s", "--out", self.out)

        def states():
            threads = [thread for pid, line in descendants(run.pid).items() if line.startswith(str(SAMPLE))
                       for thread in Path(f"/proc/{pid}/task").glob("*/stat")]
            with contextlib.suppress(OSError):  # The workers are replaced now and then.
                return [thread.read_text().rpartition(")")[2].split()[0] for thread in threads]

        self.eventually(lambda: states() == ["T"] * 4)
        run.send_signal(signal.SIGINT)
        self.assertEqual(run.wait(60), 130)
        self.assertEqual({case["status"] for case in self.results()["cases"]}, {"ok"})


class Gate(Base):
    def gate(self, *words, code):
        self.out.unlink(missing_ok=True)
        self.last = self.hetbench("gate", *SMALL, "--wait", "sleep", "--time", "60s", "--threshold", "100%", "--out", self.out,
                                  *words, code=code)
        return {case["via"]: case["verdict"] for case in self.results()["gate"]["cases"]}

    def test_two_builds_of_a_worker_are_judged(self):
        quick, slow = self.worker("mine/unix", "quick"), self.worker("mine/unix", "slow", DELAY_US="1000")
        self.assertEqual(self.gate("--baseline", quick, "--candidate", slow, code=1), {"mine/unix": "regression"})
        self.assertEqual(self.gate("--baseline", slow, "--contender", quick, code=0), {"mine/unix": "pass"})

    def test_a_contender_that_only_one_build_has_is_named(self):
        old, new = self.worker("mine/old", "old"), self.worker("mine/new", "new")
        self.assertEqual(self.gate("--baseline", old, "--candidate", new, code=1), {"mine/old": "failed"})
        self.assertRegex(self.last.stdout, "mine/new.* is new")

    def test_a_worker_joins_a_gate_between_two_hetbenches(self):
        worker = self.worker("mine/first")
        self.assertEqual(self.gate("--baseline", HETBENCH, "--contender", worker, "--via", "mine/first", code=1), {"mine/first": "failed"})
        self.assertIn("ran on both sides", self.last.stdout)

    def test_unlike_programs_are_refused(self):
        worker = self.worker("mine/unix")
        self.assertIn("--candidate", self.refusal("gate", "--baseline", worker))
        self.assertRegex(self.refusal("gate", "--baseline", worker, "--candidate", HETBENCH), "--candidate .* is not a worker")
        self.assertRegex(self.refusal("gate", "--baseline", HETBENCH, "--candidate", worker), "--baseline .* is not a worker")
        self.assertIn("neither worker offers", self.refusal("gate", "--baseline", worker, "--candidate", worker, "--via", "hetcomm/shm"))


class Libraries(Base):
    SUITES = "latency,throughput,jitter,bidirectional,handoff,overlap,loaded,incast,fanout"

    def assert_runs_its_suites(self, *vias):
        cases = self.measure("--via", ",".join(vias), "--suite", self.SUITES, "--size", "70001", "--rate", "1M")
        for via in vias:
            self.assertEqual(self.suites_of(via, cases), set(self.SUITES.split(",")))

    @unittest.skipUnless(HAS_ZEROMQ, "built without ZeroMQ")
    def test_zeromq_runs_its_suites(self):
        self.assert_runs_its_suites("zeromq/tcp", "zeromq/ipc")

    @unittest.skipUnless(HAS_ZEROMQ and len(os.sched_getaffinity(0)) > 1, "built without ZeroMQ, or one CPU")
    def test_zeromq_moves_its_thread_to_a_spare_cpu(self):
        own, spare = sorted(os.sched_getaffinity(0))[:2]
        worker = self.enterContext(subprocess.Popen([HETBENCH.with_name("hetbench-worker-zeromq"), "worker", "zeromq/ipc", "0", "2", "1"],
                                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        # This test plays the controller and the other rank, as far as the first socket.
        for order in ({"start": {"cpus": [own, own], "spare_cpus": [spare]}}, {"slice": {"suite": "latency"}},
                      {"swap": {"partner": 1, "bytes": [[]]}}):
            worker.stdout.readline()
            print("@hetbench", json.dumps(order), file=worker.stdin, flush=True)
        self.assertIn("swap", worker.stdout.readline())
        self.assertEqual(os.sched_getaffinity(worker.pid), {own})
        self.eventually(lambda: {spare} in [os.sched_getaffinity(int(task.name)) for task in Path(f"/proc/{worker.pid}/task").iterdir()])

    @unittest.skipUnless(HAS_ICEORYX, "no iceoryx, or no namespace for it")
    def test_iceoryx_runs_its_suites(self):
        self.assert_runs_its_suites("iceoryx/shm")

    @unittest.skipUnless(HAS_ICEORYX, "no iceoryx, or no namespace for it")
    def test_iceoryx_works_in_place_unless_no_byte_would_move_or_the_memory_is_the_callers(self):
        for words, routes in [([], ["in_place", "in_place"]), (["--no-touch"], [None, "in_place"]), (["--memory", "heap"], [None, "in_place"])]:
            cases = self.measure("--via", "hetcomm/shm,iceoryx/shm", "--suite", "latency,handoff", "--size", "5000", *words)
            self.assertEqual([case.get("route") or None for case in cases if case["via"] == "iceoryx/shm"], routes)
            self.assertEqual(cases[0]["baseline"], "iceoryx/shm")

    @unittest.skipUnless(HAS_ICEORYX, "no iceoryx, or no namespace for it")
    def test_iceoryx_leaves_nothing_behind_whoever_is_killed(self):
        def files():
            return {file for folder, pattern in (("/dev/shm", "iceoryx*"), ("/tmp", "*roudi*"), ("/tmp", "hetbench-[0-9].lock"))
                    for file in Path(folder).glob(pattern)}

        before = files()
        for victim in ("hetbench run", "hetbench worker iceoryx/shm 0", "-iceoryx worker iceoryx/shm 0", "-iceoryx worker iceoryx/shm 1"):
            with subprocess.Popen([HETBENCH, "run", *SMALL, "--via", "iceoryx/shm", "--wait", "sleep", "--time", "2s"],
                                  stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
                first_progress(run)
                run.send_signal(signal.SIGSTOP)  # So that it replaces no worker meanwhile.
                processes = descendants(run.pid) | {run.pid: "hetbench run"}
                self.assertEqual(sum("iox-roudi" in line for line in processes.values()), 1)
                self.assertEqual(files(), before)
                os.kill(next(pid for pid, line in processes.items() if victim in line), signal.SIGKILL)
                run.send_signal(signal.SIGCONT)
                self.assertIn(run.wait(60), (1, -signal.SIGKILL))
            self.eventually(lambda: not any(map(alive, processes)))
            self.assertEqual(files(), before)

    @unittest.skipUnless(HAS_ICEORYX, "no iceoryx, or no namespace for it")
    @unittest.skipIf(HETBENCH.is_relative_to("/tmp"), "the build is under /tmp, which this test hides")
    def test_iceoryx_keeps_clear_of_a_roudi_that_runs_already(self):
        # That RouDi has folders of its own too, so that this test cannot disturb one of the developer's.
        script = """for folder in /tmp /dev/shm; do mount -t tmpfs test $folder; done; cd /tmp
                    printf '[general]\\nversion=1\\n[[segment]]\\n[[segment.mempool]]\\nsize=128\\ncount=8\\n' >config
                    mkfifo said; iox-roudi -c config >said 2>&1 & trap "kill -9 $!" EXIT
                    exec 4<said; while read -r line <&4; do case $line in *ready*) break; esac; done
                    before=$(ls -i /tmp /dev/shm); "$0" "$@"; kill -0 $!; [ "$before" = "$(ls -i /tmp /dev/shm)" ]"""
        done = self.hetbench("--map-root-user", "--mount", "sh", "-ec", script, HETBENCH, "run", *SMALL, *BRIEF,
                             "--via", "iceoryx/shm", "--out", "-", program="unshare")
        self.assertEqual(json.loads(done.stdout)["cases"][0]["status"], "ok")

    @unittest.skipUnless(HAS_ICEORYX, "no iceoryx, or no namespace for it")
    def test_iceoryx_needs_no_privilege_and_says_what_it_lacks(self):
        def probe(setting):
            script = f'{setting}; exec /usr/bin/setpriv --bounding-set=-all,+setfcap --inh-caps=-all "$0" "$@"'
            done = subprocess.run(["unshare", "--map-root-user", "sh", "-ec", script, HETBENCH, "run", *SMALL, *BRIEF, "--via",
                                   "iceoryx/shm", "--out", "-"], capture_output=True, text=True, check=False)
            return json.loads(done.stdout)["cases"][0]

        self.assertEqual(probe("true")["status"], "ok")
        self.assertIn("needs a mount namespace", probe("echo 0 >/proc/sys/user/max_user_namespaces")["reason"])
        self.assertIn("install iceoryx", probe("PATH=/nowhere")["reason"])


if __name__ == "__main__":
    unittest.main()

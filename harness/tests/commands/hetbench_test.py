"""hetbench from outside, as its users run it. Usage: hetbench_test.py HETBENCH [TEST...]"""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import unittest
import unittest.mock
from pathlib import Path

import jsonschema

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, ROOT, SCHEMA, SMALL, RunTest, alive, descendants, first_progress

STACKS = [stack for stack in ("mpi", "ucx", "shmem") if HETBENCH.with_name(f"hetbench-worker-{stack}").exists()]
SHARED_MEMORY = ["hetcomm/shm"] + [f"{stack}/shm" for stack in STACKS]


class Usage(RunTest):
    def test_a_bad_value_is_named_with_the_valid_ones(self):
        for option, value, hint in [("--suite", "latncy", "latency"), ("--via", "mpi/smh", "mpi/shm"),
                                    ("--size", "8parsecs", "KiB"), ("--memory", "tape", "heap"),
                                    ("--wait", "nap", "adaptive"), ("--time", "10", "ms"), ("--rate", "fast", "25k"),
                                    ("--seed", "1.5", "whole"), ("--rdma-device", "mlx5_0:sl=16", "0 to 15")]:
            message = self.hetbench("run", option, value, code=2).stderr
            self.assertIn(f"'{value}'", message)
            self.assertIn(hint, message)
        self.assertIn("'4096'", self.hetbench("run", "--cpus", "4096,0", code=2).stderr)
        self.assertIn("probe", self.hetbench("rnu", code=2).stderr)
        self.assertIn("unknown option --sise;", self.hetbench("run", "--sise", "64", code=2).stderr)

    def test_an_option_that_can_have_no_effect_is_refused(self):
        stored = ROOT / "ci/tests/compatibility/1.0/runs/generic.json"
        for line in ["run --suite loaded --rate=5k", "run --suite loaded --deadline=500us", "run --suite atomic,setup --size=64",
                     "run --suite random --touch", "run --memory opencl --touch", "run --via hetcomm/tcp --rdma-device=mlx5_0",
                     "run --via ucx/auto --rdma-device=mlx5_0",
                     "run --pairs=2", "run --parallel=2", "run --profile generic --rate=5k", "validate --soak 1s --slow",
                     "gate --baseline {hetbench} --suite read --rate=5k", "gate --baseline {hetbench} --suite write --tail=p99",
                     "gate {stored} {stored} --time=1s", "gate {stored} {stored} --no-touch", "gate {stored} {stored} --full",
                     "gate {stored} {stored} --suite throughput --tail=p99",
                     "gate {stored} {stored} --tail none --tail-threshold=10%",
                     "gate {stored} {stored} --suite latency --tail-threshold=10%",
                     "gate --baseline {hetbench} --suite latency --tail-threshold=10%",
                     "gate {stored} --profile generic --threshold=9%"]:
            words = [word.format(hetbench=HETBENCH, stored=stored) for word in line.split()]
            self.assertIn(words[-1].partition("=")[0] + " has no effect", self.hetbench(*words, code=2).stderr)
        # A profile serves many command lines, so its keys may go unused.
        (profile := self.folder / "p.toml").write_text('rate = "5k"')
        self.measure("--profile", profile, "--suite", "atomic", "--size", "8", "--via", "floor/shm")

    def test_payloads_are_touched_unless_a_flag_or_a_profile_says_otherwise(self):
        for keys, flags, touched in [(None, [], True), (None, ["--no-touch"], False), ("sizes = 8", [], False),
                                     ("sizes = 8", ["--touch"], True), ("touch = true", [], True),
                                     ("touch = true", ["--no-touch"], False)]:
            (profile := self.folder / "p.toml").write_text(keys or "")
            [case] = self.measure(*SMALL, "--via", "floor/shm", *flags, *(["--profile", profile] if keys else []))
            self.assertEqual(case["touch"], touched, (keys, flags))
        self.assertIn("not both", self.hetbench("run", "--touch", "--no-touch", code=2).stderr)

    def test_a_long_run_says_at_once_how_long_it_will_take(self):
        run = self.enterContext(subprocess.Popen([HETBENCH, "run", *SMALL, "--via", "floor/shm", "--time", "8h"],
                                                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
        self.addCleanup(run.kill)
        self.assertIn("8.0 h left", first_progress(run))

    def test_a_cpu_quota_is_named(self):
        # A made-up control group, whose count of throttled periods rises with each reading.
        script = """mount -t tmpfs made-up /sys/fs/cgroup; (cd /sys/fs/cgroup; mkdir cpu; echo 50000 100000 >cpu.max
                    echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us; ln -s ../cpu.stat cpu/cpu.stat
                    mkfifo cpu.stat)
                    (trap '' PIPE; while :; do echo nr_throttled $((n += 1)) >/sys/fs/cgroup/cpu.stat || :; done) 2>/dev/null &
                    trap "kill $!" EXIT; "$@" """
        inside = ["--map-root-user", "--mount", "sh", "-ec", script, "sh", HETBENCH]
        cpu = min(os.sched_getaffinity(0))
        done = self.hetbench(*inside, "run", "--suite", "jitter", "--via", "sockets/unix", "--cpus", f"{cpu},{cpu}", "--wait",
                             "adaptive", "--time", "100ms", "--out", self.out, program="unshare")
        self.assertIn("a CPU quota of 0.5 CPUs", done.stderr)
        self.assertEqual(self.results()["context"]["cpu_quota"], "0.5 CPUs")
        for case in self.results()["cases"]:
            self.assertIn("a CPU quota of 0.5 CPUs", " ".join(case["warnings"]))
            self.assertNotRegex(" ".join(case["warnings"]), "contended|own stalls")
        self.assertIn("warning: a CPU quota of 0.5 CPUs", self.hetbench(*inside, "probe", program="unshare").stdout)

    def test_an_unwritable_output_is_found_before_measuring(self):
        for path in (self.folder, self.folder / "missing/out.json", "/proc/out.json"):
            done = self.hetbench("run", "--out", path, code=2)
            self.assertIn(str(path), done.stderr)
            self.assertNotIn("round", done.stderr + done.stdout)

    def test_all_that_is_listed_and_built_is_ready(self):
        listed = [line.split()[0] for line in self.hetbench("list").stdout.splitlines() if line.startswith("  ")]
        probed = self.hetbench("probe").stdout
        self.assertLessEqual({"latency", "recovery", "heap", "mpi/shm"}, set(listed))
        for via in listed:
            if "verbs" in via:
                self.assertRegex(probed, via + " +(ready|missing .*(no RDMA device|libibverbs))")
            elif via.split("/")[0] in ["hetcomm", "sockets", "floor", *STACKS]:
                self.assertRegex(probed, via + " +ready")

    def test_a_missing_contender_is_skipped_unless_named(self):
        alone = self.folder / "bin/hetbench"
        alone.parent.mkdir()
        shutil.copy(HETBENCH, alone)
        (self.folder / "lib").symlink_to(HETBENCH.parents[1] / "lib")
        cases = {case["via"]: case for case in self.measure(*SMALL, program=alone)}
        self.assertEqual(cases["ucx/shm"]["status"], "skipped")
        self.assertIn("libucx-dev", cases["ucx/shm"]["reason"])
        self.assertEqual(self.measure(*SMALL, "--via", "mpi/shm", program=alone, code=1)[0]["status"], "failed")

    def test_measuring_only_the_floor_that_nobody_asked_for_is_no_success(self):
        cases = self.measure("--suite", "latency", "--via", "hetcomm/udp,sockets/udp", "--size", "64KiB", code=1)
        self.assertEqual([case["status"] for case in cases], ["skipped", "skipped", "ok"])
        self.assertIn("a datagram holds at most", cases[0]["reason"])

    def test_results_on_standard_output_are_json_alone(self):
        for name in ("-", "/dev/stdout"):
            done = self.hetbench("run", *SMALL, "--via", "floor/shm", "--time", "1ms", "--out", name)
            jsonschema.validate(json.loads(done.stdout), SCHEMA)
            self.assertIn("floor/shm", done.stderr)

    def test_without_the_libfabric_module_the_rest_runs(self):
        for name in ("bin/hetbench", "lib/libhetcomm.so.1.1"):
            (self.folder / name).parent.mkdir()
            shutil.copy(HETBENCH.parents[1] / name, self.folder / name)
        cases = {case["via"]: case for case in self.measure(*SMALL, program=self.folder / "bin/hetbench")}
        self.assertEqual(cases["hetcomm/tcp"]["status"], "ok")
        for via in ("hetcomm/ofi", "libfabric/tcp"):
            self.assertEqual(cases[via]["status"], "skipped")
            self.assertIn("libfabric-dev", cases[via]["reason"])

    @unittest.skipUnless(HETBENCH.with_name("hetbench-worker-libfabric").exists(), "built without libfabric")
    def test_any_libfabric_provider_can_be_named(self):
        cases = self.measure("--suite", "latency,write,read,atomic", "--size", "8",
                             "--via", "Hetcomm/OFI-shm, libfabric/shm")
        self.assertEqual({case["status"] for case in cases}, {"ok"})
        self.assertEqual({case["baseline"] for case in cases if case["via"] == "hetcomm/ofi-shm"}, {"libfabric/shm"})
        case = self.measure(*SMALL, "--via", "libfabric/pigeon", code=1)
        self.assertIn("no provider 'pigeon'", [one for one in case if one["via"] == "libfabric/pigeon"][0]["reason"])

    def test_a_terminal_gets_a_bar(self):
        reader, terminal = pty.openpty()
        subprocess.run([HETBENCH, "run", *SMALL, "--via", "floor/shm", "--time", "100ms"], check=True,
                       stdout=subprocess.DEVNULL, stderr=terminal, timeout=100)
        self.assertRegex(os.read(reader, 4096).decode(), r"\r\[#* *\] .* s left")

    def test_no_option_takes_an_empty_value(self):
        for command, flags in self.command_line().items():
            for flag in (flag for flag, takes_value in flags.items() if takes_value):
                for words in ([flag, ""], [f"{flag}=", "next"]):
                    self.assertIn(f"{flag} is empty", self.hetbench(command, *words, code=2).stderr)
        self.assertIn("is empty", self.hetbench("run", "--suite", "latency", "", code=2).stderr)


class Suites(RunTest):
    def test_the_default_suites_on_every_contender(self):
        cases = self.measure("--size", "8,300kB", "--seed", "7")
        self.assertEqual(self.results()["context"]["seed"], 7)
        self.assertNotIn("\r", self.last.stderr)
        self.assertIn("between processes:", self.last.stdout)
        self.assertEqual(self.last.stdout.count("shmem/shm"), 1)
        for case in cases:
            if case["via"] in SHARED_MEMORY and case["via"] != "shmem/shm" or case["via"] == "sockets/tcp":
                self.assertEqual(case["status"], "ok", case)
            if case["via"] in ("sockets/tcp-batch", "sockets/udp-gso", "boost/spsc") and case["size"] == 8:
                self.assertEqual(case["status"], "skipped" if case["suite"] == "jitter" else "ok", case)
            if case["status"] != "ok":
                continue
            self.assertTrue(0 < case["interval"][0] <= case["value"] <= case["interval"][1], case["via"])
            self.assertEqual(case["value"], case["metrics"][case["metric"]])
            self.assertEqual("lost" in case["metrics"], case["via"].endswith(("udp", "udp-gso", "uc", "ud")))
            self.assertEqual("tcp" in case["transport"], case["via"].endswith(("/tcp", "/tcp-batch", "/ofi")))
            if case["suite"] != "throughput":
                self.assertEqual(sum(case["histogram"]["counts"]), case["samples"])
            if case["via"] == "hetcomm/tcp":
                self.assertIn("interval", case["ratios"][case["baseline"]])
                self.assertEqual(case["baseline"], "sockets/tcp")

    def test_the_contenders_that_run_only_when_named(self):
        baselines = {"hetcomm/tls": "openssl/tls", "hetcomm/thread-blocking": "boost/spsc", "hetcomm/tcp-blocking": "sockets/tcp",
                     "hetcomm/tcp-coalesce": "sockets/tcp", "hetcomm/udp-coalesce": "sockets/udp"}
        vias = {*baselines, *baselines.values()}
        cases = self.measure("--suite", "latency,throughput", "--size", "100,40kB", "--via", ",".join(vias))
        cases = [case for case in cases if case["via"] != "floor/shm"]
        self.assertEqual([case["status"] for case in cases], ["ok"] * 4 * len(vias))
        self.assertEqual({case["via"]: case["baseline"] for case in cases if case["via"] in baselines}, baselines)

    def test_the_other_suites(self):
        suites = "bidirectional,write,read,atomic,random,handoff,blocks,overlap,loaded,incast,setup,recovery"
        vias = ",".join(SHARED_MEMORY + ["hetcomm/tcp", "sockets/tcp"])
        cases = self.measure("--suite", suites, "--size", "64KiB", "--via", vias)
        ours = [case for case in cases if case["via"] == "hetcomm/shm" and case["status"] == "ok"]
        self.assertEqual({case["suite"] for case in ours}, set(suites.split(",")))
        self.assertEqual([case["targets"] for case in ours if case["suite"] == "random"], [1, 8, 64])
        self.assertEqual(["variant_ratio" in case for case in ours if case["suite"] == "blocks"], [False, True])
        self.assertEqual([case["route"] for case in ours if case["suite"] == "handoff"], ["in_place"])
        self.assertEqual([case["metrics"]["bulk_bytes_per_second"] > 0 for case in ours if case["suite"] == "loaded"], [True])
        self.assertEqual([case["senders"] for case in ours if case["suite"] == "incast"], [1, 3])

    def test_fanout(self):
        vias = ["hetcomm/shm", "hetcomm/thread", "hetcomm/tcp", "hetcomm/shm-each", "hetcomm/tcp-each"]
        cases = self.measure("--suite", "fanout", "--size", "20001", "--via", ",".join(vias + ["hetcomm/udp", "sockets/tcp"]))
        measured = [case for case in cases if case["status"] == "ok"]
        self.assertEqual({(case["via"], case["targets"]) for case in measured}, {(via, count) for via in vias for count in (1, 4)})
        for case in measured:
            self.assertGreater(case["metrics"]["publish_ns"], 0)
            self.assertEqual(len(case["round_metrics"]["publish_ns"]), len(case["rounds"]))

    def test_a_topic_each_way_is_set_against_an_endpoint(self):
        cases = self.measure("--suite", "latency,throughput", "--size", "100", "--wait", "adaptive",
                             "--via", "hetcomm/shm,hetcomm/tcp,hetcomm/shm-topic,hetcomm/tcp-topic")
        self.assertEqual(sorted(case["baseline"] for case in cases if case["via"].endswith("-topic")),
                         2 * ["hetcomm/shm"] + 2 * ["hetcomm/tcp"])

    def test_the_idle_suite_raises_its_own_limit_or_says_that_it_cannot(self):
        vias = ["hetcomm/shm", "hetcomm/tcp", "sockets/tcp"]
        for hard, wait in ((resource.getrlimit(resource.RLIMIT_NOFILE)[1], "spin"), (1000, "sleep")):
            self.out.unlink(missing_ok=True)
            self.hetbench(f"--nofile=100:{hard}", HETBENCH, "run", "--suite", "idle", "--via", ",".join(vias),
                          "--wait", wait, "--time", "100ms", "--out", self.out, program="prlimit")
            cases = {(case["via"], case["endpoints"]): case for case in self.results()["cases"]}
            for via in vias:
                self.assertEqual(cases[via, 1]["status"], "ok")
                self.assertIn("variant_ratio", cases[via, 200])
                if hard == 1000:
                    self.assertRegex(cases[via, 5000]["reason"], r"need \d+ open files, and the hard limit is 1000")
                elif hard > 11000:
                    self.assertIn("variant_ratio", cases[via, 5000])
            exported = self.hetbench("export", self.out, "--format", "csv").stdout
            self.assertIn("endpoints: 200", exported)

    def test_every_method_of_the_floor_delivers_every_byte(self):
        # Untouched payloads keep their pattern, which each method's slice checks.
        cases = self.measure("--suite", "latency,bidirectional,blocks,handoff", "--size", "17,61,5000,300001", "--via", "floor/shm",
                             "--no-touch", "--wait", "sleep")
        self.assertEqual({case["status"] for case in cases}, {"ok"})

    def test_the_floor_does_not_try_spinning_for_adaptive_jitter(self):
        [case] = self.measure("--suite", "jitter", "--size", "8", "--via", "floor/shm", "--wait", "adaptive")
        self.assertEqual(case["transport"], "shm")  # With several methods, it would say so.

    def test_a_killed_peer_is_noticed_on_udp(self):
        for wait in ("spin", "sleep"):
            case = self.measure("--suite", "recovery", "--via", "hetcomm/udp", "--wait", wait)[0]
            self.assertEqual(case["status"], "ok")

    def test_touching_the_heap_asleep(self):
        cases = self.measure("--suite", "throughput,handoff,write", "--size", "5000", "--touch", "--memory", "heap",
                             "--wait", "sleep")
        self.assertEqual({(case["touch"], case["memory"], case["wait"]) for case in cases}, {(True, "heap", "sleep")})

    def test_sharing_a_cpu_works_and_is_flagged(self):
        cpu = min(os.sched_getaffinity(0))
        for case in self.measure(*SMALL, "--cpus", f"{cpu},{cpu}", "--wait", "adaptive"):
            self.assertIn("shared", " ".join(case["warnings"]))

    def test_an_unreachable_rate_is_flagged(self):
        case = self.measure("--suite", "jitter", "--via", "sockets/unix", "--rate", "100M")[0]
        self.assertLess(case["metrics"]["achieved_per_second"], case["metrics"]["offered_per_second"] / 2)
        self.assertIn("not achieved", " ".join(case["warnings"]))


class Devices(RunTest):
    LIB = HETBENCH.parents[1] / "lib"
    STAND_IN = HETBENCH.parents[1] / "stand-in"

    def figures(self, *words):
        cases = self.measure("--wait", "adaptive", *words)
        self.assertEqual({case["status"] for case in cases if case["via"].startswith("hetcomm/")}, {"ok"})
        return {(case["suite"], case["via"]): case for case in cases}

    @unittest.skipUnless((LIB / "libhetcomm-opencl.so").exists(), "the OpenCL module was not built")
    def test_opencl_is_measured_beside_a_raw_copy_and_staging_by_hand(self):
        cases = self.figures("--memory", " OpenCL@CPU", "--suite", "latency,throughput,write", "--size", "300KiB",
                             "--via", "hetcomm/thread,hetcomm/tcp,sockets/tcp")
        for via, route, locality in [("hetcomm/thread", "mapped", "device"), ("hetcomm/tcp", "staged", "host"),
                                     ("sockets/tcp", "by_hand", "host")]:
            case = cases["throughput", via]
            self.assertEqual((case["memory"], case["route"], case["locality"]), ("opencl@cpu", route, locality))
            self.assertIn("emulated", " ".join(case["warnings"]))
        self.assertEqual(cases["latency", "floor/shm"]["transport"], "clEnqueueCopyBuffer")
        self.assertIn("sockets/tcp", cases["latency", "hetcomm/tcp"]["ratios"])
        self.assertEqual(cases["write", "sockets/tcp"]["status"], "skipped")

    @unittest.skipUnless((STAND_IN / "libhetcomm-cuda.so").exists(), "the CUDA module was not built")
    def test_unlike_ends_on_the_stand_in_for_cuda(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(self.STAND_IN)))
        # The stand-in aborts a copy between two devices that were not given access to each other.
        for memory in "host:cuda@1", "cuda", "cuda@0:cuda@1":
            cases = self.figures("--memory", memory, "--suite", "throughput,read", "--size", "100KiB",
                                 "--via", "hetcomm/shm,sockets/unix")
            self.assertEqual(cases["throughput", "hetcomm/shm"]["route"], "mapped")
            self.assertEqual(cases["throughput", "sockets/unix"]["route"], "by_hand")
            self.assertEqual(cases["read", "floor/shm"]["transport"], "cudaMemcpyAsync")

    @unittest.skipUnless((LIB / "libhetcomm_ze_driver.so").exists(), "the Level Zero module was not built")
    def test_level_zero_is_measured_beside_its_own_copy(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, ZE_ENABLE_ALT_DRIVERS=str(self.LIB / "libhetcomm_ze_driver.so")))
        cases = self.figures("--memory", "ze", "--suite", "throughput", "--size", "100KiB", "--via", "hetcomm/shm")
        self.assertEqual(cases["throughput", "hetcomm/shm"]["route"], "mapped")
        self.assertEqual(cases["throughput", "floor/shm"]["transport"], "zeCommandListAppendMemoryCopy")

    def test_a_kind_with_no_device_says_why_and_spoils_nothing_else(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, OCL_ICD_VENDORS=str(self.folder)))
        reason = "opencl memory is not available: there is no"
        probed = self.hetbench("probe").stdout
        self.assertRegex(probed, f"\n  opencl +missing +.*{reason}")
        self.assertRegex(probed, "\n  hetcomm/shm +ready")
        for case in self.measure(*SMALL, "--memory", "host:opencl", "--via", "hetcomm/shm", code=1):
            self.assertEqual(case["status"], "failed")
            self.assertIn(reason, case["reason"])
        validated = self.hetbench("validate", "--memory", "opencl", "--via", "hetcomm/shm", "--only", "R3.", code=1)
        self.assertIn(reason, validated.stdout)

    def test_a_wrong_name_is_bad_usage(self):
        for memory, hint in [("host:tape", "opencl"), ("cuda@", "number"), ("host@1", "no @DEVICE"),
                             ("heap:cuda", "both ends"), ("host:cuda:hip", "opencl"), ("cuda@a/b", "one word")]:
            self.assertIn(hint, self.hetbench("run", "--memory", memory, code=2).stderr)


class Faults(RunTest):
    def test_ctrl_c_saves_what_was_measured(self):
        run = self.start("--via", "sockets/unix", "--time", "60s")
        run.send_signal(signal.SIGINT)
        self.assertEqual(run.wait(30), 130)
        self.assertTrue(self.results()["incomplete"])
        self.assertEqual([case["status"] for case in self.results()["cases"]], ["ok", "ok"])
        self.assertEqual(list(self.folder.iterdir()), [self.out])

    def harm_worker(self, via, harm, program="worker"):
        run = self.start("--via", f"{via},sockets/tcp", "--time", "3s")

        def victims():
            return [pid for pid, line in descendants(run.pid).items()
                    if f"{program} {via} 1 " in line and "mpiexec" not in line]

        os.kill(self.eventually(victims)[-1], harm)
        self.assertEqual(run.wait(100), 1)
        self.assertEqual({case["via"]: case["status"] for case in self.results()["cases"]},
                         {via: "failed", "sockets/tcp": "ok", "floor/shm": "ok"})
        self.assertEqual(list(Path("/dev/shm").glob(f"hetbench-{run.pid}-*")), [])

    def test_a_killed_worker_fails_only_its_cases(self):
        self.harm_worker("hetcomm/shm", signal.SIGKILL)

    @unittest.skipUnless("mpi" in STACKS, "built without MPI")
    def test_a_killed_mpi_rank_fails_only_its_cases(self):
        self.harm_worker("mpi/shm", signal.SIGKILL, "hetbench-worker-mpi")
        self.harm_worker("mpi/shm", signal.SIGKILL)

    def test_a_stopped_worker_fails_only_its_cases(self):
        self.harm_worker("sockets/unix", signal.SIGSTOP)

    def test_a_killed_controller_leaves_no_process_and_no_file(self):
        run = self.start("--via", ",".join(SHARED_MEMORY), "--time", "60s")
        workers = descendants(run.pid)
        self.assertGreaterEqual(len(workers), 4)
        maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in workers)
        files = [Path(line.split()[-1]) for line in maps.splitlines() if line.split()[-1].startswith("/dev/shm/")]
        run.kill()
        self.eventually(lambda: not any(map(alive, workers)))
        self.assertEqual([file for file in files if file.exists()], [])
        self.assertEqual([*self.folder.iterdir(), *Path("/dev/shm").glob(f"hetbench-{run.pid}-*")], [])


if __name__ == "__main__":
    unittest.main()

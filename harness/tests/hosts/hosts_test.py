"""hetbench across the hosts of a lab. Arguments: hetbench, and then those of unittest."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import unittest.mock
from pathlib import Path

import jsonschema
import lab

HETBENCH = Path(sys.argv[1]).resolve()
SCHEMA = json.loads((Path(__file__).parents[3] / "results/hetbench-results.schema.json").read_text())
HAS_MPI = HETBENCH.with_name("hetbench-worker-mpi").exists()
BRIEF = ["--suite", "latency", "--size", "8", "--time", "1s", "--wait", "adaptive"]


def hetbench(*arguments, **how):
    return subprocess.run([HETBENCH, *arguments], capture_output=True, text=True, check=False, timeout=200, **how)


class LabTest(unittest.TestCase):
    launcher = lab.LAUNCHER

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tearDown(self):
        for host in HOSTS:
            lab.mend(host)
        self.assertTrue(lab.wait_until(lambda: not self.leftovers(), 15), self.leftovers())

    @staticmethod
    def leftovers():
        return [line for word in (" worker ", "hetbench-worker", "orted", "-conformance") for line in lab.running(word)]

    def run_on(self, hosts, *arguments, command="run", status=0):
        run = hetbench(command, "--hosts", hosts, "--launcher", self.launcher, "--out", "-", *arguments)
        self.assertEqual(run.returncode, status, run.stderr)
        self.summary = run.stderr
        results = json.loads(run.stdout)
        jsonschema.validate(results, SCHEMA)
        return results

    def assert_measured(self, results, vias):
        self.assertEqual({case["via"] for case in results["cases"] if case["status"] == "ok"}, set(vias), self.summary)

    def assert_refused(self, arguments, pattern, status=1):
        began = time.monotonic()
        run = hetbench("run", *arguments)
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertRegex(run.stderr, pattern)
        self.assertLess(time.monotonic() - began, 40)

    def assert_workers_end_with_the_controller(self):
        vias = "hetcomm/tcp,sockets/udp" + ",mpi/tcp" * HAS_MPI
        with subprocess.Popen([HETBENCH, "run", "--hosts", "h0,h1", "--launcher", self.launcher, "--via", vias, "--suite",
                               "jitter", "--size", "8", "--rate", "1", "--time", "5min"], stderr=subprocess.DEVNULL) as run:
            last = vias.rsplit(",", maxsplit=1)[-1]
            self.assertTrue(lab.wait_until(lambda: all(lab.running(f"{via} 1 2") for via in (last, "hetcomm/tcp")), 60))
            time.sleep(2)
            run.kill()


class TwoHosts(LabTest):
    def test_a_contender_that_falls_back_to_tcp_beside_an_adapter_says_so(self):
        # The kernel lists an adapter that no library can open.
        port = "/sys/class/infiniband/mlx5_0/ports/1"
        script = ("cp -dr /sys/class/net /run/net-$$; mount -t tmpfs lab /sys/class; mv /run/net-$$ /sys/class/net; "
                  f'mkdir -p {port}; echo 4: ACTIVE >{port}/state; exec "$@"')
        self.launcher = f"{lab.LAUNCHER} sh -c '{script}' sh"
        vias = [via for via in ("mpi/auto", "ucx/auto") if HETBENCH.with_name(f"hetbench-worker-{via[:3]}").exists()]
        results = self.run_on("h0,h1", "--via", ",".join(["sockets/tcp", *vias]), *BRIEF)
        self.assert_measured(results, ["sockets/tcp", *vias])
        for case in results["cases"]:
            self.assertEqual((case["transport"], case["adapters"]), ("tcp", ["net-h0", "net-h1"]))
            fell_back = any("TCP although the host has the RDMA adapter mlx5_0" in text for text in case["warnings"])
            self.assertEqual(fell_back, case["via"] in vias, self.summary)
        self.assertRegex(self.summary, "sockets/tcp +tcp +net-h0 and net-h1")

    def test_the_longest_datagram_crosses_an_ethernet_link_in_fragments(self):
        results = self.run_on("h0,h1", "--via", "hetcomm/udp,sockets/udp", *BRIEF[:2], *BRIEF[4:], "--size", "65503")
        self.assert_measured(results, ["hetcomm/udp", "sockets/udp"])

    def test_a_users_worker_runs_on_both(self):
        sample = HETBENCH.parents[1] / "tests/sample_worker"
        with unittest.mock.patch.dict(os.environ, OFFERS="mine/tcp mine/unix"):
            results = self.run_on("h0,h1", "--contender", sample, "--via", "sockets/tcp", *BRIEF)
        self.assert_measured(results, ["sockets/tcp", "mine/tcp"])
        self.assertEqual({(case["source"], case["target"]) for case in results["cases"]}, {("h0", "h1")})
        hosts = ["--hosts", "h0,h1", "--launcher", self.launcher]
        self.assert_refused([*hosts, "--contender", sample], "no contender of .* reaches another host", status=2)
        self.assert_refused([*hosts, "--contender", "/no/worker"], "'/no/worker' on h0 .*No such file", status=2)

    def test_every_networked_contender_runs_between_their_own_addresses(self):
        lab.shell("nft add table ip lab; nft add chain ip lab in '{ type filter hook input priority 0; }'; "
                  "nft add rule ip lab in ip saddr 10.77.1.1 counter", "h1")
        results = self.run_on("h0,h1", *BRIEF)
        measured = {case["via"] for case in results["cases"] if case["status"] == "ok"}
        self.assertLessEqual({"hetcomm/tcp", "hetcomm/udp", "hetcomm/auto", "sockets/tcp", "sockets/udp"}, measured)
        for stack in ("mpi", "ucx"):
            if HETBENCH.with_name(f"hetbench-worker-{stack}").exists():
                self.assertLessEqual({f"{stack}/tcp", f"{stack}/auto"}, measured, self.summary)
        self.assertEqual({(case["source"], case["target"], case["locality"]) for case in results["cases"]},
                         {("h0", "h1", "host")})
        self.assertEqual(results["hosts"]["h1"]["address"], "10.77.1.2")
        self.assertEqual(results["hosts"]["h1"]["interface"], "net-h1")
        # Every sample must have crossed the bridge.
        rules = subprocess.check_output(["ip", "netns", "exec", "h1", "nft", "list", "ruleset"], text=True)
        self.assertGreater(int(rules.split("packets ")[1].split()[0]), sum(case.get("samples", 0) for case in results["cases"]))

    def test_flows_go_one_way_if_the_hosts_share_a_clock_and_otherwise_round(self):
        flows = ["--flow", "100kB@100Hz,deadline=10s", "--flow", "64B@1kHz,deadline=10s", "--time", "100ms", "--wait", "adaptive"]
        # In a time namespace of its own, a worker's clock is no longer its peer's.
        for suffix, spans in [("", "one way"), (" unshare --time --fork --kill-child", "a round trip")]:
            self.launcher = lab.LAUNCHER + suffix
            for case in self.run_on("h0,h1", "--via", "hetcomm/tcp,sockets/tcp", *flows)["cases"]:
                self.assertTrue(case["spans"].startswith(spans), case["spans"])
                self.assertEqual((case["metrics"]["late"], case["samples"]), (0, case["metrics"]["offered"]))

    def test_a_continuous_run_blames_the_host_that_stalled_though_their_clocks_differ(self):
        words = ["--hosts", "h0,h1", "--launcher", lab.LAUNCHER + " unshare --time --monotonic 1000 --fork --kill-child", "--via",
                 "hetcomm/tcp", "--continuous", "--spikes", "100ms", "--rate", "1k", "--wait", "sleep", "--time", "4s", "--out", "-"]
        with subprocess.Popen([HETBENCH, "run", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stderr if "%  round " in line)
            pids = subprocess.check_output(["ip", "netns", "pids", "h1"], text=True).split()
            workers = [int(pid) for pid in pids if Path(f"/proc/{pid}/cmdline").read_text().startswith(f"{HETBENCH}\0worker")]
            for step in (signal.SIGSTOP, signal.SIGCONT):
                for pid in workers:
                    os.kill(pid, step)
                time.sleep(0.3)
            output, summary = run.communicate(timeout=100)
        (case,) = json.loads(output)["cases"]
        self.assertEqual((case["metrics"]["offered"], case["samples"]), (4000, 4000))
        self.assertIn(("stopped", 1), [(spike["cause"], spike.get("side")) for spike in case["spikes"]])
        self.assertIn("responder on h1: stopped by a signal", summary)
        self.assert_refused([*words[:4], "--suite", "cores"], "maps one machine", status=2)

    def test_a_continuous_run_outlasts_a_link_that_is_down(self):
        words = ["--hosts", "h0,h1", "--launcher", self.launcher, "--via", "sockets/udp", "--continuous", "--rate", "1k",
                 "--deadline", "10s", "--wait", "sleep", "--time", "5s", "--out", "-"]
        with subprocess.Popen([HETBENCH, "run", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stderr if "%  round " in line)
            lab.drop("h1", "h0", 100)
            time.sleep(1)
            lab.mend("h1")
            output, summary = run.communicate(timeout=100)
        self.assertEqual(run.returncode, 0, summary)
        (case,) = json.loads(output)["cases"]
        self.assertEqual(case["samples"] + case["metrics"]["late"], 5000)
        self.assertIn(0, case["timeline"]["max_ns"])
        self.assertGreater(case["timeline"]["max_ns"][-1], 0)

    def test_a_load_runs_on_the_hosts_and_ends_with_the_run(self):
        results = self.run_on("h0,h1", "--via", "sockets/tcp", "--load", "cpu", *BRIEF)
        self.assert_measured(results, ["sockets/tcp"])
        self.assertEqual(results["context"]["load"], "cpu")
        self.assertTrue(lab.wait_until(lambda: not lab.running("stress-ng")))

    def test_the_lost_messages_of_a_flow_are_late(self):
        lab.drop("h1", "h0", 10, spare_handshakes=True)
        lab.drop("h0", "h1", 10, spare_handshakes=True)
        results = self.run_on("h0,h1", "--via", "sockets/udp", "--flow", "64B@2kHz,deadline=10s", "--time", "2s", "--wait", "adaptive")
        metrics = results["cases"][0]["metrics"]
        self.assertAlmostEqual(metrics["lost_share"], 0.10, delta=0.04)
        self.assertAlmostEqual(metrics["late"] / metrics["offered"], 0.10, delta=0.04)

    def test_one_host_has_the_local_contenders_too(self):
        results = self.run_on("h2", "--via", "hetcomm/shm,hetcomm/thread", *BRIEF)
        self.assert_measured(results, ["hetcomm/shm", "hetcomm/thread", "floor/shm"])
        self.assertEqual(results["hosts"]["h2"]["address"], "127.0.0.1")

    def test_udp_reports_the_loss_and_tcp_loses_nothing(self):
        lab.drop("h1", "h0", 10, spare_handshakes=True)
        lab.drop("h0", "h1", 10, spare_handshakes=True)
        results = self.run_on("h0,h1", "--via", "hetcomm/udp,sockets/udp,hetcomm/tcp", "--suite", "throughput", "--size", "1KiB",
                              "--time", "3s", "--wait", "adaptive")
        cases = {case["via"]: case for case in results["cases"]}
        for via in ("hetcomm/udp", "sockets/udp"):
            self.assertAlmostEqual(cases[via]["metrics"]["lost_share"], 0.10, delta=0.04)
        # A message that was lost or damaged would have failed the case.
        self.assertEqual(cases["hetcomm/tcp"]["status"], "ok")
        self.assertNotIn("lost", cases["hetcomm/tcp"]["metrics"])

    def test_a_slow_link_is_announced_and_no_rate_is_above_it(self):
        lab.shell("tc qdisc add dev net-h0 root tbf rate 40mbit burst 4k limit 8m", "h0")
        results = self.run_on("h0,h1", "--via", "sockets/udp", "--suite", "throughput", "--size", "16KiB", "--time", "100ms",
                              "--wait", "sleep")
        self.assertRegex(self.summary, r"this will take about \d+ s, and not 0.1 s")
        self.assertLess(max(results["cases"][0]["rounds"]), 5e6)

    def test_behind_an_mtu_black_hole_small_sizes_are_measured_and_the_mtu_is_named(self):
        for host in ("h0", "h1"):
            lab.shell(f"ip link set net-{host} mtu 9000 gso_max_segs 1", host)
            self.addCleanup(lab.shell, f"ip link set net-{host} mtu 1500 gso_max_segs 65535", host)
        results = self.run_on("h0,h1", "--via", "hetcomm/tcp", "--suite", "latency", "--size", "8,4KiB,1MiB", "--time", "100ms",
                              "--wait", "sleep", status=1)
        self.assertEqual([case["status"] for case in results["cases"]], ["ok", "failed", "failed"])
        for case in results["cases"][1:]:
            self.assertRegex(case["reason"], "^the transfer stalled: .* MTU of about 1500 .* net-h0 on h0 has 9000")

    def test_validate_has_its_peers_on_the_other_host(self):
        results = self.run_on("h0,h1", "--via", "hetcomm/tcp,hetcomm/udp", "--memory", "host", command="validate")
        self.assertGreater(sum(check["verdict"] == "pass" for check in results["validation"]), 100)
        lab.shell("nft add table ip lab; nft add chain ip lab in '{ type filter hook input priority 0; }'; "
                  "nft add rule ip lab in meta l4proto udp drop", "h1")
        lab.shell("nft add table ip lab; nft add chain ip lab in '{ type filter hook input priority 0; }'; "
                  "nft add rule ip lab in ip saddr 10.77.1.2 meta l4proto udp drop", "h0")
        self.run_on("h0,h1", "--via", "hetcomm/udp", "--memory", "host", "--only", "R3.", "--case-timeout", "5s", command="validate", status=1)

    def test_check_accepts_a_pair_of_hosts_and_fails_one_that_is_absent(self):
        profile, suite = self.folder / "pair.toml", self.folder / "few-cases"
        profile.write_text('contenders = "hetcomm/tcp,sockets/tcp"\n'
                           '[[budget]]\nsuite = "latency"\nvia = "hetcomm/tcp"\nat_most = "10s"\n')
        suite.write_text(f'#!/bin/sh\n"{HETBENCH.with_name("hetcomm-conformance")}" "$@" | grep ^R3\n')
        suite.chmod(0o755)
        words = ["--profile", profile, "--program", suite, *BRIEF]
        results = self.run_on("h0,h1", *words, command="check")
        self.assertEqual([(case["verdict"], case["target"]) for case in results["gate"]["cases"]], [("pass", "h1")])
        parts = self.run_on("h0,absent", *words, command="check", status=1)["check"]["parts"]
        self.assertEqual([part["verdict"] for part in parts], ["failed", *["inconclusive"] * 3])
        self.assertIn("absent", parts[0]["findings"][0])

    def test_the_gate_runs_between_hosts(self):
        run = hetbench("gate", "--baseline", HETBENCH, "--candidate", HETBENCH, "--hosts", "h0,h1", "--launcher", self.launcher,
                       "--via", "hetcomm/tcp", "--threshold", "300%", "--out", "-", *BRIEF)
        self.assertIn(run.returncode, (0, 3), run.stderr)
        self.assertEqual([(case["via"], case["target"]) for case in json.loads(run.stdout)["gate"]["cases"]], [("hetcomm/tcp", "h1")])

    def test_a_slurm_allocation_or_a_hostfile_names_the_hosts(self):
        hostfile = self.folder / "hosts"
        hostfile.write_bytes(b"\xef\xbb\xbf# rack 1\r\nh1 slots=4\r\nh1\r\nh2:8\r\n")
        for arguments, environment in ((["--hostfile", hostfile], {}), ([], {"SLURM_JOB_NODELIST": "h[1-2]"})):
            run = hetbench("run", *arguments, "--launcher", self.launcher, "--via", "sockets/tcp", "--out", "-", *BRIEF,
                           env=os.environ | environment)
            self.assertEqual(list(json.loads(run.stdout)["hosts"]), ["h1", "h2"], run.stderr)

    def test_what_cannot_work_is_refused_with_host_and_cause(self):
        here = ["--launcher", self.launcher, "--hosts"]
        other = self.folder / "other"
        other.write_text('#!/bin/sh\necho \'@hetbench {"survey":{"version":99}}\'\n')
        other.chmod(0o755)
        self.assert_refused([*here, "h0,h99"], "host h99: .*h99")
        self.assert_refused([*here, "h0,h1", "--remote-path", "/no/hetbench"], "host h1: .*No such file.*--bundle")
        self.assert_refused([*here, "h0,h1", "--remote-path", other], "host h0: .*protocol 99")
        self.assert_refused([*here, "h0,h1", "--remote-path", HETBENCH, "--remote-path", other], "^[^\n]*host h1: .*protocol 99")
        self.assert_refused([*here, "h0,h1,h2", "--remote-path", other, "--remote-path", other], "once for each", 2)
        self.assert_refused([*here, "h0,h1", "--interface", "net-h0"], "host h1: .*10.77.1.2 on net-h1")
        self.assert_refused([*here, "h0,h1", "--via", "hetcomm/shm"], "does not reach another host", 2)
        self.assert_refused(["--launcher", "sh -c 'read password' {host}", "--hosts", "h0"], "host h0: .*password")
        for name in ("-oProxyCommand=id", f"a;touch {self.folder}/made", "$(id)", "a b"):
            self.assert_refused(["--launcher", "sh -c 'echo {host}'", f"--hosts=h0,{name}"], "bad host name", 2)
        self.assertFalse((self.folder / "made").exists())

    def test_no_worker_outlives_the_controller(self):
        self.assert_workers_end_with_the_controller()


class ManyHosts(LabTest):
    def outliers(self, results):
        return [(outlier["source"], outlier.get("target")) for outlier in results.get("outliers", [])]

    def test_one_slow_link_among_eight_hosts_is_named_and_no_other(self):
        lab.slow("h5", "h2", "50mbit")
        results = self.run_on("h[0-7]", "--via", "hetcomm/tcp", "--suite", "bidirectional", "--size", "16KiB", "--time", "3s",
                              "--wait", "adaptive")
        self.assertEqual(len({(case["source"], case["target"]) for case in results["cases"]}), 28)
        self.assertEqual(self.outliers(results), [("h2", "h5")], self.summary)
        self.assertIn("Outlying link h2 - h5: bidirectional 16 KiB", self.summary)

    def test_a_lossy_host_is_named_and_not_its_links(self):
        for other in ("h0", "h1", "h2"):
            lab.drop("h3", other, 10)
        results = self.run_on("h[0-3]", "--via", "sockets/udp", "--suite", "throughput", "--size", "64", "--time", "1s",
                              "--wait", "adaptive", "--parallel", "2")
        self.assertEqual(self.outliers(results), [("h3", None)], self.summary)

    def test_a_partition_fails_only_that_pair(self):
        lab.drop("h1", "h2", 100)
        lab.drop("h2", "h1", 100)
        results = self.run_on("h[0-3]", "--via", "hetcomm/tcp", *BRIEF, status=1)
        self.assertEqual([(case["source"], case["target"]) for case in results["cases"] if case["status"] != "ok"], [("h1", "h2")])
        self.assertEqual(self.outliers(results), [("h1", "h2")])

    def test_incast_shows_a_starved_sender(self):
        lab.slow("h3", "h0", "4mbit")
        lab.shell("tc qdisc add dev to-h0 root tbf rate 100mbit burst 16k limit 2m")
        self.addCleanup(lab.shell, "tc qdisc del dev to-h0 root")
        vias = ["hetcomm/tcp"] + ["mpi/tcp"] * HAS_MPI
        results = self.run_on("h[0-3]", "--via", ",".join(vias), "--suite", "incast", "--size", "1KiB", "--time", "1s")
        self.assert_measured(results, vias)
        for case in results["cases"]:
            # The receiver's port carries 12.5 MB/s, and h3 an eighth of an even share of that.
            self.assertTrue(4e6 < case["value"] < 15e6, self.summary)
            if case["senders"] == 1:
                self.assertEqual(case["metrics"]["fairness_share"], 1)
            else:
                self.assertLess(case["metrics"]["slowest_share"], 0.4, self.summary)

    def test_random_mixes_mapped_and_networked_peers(self):
        results = self.run_on("h[0-2]", "--via", "hetcomm/auto", "--suite", "random", "--time", "1s")
        self.assertEqual([case["transport"] for case in results["cases"]], ["shm", "shm and tcp", "shm and tcp"], self.summary)

    def test_pairs_that_are_still_being_measured_are_saved(self):
        out = self.folder / "out.json"
        with subprocess.Popen([HETBENCH, "run", "--hosts", "h[0-3]", "--launcher", self.launcher, "--parallel", "2", "--out", out,
                               "--via", "sockets/tcp", "--suite", "latency", "--time", "1h", "--wait", "sleep"],
                              stderr=subprocess.DEVNULL) as run:
            lab.wait_until(lambda: out.exists() and out.read_text().count('"status":"ok"') == 2, 60)
            run.kill()
        self.assertEqual([case["status"] for case in json.loads(out.read_text())["cases"]], ["ok", "ok"])

    def test_an_interrupt_keeps_what_was_measured(self):
        with subprocess.Popen([HETBENCH, "run", "--hosts", "h[0-3]", "--launcher", self.launcher, "--parallel", "2", "--out", "-",
                               "--time", "10min", "--wait", "sleep"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            self.assertTrue(lab.wait_until(lambda: lab.running(" worker ")))
            run.send_signal(signal.SIGINT)
            self.assertTrue(json.loads(run.communicate(timeout=60)[0])["incomplete"])
        self.assertEqual(run.returncode, 130)


class Ssh(LabTest):
    @classmethod
    def setUpClass(cls):
        if not lab.is_real_root():
            raise unittest.SkipTest("sshd needs root")
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.launcher = f"ssh -F {lab.start_sshd(HOSTS[:2], cls.home)}"

    def test_two_hosts_past_a_banner_and_a_path_with_quotes(self):
        odd = self.folder / "it's $HOME; here"
        odd.symlink_to(HETBENCH)
        vias = ["hetcomm/tcp"] + ["mpi/tcp"] * HAS_MPI
        self.assert_measured(self.run_on("h0,h1", "--via", ",".join(vias), "--remote-path", odd, *BRIEF), vias)
        self.run_on("h0,h1", "--via", "hetcomm/tcp", "--only", "R3.", command="validate")

    def test_the_bundle_is_copied_to_hosts_that_have_nothing(self):
        build = HETBENCH.parents[1]
        subprocess.run([Path(__file__).parents[3] / "ci/bundle", build], check=True)
        bundle = ["--bundle", build / "hetbench-bundle.tar.gz"]
        self.assert_measured(self.run_on("h0,h1", *bundle, "--via", "hetcomm/tcp", *BRIEF), ["hetcomm/tcp"])
        self.run_on("h0", *bundle, "--via", "hetcomm/shm", "--only", "R3.", command="validate")
        self.assertEqual([copy.name for copy in self.home.glob("cache/hetbench/*/bin/hetbench")], ["hetbench"])

        # Each host takes the bundle that is for its architecture.
        (self.folder / "hetbench").mkdir()
        (self.folder / "hetbench/architecture").write_text("riscv64\n")
        foreign = ["--bundle", shutil.make_archive(self.folder / "foreign", "gztar", self.folder, "hetbench")]
        self.assert_refused(["--launcher", self.launcher, "--hosts", "h0", *foreign], "host h0: .*is for riscv64, and this host is")
        self.run_on("h0", *foreign, *bundle, "--via", "sockets/tcp", *BRIEF)

    def test_a_password_or_an_absent_host_is_refused(self):
        self.assert_refused(["--launcher", self.launcher, "--hosts", "h1,locked,gone"],
                            "host locked: .*Permission denied.*\n.*host gone: .*(No route|timed out)")
        self.assert_refused(["--launcher", self.launcher + " {host}", "--hosts", "locked"], "host locked: .*Permission denied")

    def test_no_worker_outlives_the_controller(self):
        self.assert_workers_end_with_the_controller()

    @unittest.skipUnless(HAS_MPI, "no MPI here")
    def test_two_hosts_through_mpirun(self):
        self.launcher = (f"mpirun --allow-run-as-root --mca plm_rsh_agent '{self.launcher} -q' "
                         f"--mca oob_tcp_if_include {lab.SUBNET}")
        results = self.run_on("h0,h1", "--via", "hetcomm/tcp,mpi/tcp", *BRIEF)
        self.assert_measured(results, ["hetcomm/tcp", "mpi/tcp"])
        self.assertEqual([facts["address"] for facts in results["hosts"].values()], ["10.77.1.1", "10.77.1.2"])


if __name__ == "__main__":
    lab.enter()
    HOSTS = lab.make_hosts(8)
    unittest.main(argv=sys.argv[1:])

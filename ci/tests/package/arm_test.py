"""The Arm bundle on an emulated board. Run under ci/arm-vm. Arguments: this machine's build folder, and that bundle."""

import json
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

BUILD, ARM_BUNDLE = Path(sys.argv[1]), Path(sys.argv[2])
OWN_BUNDLE = BUILD / "hetbench-bundle.tar.gz"
HOME = "/tmp/any place"
HETBENCH = f"{HOME}/hetbench/bin/hetbench"
BRIEF = ("--time", "2s", "--wait", "adaptive")


def run(*command: object, status: int = 0, given: bytes = b"") -> str:
    """Returns the output, or the errors if it should fail."""
    done = subprocess.run([str(word) for word in command], input=given, capture_output=True, check=False)
    if done.returncode != status:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stderr.decode()}{done.stdout.decode()[-3000:]}")
    return (done.stderr if status else done.stdout).decode()


def on_board(*command: str, status: int = 0, given: bytes = b"") -> str:
    return run("ssh", "board", shlex.join(command), status=status, given=given)


def setUpModule() -> None:
    on_board("sh", "-c", 'mkdir -p "$0" && tar -xzf - -C "$0"', HOME, given=ARM_BUNDLE.read_bytes())


class Board(unittest.TestCase):
    def assert_valid(self, results: str, vias: set[str]) -> None:
        checks = json.loads(results)["validation"]
        passed = [check["via"] for check in checks if check["verdict"] == "pass"]
        self.assertLessEqual(vias, set(passed))
        print(f"{len(passed)} of {len(checks)} checks passed, and none failed ... ", end="", file=sys.stderr, flush=True)

    def assert_measured(self, results: dict[str, Any], vias: set[str]) -> None:
        cases = [case for case in results["cases"] if case["status"] == "ok"]
        self.assertLessEqual(vias, {case["via"] for case in cases})
        self.assertEqual(results["context"]["emulated"], "true")
        for case in cases:
            self.assertIn("emulated", " ".join(case["warnings"]))


class Alone(Board):
    def test_the_loader_finds_all_that_each_program_and_module_needs(self) -> None:
        found = on_board("find", f"{HOME}/hetbench/bin", f"{HOME}/hetbench/lib", "-type", "f", "-name", "*het*")
        files = {Path(file).name: file for file in found.splitlines()}
        stacks = ("ucx", "libfabric", "zeromq", "verbs", "openssl")
        for name in ("hetbench", "hetbench-metrics", "hetcomm-conformance", "libhetbench-opencl.so",
                     *(f"hetbench-worker-{stack}" for stack in stacks),
                     *(f"libhetcomm-{module}.so" for module in ("verbs", "ofi", "tls", "opencl"))):
            self.assertNotIn("not found", on_board("/lib/ld-linux-aarch64.so.1", "--list", files[name]))
        # These need the target's own runtime.
        self.assertLessEqual({"libhetcomm-hip.so", "hetbench-worker-mpi", "hetbench-worker-iceoryx"}, set(files))

    def test_only_the_cpp_library_needs_a_newer_glibc_than_jetpack_6_has(self) -> None:
        newer = on_board("find", f"{HOME}/hetbench/bin", f"{HOME}/hetbench/lib", "-type", "f",
                         "-exec", "grep", "-lE", r"GLIBC_2\.(3[6-9]|[4-9][0-9])", "{}", ";")
        self.assertEqual([Path(file).name for file in newer.splitlines()], ["libstdc++.so.6"])

    def test_validate(self) -> None:
        self.assert_valid(on_board(HETBENCH, "validate", "--only", "R3.", "--out", "-"),
                          {f"hetcomm/{name}" for name in ("thread", "shm", "tcp", "udp", "tls")})

    def test_run_and_report(self) -> None:
        vias = {"hetcomm/shm", "hetcomm/tcp", "hetcomm/tls", "hetcomm/ofi", "sockets/tcp", "zeromq/tcp", "ucx/shm",
                "libfabric/tcp", "openssl/tls"}
        on_board(HETBENCH, "run", "--suite", "latency,throughput", "--size", "8", "--via", ",".join(vias), *BRIEF,
                 "--out", "/tmp/run.json")
        results = json.loads(on_board("cat", "/tmp/run.json"))
        self.assert_measured(results, vias)
        facts = {"architecture": "aarch64", "cpu": "Emulated QEMU core", "clock": "cntvct", "page_size": "4 KiB"}
        self.assertEqual({name: results["context"][name] for name in facts}, facts)
        on_board(HETBENCH, "report", "/tmp/run.json", "--out", "/tmp/report.html")
        page = on_board("cat", "/tmp/report.html")
        for words in ("Emulated QEMU core", "a CPU is emulated", "zeromq/tcp", "Chart.js"):
            self.assertTrue(words in page, words)

    def test_the_checks_of_a_gpu_start_and_say_what_is_missing(self) -> None:
        log = on_board("sh", "-c", '"$0" --out /tmp/gpu --only R3. shm >&2', f"{HOME}/hetbench/share/hetcomm/test-gpu", status=1)
        self.assertIn("cuda memory is not available", log)


class Driven(Board):
    """By the hetbench of this machine."""

    BOTH = ("--hosts", "here,board", "--bundle", OWN_BUNDLE, "--bundle", ARM_BUNDLE)

    def hetbench(self, *arguments: object, status: int = 0) -> str:
        return run(BUILD / "bin/hetbench", *arguments, status=status)

    def test_a_run_on_the_board_alone(self) -> None:
        results = json.loads(self.hetbench("run", "--hosts", "board", "--bundle", ARM_BUNDLE, "--suite", "latency", "--size", "8",
                                           "--via", "hetcomm/shm", *BRIEF, "--out", "-"))
        self.assert_measured(results, {"hetcomm/shm"})
        self.assertEqual((results["context"]["architecture"], results["context"]["clock"]), ("aarch64", "cntvct"))

    def test_a_run_between_the_two(self) -> None:
        vias = {"hetcomm/tcp", "hetcomm/udp", "hetcomm/tls", "sockets/tcp", "zeromq/tcp"}
        results = json.loads(self.hetbench("run", *self.BOTH, "--suite", "latency,throughput,write", "--size", "8,4KiB", "--touch",
                                           "--via", ",".join(vias), *BRIEF, "--out", "-"))
        self.assert_measured(results, vias)
        self.assertEqual({host: facts["architecture"] for host, facts in results["hosts"].items()},
                         {"here": "x86_64", "board": "aarch64"})

    def test_validate_between_the_two_with_a_path_for_each(self) -> None:
        self.assert_valid(self.hetbench("validate", "--hosts", "board,here", "--remote-path", HETBENCH, "--remote-path",
                                        BUILD / "bin/hetbench", "--via", "hetcomm/tcp,hetcomm/udp", "--only", "R4.", "--out", "-"),
                          {"hetcomm/tcp"})

    def test_what_is_for_another_architecture_is_refused(self) -> None:
        self.assertRegex(self.hetbench("run", "--hosts", "board", "--bundle", OWN_BUNDLE, status=1),
                         "host board: .*the bundle is for x86_64, and this host is aarch64")
        with tempfile.TemporaryDirectory() as folder:
            run("tar", "-xzf", OWN_BUNDLE, "-C", folder, "hetbench/bin/hetbench")
            on_board("sh", "-c", "cat >/tmp/x86 && chmod +x /tmp/x86", given=Path(folder, "hetbench/bin/hetbench").read_bytes())
        self.assertRegex(self.hetbench("run", "--hosts", "board", "--remote-path", "/tmp/x86", status=1), "host board: .*architecture")


class LargePages(Board):
    def test_every_quick_rule_between_processes(self) -> None:
        self.assert_valid(on_board(HETBENCH, "validate", "--via", "hetcomm/shm", "--out", "-"), {"hetcomm/shm"})

    def test_a_run_on_memory_of_a_huge_page_and_more(self) -> None:
        results = json.loads(on_board(HETBENCH, "run", "--suite", "throughput", "--size", "8,16MiB", "--via", "hetcomm/shm", *BRIEF,
                                      "--out", "-"))
        self.assert_measured(results, {"hetcomm/shm", "floor/shm"})
        self.assertEqual(results["context"]["page_size"], "16 KiB")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "--verbose", *sys.argv[3:]])

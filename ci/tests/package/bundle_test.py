"""The bundle, in a root that holds nothing else but the C library. Argument: the build folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(sys.argv[1])
ARCHIVE = BUILD / "hetbench-bundle.tar.gz"
C_LIBRARY = re.compile(r"/\S*/(?:ld-linux\S*|lib(?:c|m|dl|rt|pthread|resolv|util)\.so\S*)")


class Bundle(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        subprocess.run([Path(__file__).parents[2] / "bundle", BUILD], check=True)
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for folder in ("any place", "proc", "sys", "dev", "tmp"):
            (cls.root / folder).mkdir()
        subprocess.run(["tar", "-xzf", ARCHIVE, "-C", cls.root / "any place"], check=True)
        needs = subprocess.run(["ldd", *cls.root.glob("any place/hetbench/**/*")], capture_output=True, text=True, check=False)
        for library in set(C_LIBRARY.findall(needs.stdout)):
            (cls.root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, cls.root / library[1:])

    def in_root(self, *command):
        script = 'for folder in proc sys dev; do mount --rbind /$folder "$0/$folder"; done; exec /usr/sbin/chroot "$0" "$@"'
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        return subprocess.run(["unshare", *user, "--mount", "sh", "-ec", script, self.root, *command],
                              capture_output=True, text=True, check=False)

    def hetbench(self, *arguments):
        run = self.in_root("/any place/hetbench/bin/hetbench", *arguments)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        return run.stdout

    def test_a_target_that_has_its_own_cpp_library_keeps_it(self):
        needs = subprocess.run(["ldd", self.root / "any place/hetbench/bin/hetbench"], capture_output=True, text=True, check=True)
        found = Path(re.search(r"libstdc\+\+\S* => (.*) \(", needs.stdout)[1]).resolve()
        self.assertTrue(found.is_relative_to("/usr/lib"), found)

    def add_a_shell_and_a_gpu(self):
        """Adds busybox, and a copy of the bundle, /gpu, in which the stand-in has taken the place of CUDA."""
        (self.root / "bin").mkdir()
        self.addCleanup(shutil.rmtree, self.root / "bin")
        shutil.copy(shutil.which("busybox"), self.root / "bin")
        self.in_root("/bin/busybox", "--install", "-s", "/bin").check_returncode()
        copy = shutil.copytree(self.root / "any place/hetbench", self.root / "gpu", symlinks=True)
        for name in ("libhetcomm-cuda.so", "libhetbench-cuda.so", "hetcomm-cuda-checks"):
            shutil.copy(BUILD / "stand-in" / name, next(copy.rglob(name)))
        (self.root / "driver").mkdir()
        for name in ("libhetcomm_stand_in_cuda.so", "libhetcomm_simulator.so"):
            shutil.copy(BUILD / "lib" / name, self.root / "driver")
        (self.root / "driver/libcuda.so.1").symlink_to("libhetcomm_stand_in_cuda.so")
        return f"LD_LIBRARY_PATH=/driver:/{next(copy.rglob('libhetcomm.so')).parent.relative_to(self.root)}"

    @unittest.skipUnless((BUILD / "stand-in/libhetcomm-cuda.so").exists(), "the CUDA module was not built")
    def test_the_checks_of_a_gpu_need_only_a_shell(self):
        shell = ("/bin/env", "PATH=/bin")
        driver = self.add_a_shell_and_a_gpu()
        run = self.in_root(*shell, driver, "/gpu/share/hetcomm/test-gpu", "--out", "/tmp/a b", "--only", "R4.",
                           "--size", "1MiB", "--time", "1s")
        out = self.root / "tmp/a b"
        verdicts = dict(re.findall(r"^cuda +(\w+) +\d+ s  (passed|FAILED|not run)", (out / "summary.txt").read_text(), re.MULTILINE))
        self.assertEqual(run.returncode, int("FAILED" in verdicts.values()), run.stdout + run.stderr)
        self.assertIn(verdicts.pop("speed"), ("passed", "FAILED"))  # The stand-in's speed means nothing.
        self.assertEqual(verdicts, dict.fromkeys(("order", "shm", "tcp", "thread", "ends"), "passed") | {"sanitizer": "not run"},
                         run.stdout)
        cases = [case for file in out.glob("speed*.json") for case in json.loads(file.read_text())["cases"]
                 if case["via"] == "hetcomm/shm"]
        self.assertEqual([case["status"] == "ok" and "floor/shm" in case["ratios"] for case in cases], [True] * 8)
        self.assertNotIn("managed", (out / "log.txt").read_text())

        # The real runtime, from the archive, where there is no driver.
        shutil.copy(ARCHIVE, self.root / "tmp")
        run = self.in_root(*shell, "/gpu/share/hetcomm/test-gpu", "--bundle", f"/tmp/{ARCHIVE.name}", "--out", "/tmp/none",
                           "--only", "R3.", "shm")
        self.assertEqual(run.returncode, 1, run.stdout + run.stderr)
        self.assertIn("cuda memory is not available", run.stdout)
        self.assertEqual(self.in_root(*shell, "/gpu/share/hetcomm/test-gpu", "sped").returncode, 2)

    def test_it_is_under_60_mib_unpacked(self):
        self.assertLess(sum(file.lstat().st_size for file in self.root.glob("any place/**/*")), 60 << 20)

    def test_probe_says_what_is_missing(self):
        self.assertRegex(self.hetbench("probe"), "mpi/shm .*install")

    @unittest.skipUnless((BUILD / "bin/hetbench-worker-ucx").exists(), "no UCX here")
    def test_ucx_keeps_its_single_copy_transport(self):
        results = self.hetbench("run", "--suite", "throughput", "--size", "1MiB", "--memory", "heap", "--via", "ucx/shm",
                                "--time", "1s", "--out", "-")
        self.assertIn("cma", json.loads(results)["cases"][0]["transport"])

    def test_validate_passes(self):
        checks = json.loads(self.hetbench("validate", "--only", "R3.", "--out", "-"))["validation"]
        self.assertLessEqual({"hetcomm/shm", "hetcomm/tcp"}, {check["via"] for check in checks if check["verdict"] == "pass"})

    def test_run_has_every_contender_that_was_built_but_mpi_and_iceoryx(self):
        results = self.hetbench("run", "--suite", "latency", "--size", "8", "--time", "1s", "--wait", "adaptive", "--out", "-")
        measured = {case["via"] for case in json.loads(results)["cases"] if case["status"] == "ok"}
        expected = {"hetcomm/shm", "hetcomm/tcp", "sockets/tcp"}
        for stack, vias in (("ucx", {"ucx/shm", "ucx/tcp"}), ("libfabric", {"libfabric/tcp", "hetcomm/ofi"}),
                            ("zeromq", {"zeromq/tcp", "zeromq/ipc"})):
            expected |= vias if (BUILD / "bin" / f"hetbench-worker-{stack}").exists() else set()
        self.assertLessEqual(expected, measured)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[1:])

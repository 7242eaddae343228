"""What hetbench does to files that are already there. Usage: files_test.py HETBENCH [TEST...]"""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
from from_outside import HETBENCH, ROOT, HetbenchTest, first_progress

SMALL = ["--suite", "latency", "--size", "8", "--wait", "adaptive"]
RUN = ["run", *SMALL, "--via", "sockets/unix"]
BRIEF = [*RUN, "--time", "1ms"]
STORED = ROOT / "ci/tests/compatibility/1.0/runs/one-cpu.json"
GATE = ["gate", STORED, STORED, "--threshold", "1000%"]
VALIDATE = ["validate", "--via", "hetcomm/thread", "--memory", "host", "--only", "R3."]
IMPORT = ["import", ROOT / "harness/tests/import/samples/perftest_lat.txt"]


class Base(HetbenchTest):
    def setUp(self):
        super().setUp()
        self.beside = self.folder / "out.partial.json"

    def store_baseline(self):
        self.hetbench(*BRIEF, "--out", self.out)
        return self.out.read_text()

    def start(self, *words, launcher=(), stderr=subprocess.PIPE):
        run = self.enterContext(subprocess.Popen([*launcher, HETBENCH, *words, "--out", self.out], text=True,
                                                 stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=stderr))
        self.addCleanup(run.kill)
        return run

    def start_measuring(self, *words, **options):
        run = self.start(*RUN, *words, **options)
        first_progress(run)
        return run

    def await_file(self, file):
        deadline = time.monotonic() + 60
        while not file.exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)


class Replacing(Base):
    def test_results_under_the_name_of_a_page_or_a_table_come_with_advice(self):
        for name, advice in [("run.html", "hetbench report"), ("run.csv", "hetbench export --format csv")]:
            self.assertIn(f"will hold JSON; {advice}", self.hetbench(*IMPORT, "--out", self.folder / name).stderr)
        self.assertNotIn("will hold JSON", self.hetbench(*IMPORT, "--out", self.out).stderr)

    def test_a_page_among_the_inputs_of_a_report_is_taken_for_a_forgotten_option(self):
        page = self.folder / "page.html"
        self.assertIn(f"give --out {page}", self.hetbench("report", STORED, page, "--out", self.out, code=2).stderr)

    def test_a_file_is_replaced_by_its_own_kind_and_by_no_other(self):
        writers = {
            "run": [*BRIEF, "--out"],
            "validation": [*VALIDATE, "--out"],
            "validation junit": [*VALIDATE, "--junit"],
            "import": [*IMPORT, "--out"],
            "markdown": [*GATE, "--markdown"],
            "gate junit": [*GATE, "--junit"],
            "report": ["report", STORED, "--out"],
            **{name: ["export", STORED, "--format", name, "--out"] for name in ("prometheus", "csv", "gbench")},
        }
        for name, words in writers.items():
            file = self.folder / name
            file.touch(0o600)
            for _ in range(2):
                before = file.stat().st_ino
                done = subprocess.run([HETBENCH, *words, file], capture_output=True, text=True, check=False)
                self.assertNotEqual(file.stat().st_ino, before, done.stderr)
            self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        (self.folder / "notes").write_text("A week of notes\n")
        (self.folder / "binary").write_bytes(b"\x7fELF\0\0")
        (self.folder / "cut").write_text(STORED.read_text()[:500])
        (self.folder / "page").write_text("<!DOCTYPE html>\n<title>hetbench results, my notes</title>\n")
        for name in writers:
            (self.folder / f"quotes {name}").write_text("# Release notes\n#" + (self.folder / name).read_text())
        (self.folder / "annotated").write_text((self.folder / "markdown").read_text() + "Approved.\n")
        files = {file: file.read_bytes() for file in self.folder.iterdir()}
        for name, words in (writers | {"profile": ["probe", "--write-profile"]}).items():
            for file in files.keys() - {self.folder / name}:
                self.assertIn("would overwrite a file that is not", self.hetbench(*words, file, code=2).stderr)
        self.assertEqual({file: file.read_bytes() for file in self.folder.iterdir()}, files)

    def test_an_input_is_kept_by_any_name(self):
        profile, link = self.folder / "p.toml", self.folder / "link"
        profile.write_text("sizes = 8\n")
        link.symlink_to(profile)
        for command in ("run", "validate"):
            for name in (profile, link):
                self.assertIn("being read", self.hetbench(command, "--profile", profile, "--out", name, code=2).stderr)
        self.assertEqual(profile.read_text(), "sizes = 8\n")

    def test_two_outputs_cannot_share_a_file(self):
        for words in (GATE, VALIDATE):
            done = self.hetbench(*words, "--junit", self.out, "--out", f"{self.folder}/./out.json", code=2)
            self.assertIn("another output", done.stderr)

    def test_a_draft_is_replaced_until_it_is_edited(self):
        profile = self.folder / "p.toml"
        for _ in range(2):
            self.hetbench("probe", "--write-profile", profile)
        draft = profile.read_text()
        for edited in (draft.replace("# sizes", "sizes"), draft + "# Rack 4\n"):
            profile.write_text(edited)
            self.assertIn("edited", self.hetbench("probe", "--write-profile", profile, code=2).stderr)
            self.assertEqual(profile.read_text(), edited)

    def test_a_run_that_measured_nothing_goes_beside_the_baseline(self):
        baseline = self.store_baseline()
        for name in ("out.partial.json", "out.partial-2.json"):
            done = self.hetbench("run", *SMALL, "--via", "libfabric/absent", "--time", "1ms", "--out", self.out, code=1)
            self.assertIn(str(self.folder / name), done.stderr)
            self.assertIn("libfabric/absent", (self.folder / name).read_text())
        self.assertEqual(self.out.read_text(), baseline)

    def test_a_failed_case_does_not_replace_its_figure(self):
        baseline = self.store_baseline().replace("sockets/unix", "libfabric/absent")
        self.out.write_text(baseline)
        self.assertIn(str(self.beside), self.hetbench(*BRIEF, "--via", "libfabric/absent", "--out", self.out, code=1).stderr)
        self.assertEqual(self.out.read_text(), baseline)

    def test_an_import_that_goes_beside_its_file_fails(self):
        source = self.folder / "bench.json"

        def run_import(code, **entry):
            benchmarks = [{"name": name, "run_type": "iteration", "iterations": 1, "real_time": 1, "cpu_time": 1,
                           "time_unit": "ns", **more} for name, more in [("a", {}), ("b", entry)]]
            source.write_text(json.dumps({"context": {"num_cpus": 1}, "benchmarks": benchmarks}))
            return self.hetbench("import", source, "--out", self.out, code=code)

        run_import(0)
        baseline = self.out.read_text()
        self.assertIn(str(self.beside), run_import(1, error_occurred=True, error_message="wrong").stderr)
        self.assertEqual(self.out.read_text(), baseline)
        self.out.unlink()
        run_import(0, error_occurred=True, error_message="wrong")

    def test_a_run_whose_file_has_become_another_kind_fails(self):
        run = self.start_measuring("--time", "3s")
        self.out.write_text("A week of notes\n")
        self.assertIn(str(self.beside), run.stderr.read())
        self.assertEqual((run.wait(60), self.out.read_text()), (1, "A week of notes\n"))

    def test_a_verdict_without_figures_takes_the_place_of_the_last_and_keeps_its_results(self):
        self.hetbench(*GATE, "--out", self.out)
        measured, previous = self.out.read_text(), self.folder / "out.previous.json"
        cut = self.folder / "cut.json"
        cut.write_text(json.dumps(json.loads(STORED.read_text()) | {"incomplete": True, "cases": []}))
        live = ["--baseline", HETBENCH, *SMALL, "--via", "libfabric/absent", "--time", "1ms"]
        for words, code, verdict in [([STORED, cut], 3, "inconclusive"), (live, 1, "failed")]:
            self.out.write_text(measured)
            self.assertIn(str(previous), self.hetbench("gate", *words, "--out", self.out, code=code).stderr)
            self.assertEqual((self.results()["gate"]["verdict"], previous.read_text()), (verdict, measured))
            previous.unlink()

    def test_a_gate_keeps_the_keys_that_were_added_to_its_candidate(self):
        mine = json.loads(STORED.read_text()) | {"ticket": {"id": 7}, "tags": ["a", "b"]}
        mine["context"]["rack"], mine["cases"][1]["remark"] = 4, "new cable"
        self.out.write_text(json.dumps(mine))
        self.hetbench("gate", STORED, self.out, "--out", self.out)
        saved = json.loads(self.out.read_text())
        self.assertEqual(saved.pop("gate")["verdict"], "pass")
        del saved["context"]["gate_time"]
        self.assertEqual(saved, mine)

    def test_an_interrupted_run_goes_beside_the_baseline(self):
        baseline = self.store_baseline()
        run = self.start_measuring("--time", "60s")
        run.send_signal(signal.SIGINT)
        self.assertIn(str(self.beside), run.communicate(timeout=60)[1])
        self.assertEqual(self.out.read_text(), baseline)
        self.assertTrue(json.loads(self.beside.read_text())["incomplete"])


class Saving(Base):
    def test_a_lost_terminal_saves_what_was_measured(self):
        reader, terminal = pty.openpty()
        run = self.start(*RUN, "--time", "60s", stderr=terminal)
        os.close(terminal)
        os.read(reader, 4096)
        os.close(reader)
        run.send_signal(signal.SIGHUP)
        self.assertEqual(run.wait(60), 129)
        self.assertEqual({case["status"] for case in self.results()["cases"]}, {"ok"})

    def test_an_interrupted_validation_keeps_the_cases_that_ended(self):
        # Slow cases start only after the quick ones have ended.
        suite, started, junit = self.folder / "suite", self.folder / "started", self.folder / "junit.xml"
        suite.write_text(f"""#!/bin/sh
case $* in
  --list) echo 'good R1 shm hetcomm/shm host quick'; echo 'long R1 shm hetcomm/shm host slow' ;;
  *--run=long*) touch '{started}'; exec sleep 600 ;;
  *) echo 'verdict: pass' ;;
esac
""")
        suite.chmod(0o755)
        run = self.start("validate", "--program", suite, "--slow", "--junit", junit)
        self.await_file(started)
        run.send_signal(signal.SIGHUP)
        self.assertEqual(run.wait(60), 129)
        results = self.results()
        self.assertEqual((results["incomplete"], [check["name"] for check in results["validation"]]), (True, ["good"]))
        self.assertIn('failures="1"', junit.read_text())

    def test_nohup_still_works(self):
        run = self.start_measuring("--time", "500ms", launcher=["nohup"])
        run.send_signal(signal.SIGHUP)
        self.assertEqual(run.wait(60), 0)

    def test_a_long_run_saves_as_it_goes(self):
        baseline = self.store_baseline()
        run = self.start_measuring("--time", "2min")
        self.await_file(self.beside)
        run.kill()
        self.assertEqual(self.out.read_text(), baseline)
        saved = json.loads(self.beside.read_text())
        self.assertEqual((saved["incomplete"], {case["status"] for case in saved["cases"]}), (True, {"ok"}))

    def test_a_run_that_ends_leaves_only_its_results(self):
        baseline = self.store_baseline()
        self.hetbench(*RUN, "--time", "6s", "--out", self.out)
        self.assertEqual(list(self.folder.iterdir()), [self.out])
        self.assertNotEqual(self.out.read_text(), baseline)
        self.assertFalse(self.results()["incomplete"])

    def test_a_full_disk_loses_nothing(self):
        done = subprocess.run([HETBENCH, *BRIEF, "--out", "/dev/full"], capture_output=True, text=True, check=False,
                              env=os.environ | {"TMPDIR": str(self.folder)})
        self.assertEqual(done.returncode, 1)
        self.assertIn("No space left", done.stderr)
        [rescued] = self.folder.iterdir()
        self.assertEqual(re.findall("saved in '(.*)'", done.stderr), [str(rescued)])
        self.assertEqual(json.loads(rescued.read_text())["cases"][0]["status"], "ok")


if __name__ == "__main__":
    unittest.main()

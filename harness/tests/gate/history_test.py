"""Labels, a history, and the user's own benchmarks, in every command. Usage: history_test.py HETBENCH [TEST...]"""

import csv
import html
import io
import json
import random
import re
import subprocess
import sys
import unittest
import urllib.request
import xml.etree.ElementTree as ElementTree
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("support", "report")]
import sample_results as samples
from browser import Browser
from from_outside import HETBENCH, ROOT, HetbenchTest

BRIEF = ["--suite", "latency", "--size", "8", "--via", "hetcomm/shm", "--time", "100ms", "--wait", "adaptive"]
# Besides markup, the names that mean something to hetbench itself.
NAMES = [samples.HOSTILE, "BM_Map<int, char>/8/threads:2", "latency", "floor/shm", "any", "__proto__"]
SHOWN = samples.HOSTILE.replace("\n", " ")


class Labels(HetbenchTest):
    def test_a_run_keeps_them_and_the_commit_of_its_build(self):
        own = re.search(r"\((.*)\)", self.hetbench("--version").stdout)[1]
        self.hetbench("run", *BRIEF, "--label", "flags=-O2,-g=1", "--label", " board = é\r", "--commit", "v2", "--out", self.out)
        context = self.results()["context"]
        self.assertEqual(context["labels"], {"flags": "-O2,-g=1", "board": "é"})
        self.assertEqual((context["commit"], context["hetbench_commit"]), ("v2", own))
        self.assertIn("v2, ", self.hetbench("compare", self.out).stdout)
        self.assertIn("board=é", self.hetbench("compare", self.out).stdout)

    def test_mistakes_are_refused_before_anything_is_measured(self):
        for words, message in [(["--label", "board"], "KEY=VALUE"), (["--label", "=1"], "KEY=VALUE"),
                               (["--label", "a=1", "--label", "a=2"], "two values"), (["--commit", " "], "is empty"),
                               (["--label", "a=" + "x" * 1001], "limit")]:
            self.assertIn(message, self.hetbench("run", *words, code=2).stderr)

    def test_a_gate_adds_them_to_a_file_that_has_none_and_loses_nothing(self):
        old = ROOT / "ci/tests/compatibility/1.0/runs/generic.json"
        before = json.loads(old.read_text())
        subprocess.run([HETBENCH, "gate", "--label", "a=b", old, old, "--commit", "v2", "--out", self.out], capture_output=True)
        context = self.results()["context"]
        del context["gate_time"]
        added = {"commit": "v2", "hetbench_commit": before["context"]["commit"], "labels": {"a": "b"}}
        self.assertEqual(context, before["context"] | added)


class History(HetbenchTest):
    def setUp(self):
        super().setUp()
        self.history = self.folder / "history"
        self.history.mkdir()

    def night(self, day, slowed=1):
        results = samples.run(day, sizes=(8,), slowed=slowed, buckets=2)
        results["context"] |= {"commit": f"c{day}", "labels": {"note": samples.HOSTILE}}
        return samples.save(self.history, f"night-{day:02}", results)

    def gate(self, new, *words, code=0):
        self.last = self.hetbench("gate", new, "--history", self.history, "--via", "hetcomm/shm", "--out", self.out, *words, code=code)
        return self.results()["gate"]

    def test_every_output_names_the_first_bad_run(self):
        *_, new = [self.night(day, 1.1 if day >= 10 else 1) for day in range(13)]
        markdown, junit = self.folder / "gate.md", self.folder / "gate.xml"
        worst = self.gate(new, "--markdown", markdown, "--junit", junit, code=1)["cases"][0]
        self.assertEqual(worst["first_bad"], {"file": str(self.history / "night-10.json"), "commit": "c10",
                                              "time": "2025-01-11T00:00:00Z", "labels": {"note": samples.HOSTILE}})
        self.assertEqual((worst["last_good"]["commit"], worst["bad_runs"], worst["baseline"]), ("c9", 3, "ucx/shm"))
        self.assertAlmostEqual(worst["own_slowdown"]["value"], 1.1, delta=0.02)
        self.assertAlmostEqual(worst["relative_slowdown"]["value"], 1.1, delta=0.02)
        named = f"night-10.json (commit c10, 2025-01-11T00:00:00Z, note={SHOWN})"
        self.assertIn(named, self.last.stdout)
        self.assertIn(named, html.unescape(markdown.read_text()))
        self.assertNotIn("<script", markdown.read_text())
        self.assertIn(named, ElementTree.parse(junit).find(".//failure").text)
        self.assertIn("night-10.json (commit c10", self.hetbench("report", self.out, "--out", "-").stdout)
        self.gate(new, "--since", "c10")
        self.assertIn("--since starts the history at this run", self.gate(new, "--since", "c12", code=3)["cases"][0]["reason"])
        self.gate(new, "--threshold", "20%")

    def test_a_folder_may_hold_anything(self):
        new = self.night(9)
        self.assertIn("no earlier run", self.gate(new, code=3)["cases"][0]["reason"])
        files = [self.night(day) for day in range(6)]
        (self.history / "cut.json").write_text(files[0].read_text()[:999])
        (self.history / "empty.json").touch()
        (self.history / "package.json").write_text("{}")
        (self.history / "notes.txt").write_text("hello")
        samples.save(self.history, "validation", samples.verdicts())
        self.hetbench("gate", files[0], files[1], "--via", "hetcomm/shm", "--out", self.history / "copy.json")
        gate = self.gate(new)
        self.assertEqual({one["runs"] for one in gate["cases"]}, {6})
        self.assertEqual(sum("left out" in note for note in gate["notes"]), 3)

    def test_a_verdict_may_go_into_the_history_but_not_over_another_run(self):
        *_, old, new = [self.night(day) for day in range(7)]
        for _ in range(2):
            self.hetbench("gate", new, "--history", self.history, "--via", "hetcomm/shm", "--out", self.history / "verdict.json")
        content = old.read_text()
        self.assertIn("would overwrite", self.hetbench("gate", new, "--history", self.history, "--out", old, code=2).stderr)
        self.assertEqual(old.read_text(), content)

    def twin(self, name, **context):
        """A run with the time and the figures of every other twin."""
        results = samples.run(0, sizes=(8,), buckets=2)
        results["context"] |= {"commit": "c", "hetbench_commit": "own", "labels": {}} | context
        return samples.save(self.history, name, results)

    def earlier(self, new, *words):
        """How many runs count as earlier."""
        done = subprocess.run([HETBENCH, "gate", new, "--history", self.history, *words], capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 2, done.stderr)
        found = re.search(r"the history has (\d+) earlier", done.stdout)
        return int(found[1]) if found else 0

    def test_a_copy_agrees_in_commit_and_labels(self):
        files = [self.twin("1"), self.twin("2"), self.twin("3", commit="d"), self.twin("4", labels={"a": "b"})]
        self.assertEqual(self.earlier(self.night(1)), 3)
        self.earlier(files[2], "--out", files[2])
        self.assertEqual(self.earlier(self.night(1)), 3)

    def test_what_a_gate_adds_to_a_run_does_not_make_it_another(self):
        new = self.folder / "new.json"
        new.write_text(self.twin("copy").read_text())
        self.assertEqual(self.earlier(new, "--commit", "d"), 0)
        for _ in range(2):
            self.assertEqual(self.earlier(new, "--label", "a=b", "--out", self.history / "verdict.json"), 0)
        self.assertEqual(self.earlier(new), 0)
        self.assertEqual(self.earlier(self.night(1)), 1)

    def test_runs_of_one_second_are_in_the_order_of_their_names(self):
        files = [self.twin(name, commit=name) for name in ("8", "9", "10")]
        self.assertEqual([self.earlier(file) for file in files], [0, 1, 2])
        self.assertEqual(self.earlier(self.history / "../history/9.json"), 1)
        self.assertEqual(self.earlier(files[0].rename(self.folder / "0.json")), 2)

    def test_same_label_takes_the_key_that_a_note_names(self):
        for name in "12":
            self.twin(name, commit=name, executable="./old", labels={"board": "rev1"})
        new = self.twin("3", executable="./new", labels={"board": "rev2"})
        notes = subprocess.run([HETBENCH, "gate", new, "--history", self.history], capture_output=True, text=True).stdout
        self.assertEqual(self.earlier(new), 2)
        for key in ("executable", "board"):
            self.assertIn(f"--same-label {key} keeps", notes)
            self.assertEqual(self.earlier(new, "--same-label", key), 0)
        for key, message in [("board=rev2", "only the key, as in --same-label board."), ("colour", "no such label")]:
            self.assertIn(message, self.hetbench("gate", new, "--history", self.history, "--same-label", key, code=2).stderr)

    def test_mistakes_are_refused(self):
        new = self.night(0)
        for words, message in [([new, "--history", self.folder / "absent"], "not a folder"),
                               ([new, "--history", ""], "is empty"),
                               ([new, new, "--history", self.history], "forms"), (["--history", self.history], "forms"),
                               ([new, new, "--since", "c0"], "--history"),
                               ([new, "--history", self.history, "--since", "nothing"], "neither the commit nor")]:
            self.assertIn(message, self.hetbench("gate", *words, code=2).stderr)


class Benchmarks(HetbenchTest):
    """Seven nights of a Google Benchmark program, in the last of which the first benchmark is slower."""

    def setUp(self):
        super().setUp()
        self.history = self.folder / "history"
        self.history.mkdir()
        self.files = [self.night(day) for day in range(1, 8)]

    def night(self, day):
        noise = random.Random(day)
        entries = [{"name": name, "family_index": index, "time_unit": "us", "cpu_time": 0.5, "iterations": 10, "=n": -1,
                    "real_time": (index + 1) * noise.gauss(1.2 if (day, index) == (7, 0) else 1, 0.003)}
                   for index, name in enumerate(NAMES) for _ in range(6)]
        raw = samples.save(self.folder, "raw", {"context": {"date": f"2025-01-0{day}T00:00:00+00:00", "host_name": "ci"},
                                                "benchmarks": entries})
        self.hetbench("import", raw, "--commit", f"2025010{day}", "--label", f"note={samples.HOSTILE}", "--out", self.out)
        self.results()
        return self.out.rename(self.history / f"{day}.json")

    def test_both_stored_gates_judge_each_by_its_name(self):
        for words in ([self.files[-1], "--history", self.history], self.files[-2:]):
            done = self.hetbench("gate", *words, "--suite", "gbench", "--out", self.out, code=1)
            verdicts = {one["name"]: one["verdict"] for one in self.results()["gate"]["cases"]}
            self.assertEqual(verdicts, dict.fromkeys(NAMES, "pass") | {NAMES[0]: "regression"})
            self.assertRegex(done.stdout, rf"REGRESSION +{re.escape(SHOWN)} +time ")

    def test_no_output_replaces_an_imported_run_of_the_history(self):
        content = self.files[2].read_text()
        for option in ("--out", "--markdown", "--junit"):
            done = self.hetbench("gate", self.files[-1], "--history", self.history, option, self.files[2], code=2)
            self.assertIn("a run that the gate reads", done.stderr)
            self.assertNotIn("remove", done.stderr)
        self.assertEqual(self.files[2].read_text(), content)

    def test_files_in_the_wrong_order_get_a_note(self):
        self.assertIn("measured after the candidate", self.hetbench("gate", self.files[-1], self.files[0]).stdout)

    def test_a_filter_chooses_among_them(self):
        words = ["gate", self.files[-1], "--history", self.history, "--out", self.out]
        for pattern, names in [("^(BM_Map<|latency$)", NAMES[1:3]), ("-script", NAMES[1:])]:
            self.hetbench(*words, f"--filter={pattern}")
            self.assertCountEqual([one["name"] for one in self.results()["gate"]["cases"]], names)
        self.hetbench(*words, "--filter", "nothing", code=3)
        self.assertIn("bad --filter", self.hetbench(*words, "--filter", "(", code=2).stderr)

    def test_compare_sets_each_only_against_itself(self):
        tables = self.hetbench("compare", *self.files[-2:]).stdout.split("\n\n")[1:-1]
        ratios = {table.splitlines()[0]: re.findall(r"(\d\.\d)\dx", table) for table in tables}
        self.assertEqual(set(ratios), {SHOWN, *NAMES[1:]})
        self.assertIn(ratios.pop(SHOWN), (["1.1"], ["1.2"]))
        self.assertEqual({len(found) for found in ratios.values()}, {1})

    def test_exports_keep_names_labels_and_counters(self):
        self.hetbench("export", self.files[0], "--out", self.folder / "table.CSV")
        rows = list(csv.DictReader(io.StringIO((self.folder / "table.CSV").read_text())))
        self.assertEqual([row["name"] for row in rows], ["'" + NAMES[0], *NAMES[1:]])
        self.assertEqual({(row["commit"], row["label:note"], row["counter:=n"], row["rank"]) for row in rows},
                         {("20250101", "'" + samples.HOSTILE, "-1", "")})
        exported = self.folder / "exported.json"
        self.hetbench("export", self.files[0], "--out", exported)
        self.assertGreater(len({one["cpu_time"] for one in json.loads(exported.read_text())["benchmarks"]}), len(NAMES))
        self.hetbench("import", exported, "--out", self.out)
        for again, one in zip(self.results()["cases"], json.loads(self.files[0].read_text())["cases"], strict=True):
            self.assertAlmostEqual(again["metrics"].pop("cpu_ns"), one["metrics"].pop("cpu_ns"))
            self.assertEqual(again, one)
        self.assertEqual(self.results()["context"]["labels"]["note"], samples.HOSTILE)

    @unittest.skipUnless(HETBENCH.with_name("hetbench-metrics").exists(), "this build has no metrics")
    def test_serve_has_a_series_for_each(self):
        with subprocess.Popen([HETBENCH, "serve", self.history, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True) as server:
            try:
                address = re.search(r"http://\S+", server.stdout.readline())[0]
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as reply:
                    text = reply.read().decode()
            finally:
                server.terminate()
        series = re.findall(r'^hetbench_benchmark_seconds\{.*name=("(?:\\.|[^"\\])*"),.*statistic="time".* (\S+)$', text, re.M)
        times = {json.loads(name): round(float(time) * 1e6, 1) for name, time in series}
        self.assertEqual(times, {name: index + 1 if index else 1.2 for index, name in enumerate(NAMES)})
        self.assertIn('key="note",value=' + json.dumps(samples.HOSTILE, ensure_ascii=False), text)
        self.assertRegex(text, r'hetbench_run_info\{commit="20250107"')
        self.assertNotIn("hetbench_latency_seconds", text)

    def test_the_report_lists_them_with_their_trends_and_ranks_none(self):
        page = self.folder / "report.html"
        self.hetbench("gate", self.files[-1], "--history", self.history, "--out", self.files[-1], code=1)
        self.hetbench("report", self.history, "--out", page)
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(page)
        texts = lambda selector: browser.evaluate(f"[...document.querySelectorAll('{selector}')].map((one) => one.textContent)")
        self.assertEqual(texts("#benchmarks .sheet td:first-child"), NAMES)
        self.assertEqual(texts("#answer *, #latency *, #suites *"), [])
        self.assertEqual(texts("#trends select[name=Case] option"), NAMES)
        self.assertEqual(len(texts("#trends .sheet tbody tr")), 1)
        self.assertIn("20250107", texts("#trends .sheet td")[-3])
        self.assertIn(f"note={samples.HOSTILE}", texts("#heading p")[0])
        self.assertIn("7.json (commit 20250107", texts("#gate .notice")[0])
        self.assertEqual((browser.problems, browser.evaluate("window.injected")), ([], None))


if __name__ == "__main__":
    unittest.main()

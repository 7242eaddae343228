"""Today's hetbench on what releases 1.0 and 1.1 left behind. Usage: compatibility_test.py HETBENCH [TEST...]"""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import unittest
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "harness/tests/support"))
import jsonschema
from from_outside import HETBENCH, SCHEMA, HetbenchTest

RELEASES = FROZEN, FROZEN_1_1 = [Path(__file__).resolve().with_name(name) for name in ("1.0", "1.1")]
RESULTS, PROFILE, CONVERSATION = (FROZEN / name for name in ("results.json", "profile.toml", "worker.txt"))
DOCUMENT = json.loads(RESULTS.read_text())
MEASURED = [case for case in DOCUMENT["cases"] if case["status"] == "ok"]
AXES = ("blocks", "targets", "senders", "pairs")
os.environ["no_proxy"] = "127.0.0.1"

# Answers each kind of message as the worker of the conversation did.
OLD_WORKER = f"""#!{sys.executable}
import json, sys
def kind(line): return next(iter(json.loads(line.partition("@hetbench ")[2])))
lines = open({str(CONVERSATION)!r}).read().splitlines()
answers = {{kind(order): answer[2:] for order, answer in zip(lines[2::2], lines[3::2])}}
if sys.argv[1] == "worker":
    print(lines[1][2:], flush=True)
    for order in sys.stdin:
        print(answers[kind(order)], flush=True)
"""


def lines_of(name, release=FROZEN):
    return (release / name).read_text().splitlines()


def report_data(page):
    return json.loads(re.search(r'<script id="report"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def message_in(line):
    return json.loads(line.partition("@hetbench ")[2])


def variant_of(case):
    return "".join(f"{axis}: {case[axis]}" for axis in AXES if axis in case)


def series_in(text):
    """The name, labels and value of each."""
    found = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.MULTILINE)
    return [(name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value)) for name, labels, value in found]


class Base(HetbenchTest):
    def assert_holds(self, whole, part, place=""):
        """`whole` may have more keys than `part`, at any depth."""
        if isinstance(part, dict):
            for key, value in part.items():
                self.assertIn(key, whole, place)
                self.assert_holds(whole[key], value, f"{place}.{key}")
        elif isinstance(part, list):
            self.assertEqual(len(whole), len(part), place)
            for index, (ours, theirs) in enumerate(zip(whole, part)):
                self.assert_holds(ours, theirs, f"{place}[{index}]")
        else:
            self.assertEqual(whole, part, place)

    def script(self, text):
        (path := self.folder / "script").write_text(text)
        path.chmod(0o755)
        return path


class Results(Base):
    def test_the_schema_takes_them(self):
        jsonschema.validate(DOCUMENT, SCHEMA)

    def test_a_gate_saves_again_all_that_it_does_not_replace(self):
        self.hetbench("gate", RESULTS, RESULTS, "--out", self.out, code=1)
        kept = json.loads(RESULTS.read_text())
        del kept["gate"], kept["context"]["gate_time"]
        self.assert_holds(self.results(), kept)

    def test_compare_shows_figures_ratios_and_failures(self):
        table = self.hetbench("compare", RESULTS, "--against", "sockets/tcp").stdout
        [ratio] = [case["ratios"]["sockets/tcp"]["value"] for case in MEASURED if "sockets/tcp" in case.get("ratios", {})]
        self.assertRegex(table, rf"hetcomm/tcp .* 18\.0 us .* {ratio:.2f}x")
        self.assertRegex(table, "perftest/rc .* 3.93 ms")
        self.assertRegex(table, "hetcomm/verbs .* no RDMA device")
        self.assertIn("node2 to node3", table)

    def test_the_report_has_figures_links_and_verdicts(self):
        data = report_data(self.hetbench("report", RESULTS, "--out", "-").stdout)
        drawn = [case for setup in data["setups"] for case in setup["cases"]]
        for case in MEASURED:
            if "source" not in case:
                self.assertIn((case["via"], case["metrics"]), [(one["via"], one["metrics"]) for one in drawn])
        self.assertEqual([len(links["links"]) for setup in data["setups"] for links in setup["maps"]], [3])
        self.assert_holds(data["runs"][0]["outliers"], DOCUMENT["outliers"])
        gate = DOCUMENT["gate"]
        shown = ("via", "size", "metric", "verdict", "reason", "reference", "value")
        self.assert_holds(data["gates"], [gate | {"cases": [{key: one[key] for key in shown} for one in gate["cases"]]}])
        self.assertEqual([check["verdict"] for check in data["validations"][0]["checks"]],
                         [check["verdict"] for check in DOCUMENT["validation"]])

    def test_csv_keeps_its_columns_and_every_figure(self):
        table = csv.DictReader(io.StringIO(self.hetbench("export", RESULTS, "--format", "csv").stdout))
        self.assertEqual(set(lines_of("columns.txt")) - set(table.fieldnames), set())
        for row, case in zip(table, DOCUMENT["cases"], strict=True):
            self.assertEqual((row["via"], row["status"], row["variant"]), (case["via"], case["status"], variant_of(case)))
            self.assertEqual({name: float(row[name]) for name in case.get("metrics", {})}, case.get("metrics", {}))

    def test_gbench_keeps_its_names(self):
        entries = json.loads(self.hetbench("export", RESULTS, "--format", "gbench").stdout)["benchmarks"]
        name = "latency/hetcomm/shm/8/memory:host/wait:adaptive/touch:1/p50_ns"
        self.assertEqual([one["real_time"] for one in entries if one["name"] == name], MEASURED[0]["rounds"])

    def test_metrics_keep_their_names_labels_and_units(self):
        (self.folder / "results.json").write_text(RESULTS.read_text())
        server = self.enterContext(subprocess.Popen([HETBENCH, "serve", self.folder, "--listen", "127.0.0.1:0"],
                                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        self.addCleanup(server.terminate)
        with urllib.request.urlopen(re.search(r"http://\S+", server.stdout.readline())[0], timeout=60) as reply:
            series = series_in(reply.read().decode())
        for name, *labels in map(str.split, lines_of("metrics.txt")):
            present = {label for other, own, _ in series if other == name for label in own}
            self.assertEqual(set(labels) - present, set(), name)

        exported = series_in(self.hetbench("export", RESULTS, "--format", "prometheus").stdout)
        for case in MEASURED:
            name, more, scale = {
                "bytes_per_second": ("hetbench_throughput_bytes_per_second", {}, 1),
                "overlap_share": ("hetbench_share_ratio", {"figure": "overlap"}, 1),
            }.get(case["metric"], ("hetbench_latency_seconds", {"statistic": case["metric"].removesuffix("_ns")}, 1e9))
            wanted = {key: str(case.get(key, "")) for key in ("suite", "via", "size", "source", "target")}
            wanted |= {"variant": variant_of(case), **more}
            [value] = [value for other, labels, value in exported
                       if other == name and all(labels.get(key, "") == text for key, text in wanted.items())]
            self.assertAlmostEqual(value * scale / case["value"], 1)


class Profile(Base):
    def test_its_budgets_are_judged(self):
        done = self.hetbench("gate", RESULTS, "--profile", PROFILE, "--out", self.out, code=1)
        judged = {(one["suite"], one["via"], one["metric"]): (one["verdict"], round(one["reference"], 3))
                  for one in self.results()["gate"]["cases"] if "metric" in one}
        self.assertEqual(judged, {("latency", "hetcomm/shm", "p50_ns"): ("pass", 5e6),
                                  ("latency", "hetcomm/tcp", "p50_ns"): ("pass", 6826669),
                                  ("throughput", "hetcomm/udp", "bytes_per_second"): ("over_budget", 1e11),
                                  ("jitter", "hetcomm/shm", "late"): ("pass", 1e6),
                                  ("overlap", "hetcomm/shm", "overlap_share"): ("pass", 0.01)})
        self.assertIn("frozen is a template", done.stdout)

    def test_its_thresholds_apply(self):
        def steady(name, median, tail):
            figures = {"value": median, "interval": [median] * 2, "rounds": [median] * 30, "cpu": [],
                       "metrics": {"p50_ns": median, "p99_ns": tail}, "round_metrics": {"p99_ns": [tail] * 30}}
            cases = [case | figures for case in MEASURED if case["size"] == 8 and case["via"].endswith("/tcp")]
            (self.folder / name).write_text(json.dumps(DOCUMENT | {"cases": cases, "incomplete": False}))
            return self.folder / name

        old = steady("old", 100, 200)
        gate = ["--profile", PROFILE, "--suite", "latency", "--via", "hetcomm/tcp", "--out", self.out]
        self.hetbench("gate", old, steady("within", 101, 240), *gate)
        self.assertEqual(self.results()["gate"]["threshold"], 0.08)
        self.hetbench("gate", old, steady("past", 101, 300), *gate, code=1)

    def test_it_sets_up_a_run(self):
        cpus = [1, 0] if {0, 1} <= os.sched_getaffinity(0) else [min(os.sched_getaffinity(0))] * 2
        elsewhere = [] if cpus == [1, 0] else ["--cpus", f"{cpus[0]},{cpus[1]}"]
        tap = self.script(f'#!/bin/sh\n[ "$1" = worker ] || exec "{HETBENCH}" "$@"\n'
                          f'tee -a "{self.folder}/heard-on-$PLACE" | "{HETBENCH}" "$@"\n')
        self.hetbench("run", "--profile", PROFILE, "--remote-path", tap, "--pairs", "1", "--out", self.out, *elsewhere)
        results = self.results()
        self.assertEqual((results["context"]["profile"], list(results["hosts"])), ("frozen", ["node1", "node2", "node3"]))
        settings = {"size": 8, "memory": "heap", "wait": "adaptive", "touch": True, "status": "ok"}
        paced = {"metrics": {"offered_per_second": 50_000, "deadline_ns": 250_000}}
        self.assert_holds(results["cases"], [settings | {"suite": suite, "via": via} | more
                                             for suite, more in (("latency", {}), ("jitter", paced))
                                             for via in ("hetcomm/tcp", "sockets/tcp")])
        heard = (self.folder / f"heard-on-{results['cases'][0]['source']}").read_text().splitlines()
        self.assert_holds(message_in(heard[0]), {"start": {"cpus": cpus, "devices": ["mlx5_7:1:3"] * 2}})
        # Without a time, a run of these would have slices of 5 ms.
        durations = [order["slice"]["duration"] for order in map(message_in, heard) if "slice" in order]
        self.assertEqual(min(durations), 2_000_000)


class Interfaces(Base):
    def test_no_command_or_option_is_lost(self):
        for release in RELEASES:
            frozen = {command: {option.removesuffix("="): option.endswith("=") for option in options}
                      for command, *options in map(str.split, lines_of("commands.txt", release))}
            self.assert_holds(self.command_line(), frozen)

    def test_no_name_is_lost(self):
        listed = re.findall(r"^  (\S+)", self.hetbench("list").stdout, re.MULTILINE)
        for release in RELEASES:
            self.assertEqual(set(lines_of("names.txt", release)) - set(listed), set())

    def test_a_worker_obeys_the_old_controller(self):
        command, *lines = lines_of("worker.txt")
        cpu = min(os.sched_getaffinity(0))
        orders = "".join(line[2:].replace("[0,1]", f"[{cpu},{cpu}]") + "\n" for line in lines if line.startswith(">"))
        worker = self.enterContext(subprocess.Popen([HETBENCH, *command.split()[2:]], stdin=subprocess.PIPE,
                                                    stdout=subprocess.PIPE, text=True))
        self.addCleanup(worker.kill)
        worker.stdin.write(orders)
        worker.stdin.flush()
        old = [message_in(line) for line in lines if line.startswith("<")]
        hello, ready, done, stop = (message_in(worker.stdout.readline()) for _ in old)
        self.assert_holds([hello, stop], [{"hello": {"version": 1}}, old[3]])
        self.assertIn("hetcomm", ready["ready"]["library"])
        for outcome, then in zip(done["done"]["outcomes"], old[2]["done"]["outcomes"], strict=True):
            self.assertLessEqual({*then, *then["samples"], *then["totals"]}, {*outcome, *outcome["samples"], *outcome["totals"]})
        self.assertTrue(done["done"]["outcomes"][0]["samples"]["buckets"])

    def test_a_gate_drives_the_old_worker(self):
        subprocess.run([HETBENCH, "gate", "--baseline", self.script(OLD_WORKER), "--via", "hetcomm/thread", "--suite", "latency",
                        "--size", "8", "--wait", "adaptive", "--time", "200ms", "--out", self.out],
                       capture_output=True, timeout=280, check=False)
        [judged] = self.results()["gate"]["cases"]
        self.assertAlmostEqual(judged["reference"], 329, delta=5)  # The median of the conversation's samples.


class WholeRuns(Base):
    """Results as each release wrote them."""

    FILES = sorted(file for release in RELEASES for file in release.glob("runs/*.json"))

    def test_every_figure_is_exported_and_drawn(self):
        self.assertEqual(len(self.FILES), 8)
        for file in self.FILES:
            document = json.loads(file.read_text())
            jsonschema.validate(document, SCHEMA)
            rows = csv.DictReader(io.StringIO(self.hetbench("export", file, "--format", "csv").stdout))
            data = report_data(self.hetbench("report", file, "--out", "-").stdout)
            drawn = [(one["via"], one["metrics"]) for setup in data["setups"] for one in setup["cases"]]
            for row, case in zip(rows, document["cases"], strict=True):
                self.assertEqual((row["via"], row["status"]), (case["via"], case["status"]))
                if case["status"] == "ok":
                    self.assertEqual({name: float(row[name]) for name in case["metrics"]}, case["metrics"])
                    self.assertIn((case["via"], case["metrics"]), drawn)

    def test_a_gate_saves_again_all_that_it_does_not_replace(self):
        for file in self.FILES:
            self.out.unlink(missing_ok=True)
            subprocess.run([HETBENCH, "gate", file, file, "--out", self.out], capture_output=True, check=False)
            kept = json.loads(file.read_text())
            kept.pop("gate", None)
            kept["context"].pop("gate_time", None)
            self.assert_holds(self.results(), kept, file.name)


class Release11(Base):
    RUNS = FROZEN_1_1 / "runs"

    def profile(self, name):
        """A copy, beside the worker that it may name."""
        worker = HETBENCH.parents[1] / "tests/sample_worker"
        self.script(f'#!/bin/sh\nOFFERS=mine/unix exec "{worker}" "$@"\n').rename(self.folder / "worker")
        return shutil.copy(FROZEN_1_1 / name, self.folder)

    def test_csv_keeps_the_new_columns(self):
        table = csv.DictReader(io.StringIO(self.hetbench("export", self.RUNS, "--format", "csv").stdout))
        self.assertEqual(set(lines_of("columns.txt", FROZEN_1_1)) - set(table.fieldnames), set())

    def test_the_report_has_the_spikes_the_cpu_pairs_and_the_verdicts(self):
        data = report_data(self.hetbench("report", self.RUNS, "--out", "-").stdout)
        drawn = [case for setup in data["setups"] for case in setup["cases"]]
        self.assertEqual([case["suite"] for case in drawn if case.get("spikes") and case.get("timeline")], ["jitter"])
        self.assertEqual([case["suite"] for case in drawn if case.get("cpuPairs")], ["cores"] * 2)
        self.assertEqual({gate["form"]: gate["verdict"] for gate in data["gates"]}, {"budgets": "over_budget", "history": "pass"})
        self.assertEqual([part["verdict"] for part in data["checks"][0]["parts"]], ["pass"] * 3 + ["over_budget"])
        self.assertIn({"board": "rev2"}, [run["labels"] for run in data["runs"]])

    def test_the_budgets_are_judged(self):
        for name, code, judged in [("traffic", 0, ("late_share", "pass", 0.5)), ("watch", 1, ("spikes", "over_budget", 0))]:
            self.out.unlink(missing_ok=True)
            self.hetbench("gate", self.RUNS / f"{name}.json", "--profile", FROZEN_1_1 / f"{name}.toml", "--out", self.out, code=code)
            self.assertEqual([(one["metric"], one["verdict"], one["reference"])
                              for one in self.results()["gate"]["cases"] if "metric" in one], [judged])

    def test_the_profiles_set_up_the_same_runs(self):
        for name, settings in [("traffic", ("flows", "load", "lock_memory", "priority")), ("watch", ("continuous",))]:
            self.out.unlink(missing_ok=True)
            self.hetbench("run", "--profile", self.profile(f"{name}.toml"), "--out", self.out)
            then = json.loads((self.RUNS / f"{name}.json").read_text())
            cases = [{key: case[key] for key in ("suite", "via", "size", "wait", "status")} for case in then["cases"]]
            self.assert_holds(self.results(), {"context": {key: then["context"][key] for key in settings}, "cases": cases})
        self.assertEqual(self.results()["cases"][0]["metrics"]["spike_threshold_ns"], 3e6)


if __name__ == "__main__":
    unittest.main()

"""The report's advice and verdicts, and the exports' advice. Usage: answer_test.py HETBENCH [TEST...]"""

import csv
import io
import json
import random
import re
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import sample_results as samples
from from_outside import ROOT, HetbenchTest
from report_test import InBrowser

REFERENCE = ROOT / "results/epyc-2cpu"


def steady(via, ns, suite="latency", size=8, **more):
    return samples.case(suite, via, size, [ns * (1 + index / 1000) for index in range(9)], **more)


def jitter(via, round_p99, p99, late):
    metrics = {"round_p99_ns": round_p99, "p99_ns": p99, "late": late, "offered": 9000}
    demand = {"deadline_ns": 500e3, "offered_per_second": 5000}
    return steady(via, round_p99, "jitter", metric="round_p99_ns", metrics=metrics | demand)


def over(interface, subnet, ns, day):
    hosts = {name: {"interface": interface, "address": f"{subnet}.{day + index}"} for index, name in enumerate("ab")}
    return samples.document([steady("hetcomm/tcp", ns, source="a", target="b")], day, "a,b", hosts=hosts)


class Data(HetbenchTest):
    def data(self, *paths):
        page = self.hetbench("report", *paths, "--out", "-").stdout
        return json.loads(re.search(r'<script id="report"[^>]*>(.*?)</script>', page, re.DOTALL)[1])

    def rows(self, *paths):
        return list(csv.DictReader(io.StringIO(self.hetbench("export", *paths, "--format", "csv").stdout)))

    def test_the_reference_runs_advise_shared_memory_wherever_it_ran(self):
        shared = re.compile(r"(?!floor).*(shm(-\w+)?|auto)$")
        checked = 0
        for paths in ([REFERENCE], [REFERENCE / "touched.json", REFERENCE / "sockets.json"]):
            for setup in self.data(*paths)["setups"]:
                subject = lambda one: (one["suite"], one["size"], one["variant"])
                advice = {subject(one): one for one in setup["advice"] if one["locality"] == "process"}
                for ran in {subject(one) for one in setup["cases"] if shared.match(one["via"])}:
                    # To connect, or to notice a death, moves no data, and a socket may well be the quicker.
                    # The machine's stalls decide who misses the fewest deadlines.
                    if ran[0] not in ("setup", "recovery", "jitter", "flows"):
                        checked += 1
                        for leader in advice[ran]["leaders"]:
                            self.assertRegex(leader["via"], shared, ran)
        self.assertGreater(checked, 150)

    def test_every_reference_run_and_profile_opens_whole(self):
        files = sorted(REFERENCE.glob("*.json"))
        stored = [one for file in files for one in json.loads(file.read_text())["cases"]]
        figures = sorted((one["via"], one["value"]) for one in stored if one["status"] == "ok")
        rows = self.rows(REFERENCE)
        self.assertEqual(len(rows), len(stored))
        self.assertEqual(sorted((row["via"], float(row["value"])) for row in rows if row["value"]), figures)
        data = self.data(REFERENCE)
        self.assertEqual((len(data["runs"]), data["unreadable"]), (len(files), []))

        empty = samples.save(self.folder, "empty", samples.document([]))
        for profile in (ROOT / "hw_profiles").glob("*.toml"):
            self.hetbench("gate", empty, "--profile", profile, "--out", self.out, code=1)
            places = {re.search(r"toml:\d+", one["reason"])[0] for one in self.results()["gate"]["cases"] if "metric" in one}
            self.assertEqual(len(places), len(re.findall(r"^\[\[budget", profile.read_text(), re.MULTILINE)), profile)
            self.out.unlink()

    def test_the_order_of_the_files_does_not_matter(self):
        # Two pairs of these have the same time.
        files = [samples.save(self.folder, f"{at}", samples.run(at // 2, (8,), 8, 1 + at, 4)) for at in range(4)]
        expected = self.data(*files), self.rows(*files)
        for seed in range(5):
            random.Random(seed).shuffle(files)
            self.assertEqual((self.data(*files), self.rows(*files)), expected)

    def test_the_exports_advise_what_the_page_does(self):
        files = [REFERENCE / name for name in ("one-sided.json", "untouched.json", "generic.json")]
        (setup,) = self.data(*files)["setups"]
        page = {(one["suite"], str(one["size"]), one["locality"], leader["via"])
                for one in setup["advice"] for leader in one["leaders"]}
        self.assertGreater(len(page), 10)
        rows = self.rows(*files)
        self.assertEqual({(row["suite"], row["size"], where, row["via"]) for row in rows for where in row["advised"].split()}, page)
        series = re.findall(r"^hetbench_advice_info{(.*)} 1$", self.hetbench("export", *files).stdout, re.MULTILINE)
        labels = [dict(re.findall(r'(\w+)="(.*?)"', one)) for one in series]
        self.assertEqual({(one["suite"], one["size"], one["between"], one["via"]) for one in labels}, page)

    def test_csv_ranks_jitter_by_missed_deadlines_and_advises_nobody_who_missed_any(self):
        cases = [jitter("a/shm", 10e3, 40e6, 1242), jitter("b/shm", 138e3, 9e6, 341), jitter("floor/shm", 1e3, 1e3, 0)]
        rows = self.rows(samples.save(self.folder, "run", samples.document(cases)))
        self.assertEqual([(row["rank"], row["advised"]) for row in rows], [("2", ""), ("1", ""), ("", "")])

    def test_the_exports_have_jitters_whole_tail(self):
        spinning = jitter("hetcomm/shm", 10e3, 40e6, 1242) | {"baseline": "b/shm", "ratios": {"b/shm": {"value": 0.1}}}
        file = samples.save(self.folder, "run", samples.document([spinning, jitter("b/shm", 100e3, 200e3, 0)]))
        self.assertRegex(self.hetbench("export", file).stdout, r"\nhetbench_slowdown_ratio{.*} 200\n")
        self.assertEqual(self.data(file)["setups"][0]["cases"][0]["slowdown"]["value"], 200)
        benchmarks = json.loads(self.hetbench("export", file, "--format", "gbench").stdout)["benchmarks"]
        self.assertEqual([one["real_time"] for one in benchmarks if one["name"].endswith("/p99_ns")], [40e6, 200e3])

    def test_machines_that_share_a_name_share_no_chart(self):
        for day, cpu in enumerate(["Old", "New"]):
            run = samples.document([steady("a/shm", 100)], day)
            samples.save(self.folder, cpu, run | {"context": run["context"] | {"cpu": cpu}})
        self.assertEqual([one["host"] for one in self.data(self.folder)["setups"]], ["bench (New)", "bench (Old)"])

    def test_a_case_that_a_later_run_never_reached_keeps_its_figure(self):
        one = steady("a/shm", 100)
        samples.save(self.folder, "whole", samples.document([one]))
        cut = samples.without_figure(one, "skipped", "the run was interrupted before its first round")
        samples.save(self.folder, "cut", samples.document([cut], day=1, incomplete=True))
        self.assertEqual([case["via"] for case in self.data(self.folder)["setups"][0]["cases"]], ["a/shm"])

    def test_too_few_rounds_displace_no_earlier_figure_unless_it_has_failed_since(self):
        def save(name, one, day):
            samples.save(self.folder, name, samples.document([one], day=day))
            [setup] = self.data(self.folder)["setups"]
            return [round(case["value"], -1) for case in setup["cases"]], len(setup["advice"])

        self.assertEqual(save("cut", samples.case("latency", "a/shm", 8, [900, 901]), 2), ([900], 0))
        self.assertEqual(save("whole", steady("a/shm", 100), 0), ([100], 1))
        self.assertEqual(save("broken", samples.without_figure(steady("a/shm", 100), "failed", "it hung"), 1), ([900], 0))


class Page(InBrowser):
    def test_it_names_its_setup_and_says_where_only_networks_ran(self):
        networks = samples.document([steady("sockets/tcp", 4290, size=64), steady("sockets/udp", 3000, size=64)], day=1)
        self.show(networks)
        self.assertIn("no advice for use within a host", self.texts("#answer")[0])
        self.assertEqual(list(self.charts("latency")[0]), ["sockets/udp (unreliable)", "sockets/tcp"])
        self.show(networks, samples.document([steady("hetcomm/shm", 78)]))
        self.assertIn("host memory, spin waiting, payloads untouched", self.texts("#answer thead")[0])
        cells = self.texts("#answer tbody td:nth-child(2)")
        self.assertRegex(cells[0], "^hetcomm/shm78")
        self.assertEqual(cells[1], "No advice: only network transports could be ranked")

    def test_a_margin_that_disagrees_with_the_figures_says_why(self):
        # In the middle round the machine was fast for the loser alone.
        rounds = [100] * 10 + [400] * 11
        rival = [1.2 * ns for ns in rounds]
        rival[10] = 120
        self.show(samples.document([samples.case("latency", "a/shm", 8, rounds), samples.case("latency", "b/shm", 8, rival)]))
        self.assertRegex(self.texts("#answer tbody td")[0],
                         r"^a/shm400 ns1.20× faster than b/shm at 120 ns, round by round .* The medians give 0.300×")

    def test_jitter_is_shown_by_its_whole_tail_and_says_when_nobody_is_on_time(self):
        spinning = jitter("a/shm", 10.8e3, 42.7e6, 3986)
        self.show(samples.document([spinning, jitter("b/shm", 138e3, 149e3, 0)]))
        self.assertRegex(self.texts("#answer tbody tr")[0],
                         "p99 at 5 k/s, late after 500 µsb/shm149 µs0 of 9,000 late; next is a/shm, with 3,986 of 9,000")
        self.assertEqual({via: line[0]["x"] for via, line in self.charts("suites")[0].items()}, {"a/shm": 42.7e6, "b/shm": 149e3})
        self.assertIn("3,986 of 9,000 late, with a deadline of 500 µs", self.charts("suites")[0]["a/shm"][0]["tip"])
        self.show(samples.document([spinning, jitter("b/shm", 138e3, 90e6, 341)]))
        rows = self.each("#suites canvas", "Chart.getChart(one).scales.y.ticks.map((tick) => tick.label).sort()")[0]
        self.assertEqual(rows, ["a/shm, 44% late", "b/shm, 3.8% late"])
        self.assertEqual(list(self.charts("suites")[0]), ["b/shm", "a/shm"])
        self.assertIn("Nobody met the deadline", self.texts("#answer thead")[0])
        self.assertIn("Nobody met the deadline: 341 of 9,000 late", self.texts("#answer tbody td")[0])

    def test_runs_over_different_links_stand_side_by_side(self):
        self.show(over("veth0", "10.1.0", 9e3, 0), over("slow0", "10.2.0", 2.7e6, 1), over("slow0", "10.2.0", 2.7e6, 2))
        self.assertEqual(list(self.charts("latency")[0]), ["hetcomm/tcp over veth0", "hetcomm/tcp over slow0"])
        self.assertRegex(self.texts("#answer tbody td")[0],
                         "^hetcomm/tcp over veth0.*300× faster than hetcomm/tcp over slow0 at 2.71 ms, measured in another run")
        self.assertEqual(list(self.charts("trends")[0]), ["hetcomm/tcp over slow0"])
        self.show(over("eth0", "10.1.0", 9e3, 0), over("eth0", "10.2.0", 2.7e6, 1), over("eth0", "10.2.0", 2.7e6, 2))
        self.assertEqual(list(self.charts("latency")[0]), ["hetcomm/tcp over eth0 (10.1.0.*)", "hetcomm/tcp over eth0 (10.2.0.*)"])

    def test_runs_of_one_commit_have_labels_of_their_own_and_an_import_needs_no_time(self):
        runs = [samples.document([steady("a/shm", 100)], day) for day in range(2)]
        for run in runs:
            run["context"]["commit"] = "5d3fed2f99d0-dirty"
        self.show(*runs, samples.imported(20))
        labels = self.each("#trends canvas", "Chart.getChart(one).scales.x.ticks.map((tick) => tick.label[0])")[0]
        self.assertEqual(labels, ["5d3fed2-dirty #1", "5d3fed2-dirty #2"])
        self.assertIn(str(self.folder / "002.json"), self.texts("#context option"))

    def test_a_gate_begins_with_its_counts_and_its_worst_slowdown(self):
        gone = [steady(f"gone{index}/shm", 100) for index in range(99)]
        old = samples.save(self.folder, "old", samples.document([*gone, steady("a/shm", 100), steady("b/shm", 100)]))
        brief = samples.case("latency", "b/shm", 8, [301.2])
        new = samples.save(self.folder, "new", samples.document([steady("a/shm", 100), brief], day=1))
        printed = self.hetbench("gate", old, new, "--out", self.out, code=1).stdout
        self.assertRegex(printed, r"^FAILED: 99 failed.*\nWorst slowdown: \+200% in the p50 of latency 8 B b/shm")
        self.assertRegex(printed, r"\n +FAILED +99 cases +it is missing.*\n +inconclusive +latency 8 B b/shm")
        self.show()
        self.assertEqual(self.texts("#gate .summary .pill"), ["99 failed", "1 inconclusive", "1 pass"])
        self.assertRegex(self.texts("#gate .summary p")[0], r"^Worst slowdown: \+200.0% in the median of latency 8 B, b/shm")
        self.assertRegex(self.texts("#gate tbody tr")[0], "^inconclusiveb/shm")
        self.assertIn("99 cases: it is missing from the candidate", self.texts("#gate .note")[0])
        judged = self.results()["context"]["gate_time"]
        self.assertIn(f"judged {judged[:10]} {judged[11:16]} UTC", self.texts("#gate figcaption")[0])

    def test_the_columns_of_a_validation_are_explained(self):
        self.show(samples.verdicts())
        self.assertEqual([text.partition(":")[0] for text in self.texts("#validation .rules > span")],
                         ["R1 Matching", "R2 No receive started", "R10 Threads"])


if __name__ == "__main__":
    unittest.main()

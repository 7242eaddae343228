"""The report, as a browser shows it. Usage: report_test.py HETBENCH [TEST...]"""

import json
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import sample_results as samples
from browser import Browser
from from_outside import HETBENCH, HetbenchTest


class Base(HetbenchTest):
    def setUp(self):
        super().setUp()
        self.page = self.folder / "report.html"


class Usage(Base):
    def test_a_bad_file_that_is_named_is_refused_and_the_old_page_stays(self):
        good = samples.save(self.folder, "good", samples.run())
        bad = self.folder / "bad.json"
        bad.write_text(good.read_text()[:500])
        self.hetbench("report", good, "--out", self.page)
        old = self.page.read_text()
        self.assertIn("bad.json", self.hetbench("report", good, bad, "--out", self.page, code=2).stderr)
        self.assertEqual(self.page.read_text(), old)

    def test_nothing_to_draw_is_refused(self):
        self.assertIn("name a results file", self.hetbench("report", "--out", self.page, code=2).stderr)
        self.assertIn("no results in", self.hetbench("report", self.folder, "--out", self.page, code=2).stderr)

    def test_the_page_does_not_overwrite_its_input(self):
        file = samples.save(self.folder, "run", samples.run())
        for path in (file, self.folder):
            self.assertIn("would overwrite", self.hetbench("report", path, "--out", file, code=2).stderr)
        self.assertEqual(json.loads(file.read_text()), samples.run())

    def bench(self, *words):
        """ci/bench, in a tree that is already built."""
        for link, target in (
            ("ci/install-deps", "/bin/true"),
            ("ci/build", "/bin/true"),
            ("build/bin", HETBENCH.parent),
        ):
            (self.folder / link).parent.mkdir(exist_ok=True)
            if not (self.folder / link).exists():
                (self.folder / link).symlink_to(target)
        script = shutil.copy(Path(__file__).parents[3] / "ci/bench", self.folder / "ci")
        small = ["--suite", "latency", "--size", "8", "--via", "hetcomm/shm"]
        process = subprocess.Popen([script, *small, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(process.terminate)
        return process

    def test_bench_keeps_the_results_and_names_its_report(self):
        page = self.folder / "build/report.html"
        refused = self.bench("--time", "soon")
        refused.communicate(timeout=280)
        self.assertEqual((refused.returncode, page.exists()), (2, False))
        piped, _ = self.bench("--time", "100ms", "--out", "-").communicate(timeout=280)
        self.assertEqual(json.loads(piped)["format"], "hetbench-results")

        run = self.bench("--time", "100ms")
        self.assertIn(f"Report: {page}\n", run.communicate(timeout=280)[0])
        (kept,) = (self.folder / "build/results").iterdir()
        self.assertEqual((run.returncode, kept.name in page.read_text()), (0, True))

    def test_bench_draws_what_was_measured_before_it_was_ended(self):
        run = self.bench("--time", "60s", f"--out={self.folder}/own.json")
        self.assertIn("round", run.stderr.readline())
        run.terminate()
        self.assertIn("Report: ", run.communicate(timeout=280)[0])
        self.assertEqual(
            (run.returncode, json.loads((self.folder / "own.json").read_text())["incomplete"]), (143, True)
        )


class InBrowser(Base):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual([url for url in self.browser.requests if not url.startswith("data:")], [self.page.as_uri()])

    def show(self, *documents, **looks):
        for index, document in enumerate(documents):
            samples.save(self.folder, f"{index:03}", document)
        self.hetbench("report", self.folder, "--out", self.page)
        self.browser.open(self.page, **looks)

    def texts(self, selector):
        return self.each(selector, "one.textContent")

    def each(self, selector, expression):
        return self.browser.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => {expression})"
        )

    def charts(self, section):
        """For each chart, its points by series."""
        return self.each(
            f"#{section} canvas",
            "Object.fromEntries(Chart.getChart(one).data.datasets.map((set) => [set.label, set.data]))",
        )

    def click(self, selector, text):
        self.assertIn(True, self.each(selector, f"one.textContent === {json.dumps(text)} && !one.click()"))

    def choose(self, selector, text):
        self.each(selector, f"(one.value = {json.dumps(text)}, one.dispatchEvent(new Event('change')))")

    def open_all(self):
        self.each("details", "one.dispatchEvent(new Event('toggle'))")

    def assert_drawn(self):
        """Each canvas has pixels of some strong colour, which neither its axes nor its labels have."""
        pixels = "one.getContext('2d').getImageData(0, 0, one.width, one.height).data"
        coloured = "(red, at, all) => at % 4 === 0 && all[at + 3] > 200 && Math.abs(red - all[at + 2]) > 60"
        drawn = self.each("canvas", f"{pixels}.some({coloured})")
        self.assertEqual(set(drawn), {True})


class Page(InBrowser):
    def test_a_real_run_is_drawn_with_its_own_figures(self):
        file = self.folder / "real.json"
        self.hetbench(
            "run",
            "--via",
            "hetcomm/shm,hetcomm/tcp,sockets/tcp",
            "--size",
            "8,4KiB",
            "--time",
            "1s",
            "--wait",
            "adaptive",
            "--out",
            file,
        )
        self.show()
        self.assert_drawn()
        cases = json.loads(file.read_text())["cases"]
        for suite in ("latency", "throughput"):
            lines = {via: points for chart in self.charts(suite) for via, points in chart.items()}
            self.assertEqual(len(lines), 4)
            for via, points in lines.items():
                own = [one for one in cases if (one["suite"], one["via"]) == (suite, via)]
                for point, one in zip(points, own, strict=True):
                    self.assertAlmostEqual(point["y"] / one["value"], 1, places=4)
                    self.assertEqual(point["interval"], one["interval"])
        for section in ("tails", "jitter", "overhead"):
            self.assertEqual(len(self.charts(section)) > 0, True, section)
        self.open_all()
        self.assertEqual(self.each("figure", "one.querySelectorAll('tbody tr').length > 0").count(False), 0)

    def test_filters_change_the_charts(self):
        self.show(samples.run())
        self.assertIn("ucx/shm", self.charts("latency")[0])
        self.click(".chip", "ucx/shm")
        self.assertEqual(sorted(self.charts("latency")[0]), ["floor/shm", "hetcomm/shm", "mpi/shm", "sockets/unix"])
        self.assertNotIn("ucx/shm", self.charts("tails")[0])
        self.click(".chip", "Show all")
        self.assertIn("ucx/shm", self.charts("latency")[0])
        self.choose("#filters select[name=Reach]", "Over a network")
        (chart,) = self.charts("latency")
        self.assertIn("sockets/tcp", chart)
        self.assertEqual(self.browser.evaluate("Object.keys(Chart.instances).length"), len(self.texts("canvas")))

    def test_a_tooltip_gives_the_figure(self):
        self.show(samples.run())
        (x, y), _ = self.each(
            "#latency canvas",
            """{
            one.scrollIntoView({block: 'center'});
            const point = Chart.getChart(one).getDatasetMeta(1).data[0], box = one.getBoundingClientRect();
            return [box.x + point.x, box.y + point.y]; }""",
        )
        self.browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        self.browser.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        self.assertRegex(self.texts("#latency .tip")[0], r"^hetcomm/shm8 B: 10\d ns, median")
        rivals = self.texts("#latency .rivals .contender")
        self.assertEqual(rivals, ["sockets/unix", "mpi/shm", "ucx/shm", "hetcomm/shm", "floor/shm"])

    def test_a_winner_is_called_only_when_the_interval_excludes_1(self):
        self.show(samples.run())
        processes, hosts = self.texts("#answer tbody tr:first-child td")
        self.assertRegex(processes, r"^hetcomm/shm10\d ns(1\.9|2\.0)\d× faster than ucx/shm")
        self.assertRegex(
            hosts, r"^(hetcomm|sockets)/tcptie.*Ties (hetcomm|sockets)/tcp; 1\.[23]\d× faster than mpi/tcp"
        )
        # Both have better figures, but one is the bare hardware and the other may lose messages.
        self.assertNotRegex(self.texts("#answer table")[0], "floor|udp")

    def test_no_winner_comes_of_too_few_rounds_or_an_emulated_device(self):
        brief = samples.run(rounds=5)
        for one in brief["cases"]:
            one["interval"] = [min(one["rounds"]), max(one["rounds"])]
        self.show(brief)
        self.assertIn("too few rounds", self.texts("#answer")[0])
        results = samples.run()
        for one in results["cases"]:
            one["warnings"] = ["the device is emulated"] * (one["via"] == "hetcomm/shm")
        self.show(results)
        self.assertNotIn("hetcomm/shm", self.texts("#answer table")[0])
        self.assertRegex(self.texts("#latency .notice")[0], "Emulated.*hetcomm/shm")
        self.assertIn("The device is emulated", self.texts("#warnings")[0])

    def test_overhead_is_a_ratio_of_times_in_every_suite(self):
        self.show(samples.run(sizes=(8,)))
        for suite in ("latency", "throughput"):
            self.choose("#overhead select[name=Suite]", suite)
            within, network = self.charts("overhead")
            self.assertAlmostEqual(within["hetcomm/shm"][0]["x"], 0.5, places=1)
            self.assertEqual((within["hetcomm/shm"][0]["hollow"], network["hetcomm/tcp"][0]["hollow"]), (False, True))

    def test_a_tail_ends_where_ten_samples_lie_beyond(self):
        for rounds, last in ((10, "p99.9:"), (9, "p99.8:")):
            self.show(samples.run(rounds=rounds))
            self.assertIn(last, self.charts("tails")[0]["hetcomm/shm"][-1]["tip"][0])

    def test_an_imported_mean_is_shown_as_one_and_never_wins(self):
        self.show(samples.imported(20))
        self.assert_drawn()
        self.assertEqual(list(self.charts("latency")[0]), ["mpi/shm (mean, osu)"])
        self.assertNotIn("median", self.texts("main")[0].lower())
        self.show(samples.imported(20), samples.run())
        self.assertLessEqual({"mpi/shm", "mpi/shm (mean, osu)"}, set(self.charts("latency")[0]))
        self.assertNotIn("mpi/shm", self.texts("#answer table")[0])

    def test_unlike_conditions_never_share_a_chart(self):
        other = samples.run(day=1, sizes=(8,), slowed=3)
        for one in other["cases"]:
            one["memory"] = "host:cuda"
        self.show(samples.run(), other)
        self.assertEqual(self.texts("#heading option"), ["host memory", "host:cuda memory"])
        self.assertEqual(self.texts("#trends"), [""])
        self.choose("#heading select", "host:cuda memory")
        self.assertAlmostEqual(self.charts("latency")[0]["hetcomm/shm"][0]["x"], 301, delta=5)

    def test_advice_goes_by_the_newest_figure_of_each_contender(self):
        later = samples.run(day=1, slowed=3)
        later["cases"] = [one for one in later["cases"] if one["via"] == "hetcomm/shm"]
        self.show(samples.run(), later)
        self.assertRegex(self.texts("#answer tbody tr")[0], r"medianucx/shm(19|20)\d ns.*faster than mpi/shm.*as of \w{7}")
        self.assertAlmostEqual(self.charts("latency")[0]["hetcomm/shm"][0]["y"], 301, delta=5)

    def test_a_gates_copy_of_a_run_is_no_second_run(self):
        old, new = (samples.save(self.folder, f"day{day}", samples.run(day, slowed=day + 1)) for day in (0, 1))
        self.hetbench("gate", old, new, "--out", self.folder / "gate.json", code=1)
        self.show()
        self.assertEqual(self.texts("#heading .pill"), ["Gate: regression", "1 regression in 2 runs"])

    def test_a_verdict_is_as_new_as_its_gate_and_not_its_run(self):
        self.show(*samples.regated())
        self.assertEqual(self.texts("#heading .pill")[0], "Gate: regression")

    def test_a_case_that_has_since_failed_loses_its_figure(self):
        later = samples.run(day=1)
        later["cases"] = [
            samples.without_figure(one, "failed", "it crashed") if one["via"] == "hetcomm/shm" else one
            for one in later["cases"]
        ]
        self.show(samples.run(), later)
        self.assertNotIn("hetcomm/shm", self.charts("latency")[0])
        self.assertNotIn("hetcomm/shm", self.texts("#answer table")[0])
        self.assertIn("Failures in 1 contender", self.texts("#heading .pill"))

    def test_trends_mark_the_one_commit_that_regressed(self):
        runs = [samples.run(day, slowed=2 if day >= 3 else 1) for day in range(6)]
        (self.folder / "corrupt.json").write_text("{")
        self.show(*reversed(runs))
        rings = [
            (via, point["x"])
            for chart in self.charts("trends")
            for via, line in chart.items()
            for point in line
            if point["ringed"]
        ]
        self.assertEqual(rings, [("hetcomm/shm", 3)])
        (row,) = self.texts("#trends tbody tr")
        self.assertRegex(row, f"{runs[3]['context']['commit'][:7]}.*{runs[2]['context']['commit'][:7]}")
        self.assertIn("corrupt.json", self.texts("#warnings")[0])

    def test_verdicts_need_no_run_beside_them(self):
        self.show(samples.verdicts())
        self.assertEqual(self.texts("#heading .pill"), ["Gate: regression", "Validation: 1 check failed"])
        self.assertIn("100 ns125 ns+25.0%+20.0% to +30.0%", self.texts("#gate tbody tr")[0])
        self.assertEqual(self.texts(".matrix th")[2:], ["R1", "R2", "R10"])
        self.assertEqual("".join(self.texts(".matrix .mark")), "✓✓✓✓✓✕")

    def test_many_hosts_get_a_heat_map_and_the_median_link_elsewhere(self):
        self.show(samples.many_hosts(64))
        self.assert_drawn()
        self.assertEqual(len(self.texts("#links canvas")), 1)
        self.assertEqual(
            self.texts("#links .sheet tbody td:first-child"), ["link node1 → node2", "host node63"]
        )
        self.open_all()
        worst = self.texts("#links figure tbody tr")
        self.assertEqual(worst[0], "node0node1No figure: the connection was refused")
        self.assertRegex(worst[1], r"^node1node22\d\.\d µs3x the median link$")
        (chart,) = self.charts("latency")
        self.assertEqual(
            {via: round(point["x"], -3) for via, (point,) in chart.items()}, {"hetcomm/tcp": 9000, "mpi/tcp": 12000}
        )

    def test_contenders_are_compared_on_the_links_that_all_have(self):
        # Without its failed link, most of hetcomm/tcp's are slow ones, and the medians of unlike links would tie.
        self.show(samples.many_hosts(5))
        self.assertRegex(self.texts("#answer tbody td")[0], r"1\.[234]\d× faster than mpi/tcp")

    def test_users_text_stays_text(self):
        self.show(samples.hostile())
        self.open_all()
        self.assertEqual(
            self.browser.evaluate("[typeof injected, document.scripts.length, document.images.length]"),
            ["undefined", 3, 0],
        )
        self.assertIn(samples.HOSTILE, self.texts("#context dd"))
        self.assertIn(f"{samples.HOSTILE}/x", self.texts(".chip"))
        for section in ("heading", "gate", "validation", "warnings"):
            self.assertIn(samples.HOSTILE, self.texts(f"#{section}")[0], section)

    def test_it_fits_a_phone_and_follows_the_colour_scheme(self):
        self.show(samples.run(), samples.run(day=1), samples.verdicts(), width=360, scheme="dark")
        self.open_all()
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)
        background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] * 1"
        self.assertLess(self.browser.evaluate(background), 50)
        self.click("#theme", "")
        self.assertGreater(self.browser.evaluate(background), 200)
        self.assert_drawn()


class Scale(InBrowser):
    def test_a_hundred_runs_of_five_hundred_cases_stay_small(self):
        sizes = tuple(2**power for power in range(25))
        self.show(*(samples.run(day, sizes, rounds=8, buckets=4) for day in range(100)))
        self.assertLess(self.page.stat().st_size, 4 << 20)
        self.assertLess(len(self.texts("*")), 5000)
        self.assertEqual(len(self.charts("trends")[0]["hetcomm/shm"]), 100)
        self.click("#answer button", "Show all 50 cases")
        self.assertEqual(len(self.texts("#answer tbody tr")), 50)


if __name__ == "__main__":
    unittest.main()

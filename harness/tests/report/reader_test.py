"""The report in use: links, screens, paper, keys and saved files. Usage: reader_test.py HETBENCH [TEST...]"""

import csv
import io
import json
import re
import struct
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import sample_results as samples
from from_outside import HETBENCH, ROOT
from report_test import InBrowser

TOUCHED = "host memory, payloads touched"
HEAP = "heap memory, payloads untouched"
# Whether a cell's middle is within its table's frame, and not under the column that stays in view.
VISIBLE = """{
    const box = one.getBoundingClientRect(), middle = box.x + box.width / 2;
    const frame = one.closest('.scroll').getBoundingClientRect(), name = one.parentElement.firstChild;
    return middle < frame.right && middle > (one === name ? frame.left : name.getBoundingClientRect().right); }"""
RECORD_TEXT = """{
    window.written = [];
    const pens = CanvasRenderingContext2D.prototype, fillText = pens.fillText;
    pens.fillText = function (...all) { written.push(all[0]); fillText.apply(this, all); }; }"""


def changed(results, **fields):
    for one in results["cases"]:
        one |= fields
    return results


def three_setups():
    """Each has a warning of its own, and hetcomm/shm at 8 B takes 100, 200 and 300 ns."""
    return (
        changed(samples.run(2, rounds=10), warnings=["plain warning"]),
        changed(samples.run(1, rounds=10, slowed=2), touch=True, warnings=["touched warning"]),
        changed(samples.run(0, rounds=10, slowed=3), memory="heap", warnings=["heap warning"]),
    )


class Reader(InBrowser):
    def first(self, selector, expression):
        return self.each(selector, expression)[0]

    def focus(self, selector):
        self.browser.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def focused(self):
        return self.browser.evaluate("placeOf(document.activeElement)")

    def settle(self):
        self.browser.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def pick(self, selector, text):
        self.assertIn(text, self.texts(f"{selector} option"))
        self.focus(selector)
        self.each(":focus", f"(one.value = {json.dumps(text)}, one.dispatchEvent(new Event('change')))")

    def lines(self, section="latency"):
        return sorted(via for chart in self.charts(section) for via in chart)

    def latency(self):
        return round(self.charts("latency")[0]["hetcomm/shm"][0]["y"], -2)

    def travel(self, steps):
        self.browser.evaluate(f"new Promise((done) => {{ onhashchange = done; history.go({steps}); }}).then(() => 0)")

    def save(self, place):
        return self.browser.download(
            lambda: self.each("button", f"placeOf(one) === {json.dumps(place)} && one.click()")
        )

    def table_of(self, place):
        return list(csv.DictReader(io.StringIO(self.save(place)[1].decode("utf-8-sig"), newline="")))


class Links(Reader):
    def test_the_address_holds_the_whole_view(self):
        self.show(*three_setups())
        self.pick("#heading select", TOUCHED)
        self.click(".chip", "ucx/shm")
        self.pick("#filters select[name=Reach]", "Within a host")
        self.pick("#tails select[name=Case]", "latency 4 KiB")
        self.click("#tails summary", "Table")
        self.settle()
        seen = "[document.querySelector('main').textContent, allOf('select').map((one) => one.value)]"
        before, address = self.browser.evaluate(seen), self.browser.evaluate("location.hash")
        onwards = self.first("#contents a", "one.hash")
        for fragment, section in ((address, "tails"), (onwards, "latency")):
            self.browser.open(self.page, fragment=fragment)
            self.assertEqual(self.browser.evaluate(seen), before)
            self.assertEqual((self.latency(), self.lines().count("ucx/shm")), (200, 0))
            self.assertLess(abs(self.first(f"#{section}", "one.getBoundingClientRect().top")), 200)

    def test_back_and_forward_step_through_the_views(self):
        self.show(*three_setups())
        self.pick("#heading select", TOUCHED)
        self.pick("#heading select", HEAP)
        for steps, latency in ((-1, 200), (-1, 100), (2, 300)):
            self.travel(steps)
            self.assertEqual(self.latency(), latency)

    def test_a_link_to_a_setup_that_is_gone_says_so(self):
        self.show(samples.run(), fragment="#latency&setup=<b>elsewhere&hide=%ff&tails+Case=none&reach=none")
        self.assertIn("does not have (<b>elsewhere)", self.texts("#heading .notice")[0])
        self.assertEqual(len(self.lines()), len(samples.LATENCIES))

    def test_every_figure_names_its_setup_and_can_change_it(self):
        self.show(*three_setups(), samples.run(-1, rounds=10))
        self.pick("#filters select[name=Only]", "hetcomm/shm")
        self.pick("#context select", self.texts("#context option")[1])
        self.focus("#tails .origin select")
        top = self.first(":focus", "one.getBoundingClientRect().top")
        self.pick("#tails .origin select", HEAP)
        self.assertAlmostEqual(self.first(":focus", "one.getBoundingClientRect().top"), top, delta=1)
        self.assertEqual((self.lines(), self.latency()), (["hetcomm/shm"], 300))
        origins = self.each("figure", "one.querySelector('.origin span').textContent")
        self.assertEqual(len(origins), 5)
        for origin in origins:
            self.assertIn("A test CPU · bench · CPUs 0,1 · heap memory · spin waiting · payloads untouched", origin)
        self.assertRegex(self.texts("#context dd")[0], r"002\.json$")
        self.assertEqual(self.texts("#heading .pill"), ["1 warning"])
        self.assertEqual(self.each("#warnings .note > div", "one.firstChild.textContent"), ["Heap warning"])

    def test_one_file_of_two_setups_keeps_their_warnings_apart_and_no_failure_is_hidden(self):
        plain, _, heap = three_setups()
        heap["cases"][0] = samples.without_figure(heap["cases"][0], "failed", "it crashed")
        self.show(plain | {"cases": plain["cases"] + heap["cases"][:-1]})
        self.assertEqual(self.texts("#heading .pill"), ["Failures in 1 other set-up", "1 warning"])
        self.assertNotRegex(self.texts("#warnings .note")[0], "Heap|crashed")

    def test_the_terms_of_every_setup_are_explained(self):
        self.show(*three_setups(), changed(samples.run(sizes=(8,)), wait="adaptive"))
        self.open_all()
        meanings = dict(zip(self.texts("#heading dt"), self.texts("#heading dd")))
        for term, words in (("payloads touched", "reads"), ("heap memory", "itself"), ("adaptive waiting", "sleeps")):
            self.assertIn(words, meanings[term])

    def test_the_legend_hides_a_contender_and_an_open_table_stays_open(self):
        self.show(samples.run())
        self.click("#latency summary", "Table")
        self.settle()
        self.click("#latency .legend button", "ucx/shm")
        self.assertNotIn("ucx/shm", self.lines("tails") + self.texts("#latency td.name"))
        self.click("#latency .legend button", "ucx/shm")
        self.assertIn("ucx/shm", self.texts("#latency details[open] td.name"))

    def test_imported_figures_are_hollow_and_have_chips_of_their_own(self):
        others = [changed(samples.imported(20), via=f"{tool}/x") for tool in ("osu", "imb", "perftest", "shmem")]
        self.show(samples.run(), samples.imported(20), *others)
        looks = self.first(
            "#latency canvas",
            "Chart.getChart(one).data.datasets.filter((set) => set.label.includes('osu)'))"
            ".map((set) => [set.pointStyle, set.pointBackgroundColor[0]])",
        )
        self.assertEqual(len(looks), 5)
        for marker, fill in looks:
            self.assertEqual((marker in ("circle", "rect", "triangle", "rectRot"), fill), (True, "#ffffff"))
        self.assertIn("not measured in this set-up", self.texts("#latency .origin")[0])
        self.click(".chip.imported", "mpi/shm (imported)")
        self.assertEqual([via for via in self.lines() if via.startswith("mpi/shm")], ["mpi/shm"])


class Devices(Reader):
    def show_reference(self, **looks):
        if not self.page.exists():
            self.hetbench("report", ROOT / "results/epyc-2cpu/default.json", "--out", self.page)
        self.browser.open(self.page, **looks)

    def test_nothing_overlaps_or_covers_the_screen_at_any_width(self):
        for width, height in ((390, 844), (768, 1024), (820, 1180), (844, 390), (1280, 800)):
            self.show_reference(width=width, height=height)
            self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), width)
            spilling = self.each("#answer :is(th, td, .pick, .pick > *)", "one.scrollWidth > one.clientWidth + 1")
            self.assertNotIn(True, spilling, width)
            self.each("#tails", "one.scrollIntoView()")
            self.assertLess(self.first("#filters", "one.getBoundingClientRect().bottom"), height / 6, width)

    def test_a_tails_name_and_its_far_percentiles_are_seen_together(self):
        for width in (390, 1280):
            self.show_reference(width=width)
            self.click("#tails summary", "Table")
            self.settle()
            if width == 390:
                self.each("#tails th", "one.textContent === 'p99.9' && one.scrollIntoView({inline: 'end'})")
            seen = dict(
                zip(self.texts("#tails figure:first-child th"), self.each("#tails figure:first-child th", VISIBLE))
            )
            self.assertEqual((seen["Contender"], seen["p99.9"]), (True, True), width)

    def test_paper_is_light_and_begins_with_the_answer(self):
        self.show_reference(scheme="dark")
        ink = "getComputedStyle(document.body).color.match(/\\d+/)[0] * 1"
        self.browser.evaluate(
            f"addEventListener('beforeprint', () => window.printed = [{ink}, allOf('canvas')[0].offsetWidth])"
        )
        self.assertIn(len(re.findall(rb"/Type /Page\b", self.browser.pdf())), range(5, 10))
        darkness, chart_width = self.browser.evaluate("printed")
        self.assertTrue(darkness < 50 and 380 < chart_width < 450, (darkness, chart_width))
        self.assertGreater(self.browser.evaluate(ink), 200)
        self.browser.call("Emulation.setEmulatedMedia", media="print")
        self.assertEqual(self.first(".answer", "getComputedStyle(one).breakInside"), "auto")
        self.assertEqual(self.first(".answer td", "getComputedStyle(one).display"), "table-cell")

    def test_warnings_ties_charts_and_isolating_work_by_keyboard(self):
        results = changed(samples.run(), warnings=["the machine was noisy"])
        for one in results["cases"]:
            if one["via"].endswith("tcp"):
                one |= samples.case(one["suite"], one["via"], one["size"], [5000.0] * 30, warnings=one["warnings"])
        self.show(results)
        for selector, text in (("button.flag", "The machine was noisy"), ("button.ties", "/tcp")):
            self.focus(f"#answer {selector}")
            self.browser.press("Enter")
            self.assertIn(text, self.texts("#answer .hint")[-1])

        self.focus("#filters select[name=Reach]")
        self.browser.press("Tab", "ArrowDown")
        self.assertEqual((self.focused(), self.lines()), ("filters/Only", ["hetcomm/shm"]))
        self.browser.press("ArrowUp", "Tab", "ArrowRight", "ArrowDown", "ArrowUp", "ArrowRight")
        tip = self.texts("#latency .tip")[0]
        self.assertRegex(tip, r"^hetcomm/shm4 KiB: 28\d ns, median.*Warning: the machine was noisy")
        self.assertEqual(len(self.texts("#latency .rivals > div")), 5)
        self.browser.press("Tab", "Enter")
        self.assertEqual((self.focused(), self.texts("#latency .tip")[0]), ("latency/Within a host/floor/shm", ""))
        self.assertNotIn("floor/shm", self.lines())

    def test_a_tap_gives_a_tail_and_its_warnings(self):
        self.show(changed(samples.run(), warnings=["the machine was noisy"]), width=390)
        where = """{
            one.scrollIntoView({block: 'center'});
            const point = Chart.getChart(one).getDatasetMeta(4).data[0], box = one.getBoundingClientRect();
            return [box.x + point.x, box.y + point.y]; }"""
        self.browser.tap(*self.first("#tails figure:first-child canvas", where))
        self.settle()
        self.assertRegex(self.texts("#tails .tip")[0], r"^sockets/unixp50: .*Warning: the machine was noisy")
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 390)

    def test_a_saved_image_says_what_it_shows(self):
        self.show(*three_setups(), width=390)
        self.browser.evaluate(RECORD_TEXT)
        name, image = self.save("tails/Within a host/Save image")
        self.assertEqual(
            (name, struct.unpack(">II", image[16:24])), ("tails-of-latency-8-b-within-a-host.png", (1920, 1080))
        )
        written = " ".join(self.browser.evaluate("written"))
        for words in ("Tails of latency 8 B", "ucx/shm", "p99", "A test CPU", "payloads untouched", "Plain warning"):
            self.assertIn(words, written)

    def test_a_saved_table_has_every_row_as_numbers_and_no_formula(self):
        results = samples.run(sizes=tuple(2**power for power in range(25)), rounds=8, buckets=4)
        self.show(results, samples.verdicts())
        rows = self.table_of("throughput/Within a host/Save CSV")
        own = [one for one in results["cases"] if (one["suite"], one["locality"]) == ("throughput", "process")]
        for row, one in zip(rows, own, strict=True):
            self.assertEqual((row["Contender"], int(row["Size (B)"])), (one["via"], one["size"]))
            self.assertAlmostEqual(float(row["Figure (B/s)"]) / one["value"], 1, places=4)
            self.assertEqual(float(row["95% interval, to (B/s)"]), one["interval"][1])
            self.assertIn("payloads untouched", row["Measured on"])
        self.assertEqual(self.table_of("gate/Save CSV")[0]["Slowdown (%)"], "25")
        self.assertEqual({row["Figure, unit"] for row in self.table_of("answer/Save CSV")}, {"ns", "B/s"})
        self.show(samples.hostile(), samples.hostile())
        (row,) = self.table_of("latency/Within a host/Save CSV")
        self.assertEqual(row["Contender"], f"'{samples.HOSTILE}/x")

    def test_the_heat_map_is_read_by_keyboard_and_saved(self):
        self.show(samples.many_hosts(8), width=390)
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 390)
        self.focus("#links canvas")
        self.browser.press("ArrowRight")
        self.assertEqual(self.texts("#links .tip"), ["node0 → node1No figure: the connection was refused"])
        self.browser.press("ArrowRight", "ArrowDown")
        self.assertRegex(self.texts("#links .tip")[0], r"^node1 → node22\d\.\d µs3x the median link$")
        self.browser.evaluate(RECORD_TEXT)
        self.assertEqual(self.save("links/hetcomm/tcp/Save image")[0], "links-in-latency-8-b-hetcomm-tcp.png")
        self.assertRegex(" ".join(self.browser.evaluate("written")), "node7.*Sources down")

    def test_a_ring_is_drawn_at_a_regression_and_nowhere_else(self):
        self.show(*(samples.run(day, (8,), slowed=2 if day >= 2 else 1) for day in range(4)))
        ringed = """{
            const chart = Chart.getChart(one);
            const line = chart.data.datasets.findIndex((set) => set.label === 'hetcomm/shm');
            const pixels = one.getContext('2d').getImageData(0, 0, one.width, one.height).data;
            return chart.getDatasetMeta(line).data.map(({x, y}) => {
                const [red, green, , alpha] = pixels.subarray(4 * (Math.floor(y - 9) * one.width + Math.floor(x)));
                return alpha > 100 && red > 2 * green; }); }"""
        self.assertEqual(self.first("#trends figure:first-child canvas", ringed), [False, False, True, False])

    def test_a_live_gate_and_budgets_are_shown_as_hetbench_wrote_them(self):
        small = ["--via", "hetcomm/shm", "--suite", "latency", "--size", "8", "--wait", "adaptive"]
        # Too short for any verdict, however loaded the machine is.
        self.hetbench(
            "gate", "--baseline", HETBENCH, *small, "--time", "1ms", "--out", self.folder / "live.json", code=3
        )
        profile = self.folder / "budgets.toml"
        profile.write_text('[[budget]]\nsuite = "latency"\nvia = "hetcomm/shm"\nsize = 8\nat_most = "80ns"\n')
        run = samples.save(self.folder, "run", samples.run())
        self.hetbench("gate", run, "--profile", profile, "--out", self.folder / "budgets.json", code=1)
        self.show(width=390)
        self.assertLessEqual({"Gate: inconclusive", "Budgets: over budget"}, set(self.texts("#heading .pill")))
        gates = " ".join(self.texts("#gate figure"))
        self.assertRegex(gates, r"Two builds, interleaved, threshold \+5\.0% inconclusive")
        self.assertRegex(gates, r"over budgethetcomm/shmlatency 8 Bmedian80\.0 ns10\d ns")
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 390)


if __name__ == "__main__":
    unittest.main()

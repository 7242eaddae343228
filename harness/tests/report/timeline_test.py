"""The report's deadlines, latency over time and map of CPUs. Usage: timeline_test.py HETBENCH [TEST...]"""

import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import sample_results as samples
from report_test import InBrowser


class Page(InBrowser):
    def rows(self, section):
        return self.each(f"#{section} .sheet tbody tr", "[...one.children].map((cell) => cell.textContent)")

    def test_each_flows_worst_case_stands_against_its_deadline(self):
        self.show(samples.document([samples.flow("hetcomm/shm", 1, 2 << 20, 200, 5e6, 2e6, 0),
                                    samples.flow("hetcomm/shm", 2, 64, 5000, 5e5, 1e5, 0),
                                    samples.flow("sockets/tcp", 2, 64, 5000, 5e5, 2e6, 50)]))
        self.assertEqual([[points[0]["x"] for points in chart.values()] for chart in self.charts("deadlines")], [[1e5, 2e6], [2e6]])
        self.assertEqual([row[:6] for row in self.rows("deadlines")], [
            ["flow 64B@5kHz,deadline=500us", "hetcomm/shm", "met", "500 µs", "100 µs", "0.200×"],
            ["flow 64B@5kHz,deadline=500us", "sockets/tcp", "missed", "500 µs", "2.00 ms", "4.00×"],
            ["flow 2MiB@200Hz", "hetcomm/shm", "met", "5.00 ms", "2.00 ms", "0.400×"]])
        self.click("#filters button", "sockets/tcp")
        self.assertEqual(len(self.rows("deadlines")), 2)

    def test_spikes_are_marked_at_their_time_though_the_run_failed(self):
        failed = samples.watched() | {"status": "failed", "reason": samples.HOSTILE}
        del failed["value"], failed["interval"]
        for case in (samples.watched(), failed):
            self.show(samples.document([case]))
            (chart,) = self.charts("timeline")
            self.assertEqual([(point["x"], point["y"]) for point in chart["hetcomm/shm, spikes"]], [(3.5, 2e7)])
            self.assertEqual([point["x"] for point in chart["hetcomm/shm, longest"] if point["y"] == 2e7], [4])
            self.assertEqual(self.texts("#timeline .sheet h3"), ["The worst 1 of 7 spikes over 100 µs"])
            self.assertEqual(self.rows("timeline"), [["20.0 ms", "responder: preempted by another thread", "3.500 s",
                                                      "2025-01-01 00:00:03.500000", "20", "1 preemption, 20.0 ms queued"]])
            self.assertEqual(self.rows("deadlines")[0][2], "failed" if case is failed else "missed")
        self.assertIn(samples.HOSTILE, self.texts("#timeline")[0])

    def test_a_stretch_in_which_nothing_came_back_is_marked(self):
        case = samples.watched()
        timeline = case["timeline"]
        timeline["late"][1], timeline["p50_ns"][1], timeline["max_ns"][1] = timeline["offered"][1], 0, 0
        self.show(samples.document([case]))
        (chart,) = self.charts("timeline")
        self.assertEqual([point["x"] for point in chart["hetcomm/shm, nothing came back"]], [timeline["seconds"][1]])

    def test_the_map_of_any_machine_names_its_best_pair(self):
        for cpus, sample in [(2, None), (16, None), (256, 512)]:
            self.show(samples.document([samples.cpu_map(cpus, sample)]))
            (explanation,) = self.texts("#cores .lead p")
            self.assertIn("The best pair is CPUs 0 and 1 (shared L3 cache), at 20.0 ns", explanation)
            self.assertEqual("sample of 512" in explanation, sample is not None)
            self.assertEqual(sum(int(row[1]) for row in self.rows("cores")), sample or cpus * (cpus - 1) // 2)
            self.each("#cores canvas", "one.focus()")
            self.browser.press("ArrowRight")
            self.assertEqual(self.texts("#cores .tip > *"), ["CPU 0 ↔ CPU 1", "20.0 ns", "shared L3 cache", "The best pair"])


if __name__ == "__main__":
    unittest.main()

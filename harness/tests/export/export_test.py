"""The exports, against the real Prometheus and Pushgateway on loopback. Usage: export_test.py HETBENCH [TEST...]"""

import base64
import csv
import http.server
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.parse
import urllib.request
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))
import sample_results as samples

HETBENCH = Path(sys.argv.pop(1)).resolve()
DASHBOARDS = Path(__file__).parents[3] / "dashboards"
REAL_RUN = ["run", "--via", "hetcomm/shm,hetcomm/tcp,sockets/tcp", "--size", "8", "--wait", "adaptive", "--label", "board=rev2"]
WITH_FLOW = ["--suite", "latency,throughput,jitter,cores", "--flow", "8B@5kHz", "--spikes", "1ns", "--pairs", "1"]
os.environ["no_proxy"] = "127.0.0.1"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def fetch(url):
    with urllib.request.urlopen(url, timeout=60) as reply:
        return reply.read().decode()


def eventually(attempt):
    """What `attempt` returns, once that is something. A server that is starting may refuse at first."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if found := attempt():
                return found
        except OSError:
            pass
        time.sleep(0.2)
    raise AssertionError("it did not happen in two minutes")


def board_queries(board):
    """Of its panels and its annotations, by name."""
    queries = {panel["title"]: target["expr"] for panel in board["panels"] for target in panel.get("targets", [])}
    return queries | {note["name"]: note["expr"] for note in board["annotations"].get("list", [])}


class Base(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "results"
        self.folder.mkdir()

    def program(self, *words, code=0, **options):
        done = subprocess.run(words, capture_output=True, timeout=280, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def hetbench(self, *words, **options):
        return self.program(HETBENCH, *words, **options)

    def export(self, form, *documents):
        files = [samples.save(self.folder, str(index), one) for index, one in enumerate(documents)]
        return self.hetbench("export", *files, "--format", form).stdout

    def start(self, *words, **options):
        process = subprocess.Popen(words, **options)
        self.addCleanup(process.communicate, timeout=60)
        self.addCleanup(process.terminate)
        return process


class Formats(Base):
    def test_csv_has_the_figures_as_they_are_and_blanks_for_none(self):
        results = samples.run()
        results["cases"][0] = samples.without_figure(results["cases"][0], "skipped", "absent")
        rows = list(csv.DictReader(io.StringIO(self.export("csv", results), newline="")))
        self.assertEqual((rows[0]["status"], rows[0]["value"], rows[0]["p50_ns"]), ("skipped", "", ""))
        for row, one in zip(rows[1:], results["cases"][1:], strict=True):
            self.assertEqual((row["via"], int(row["size"]), row["metric"]), (one["via"], one["size"], one["metric"]))
            self.assertEqual(
                [float(row[name]) for name in ("value", one["metric"], "low", "high")],
                [one["value"], one["value"], *one["interval"]],
            )

    def test_csv_keeps_users_text_as_text(self):
        sound, failed = csv.DictReader(io.StringIO(self.export("csv", samples.hostile()), newline=""))
        self.assertEqual({sound["host"], sound["warnings"], failed["reason"]}, {"'" + samples.HOSTILE})
        for start in ("+", "-", "@", "\t=", " ="):
            (row,) = csv.DictReader(
                io.StringIO(
                    self.export("csv", samples.document([samples.case("latency", "a/b", 8, [1])], host=start + "1")),
                    newline="",
                )
            )
            self.assertEqual(row["host"], f"'{start}1")

    def test_gbench_has_a_repetition_for_each_round_and_a_time_for_a_rate(self):
        cases = [samples.case("latency", "a/b", 8, [90, 100, 140]), samples.case("throughput", "a/b", 4096, [4.096e9])]
        entries = json.loads(self.export("gbench", samples.document(cases)))["benchmarks"]
        self.assertEqual(
            [(one["run_type"], one["real_time"]) for one in entries],
            [("iteration", 90), ("iteration", 100), ("iteration", 140), ("aggregate", 100), ("iteration", 1000)],
        )
        self.assertEqual(entries[3]["name"], "latency/a/b/8/memory:host/wait:spin/touch:0/p50_ns_median")
        self.assertEqual((entries[4]["bytes_per_second"], entries[4]["items_per_second"]), (4.096e9, 1e6))

    def test_gbench_has_one_machine_and_names_the_others(self):
        for day, (host, cpus) in enumerate([("other", [0, 1]), ("bench", [2, 3]), ("bench", [0, 1]), ("bench", [0, 1])]):
            results = samples.document([samples.case("latency", f"a/{day}", 8, [day + 1])], day, host)
            results["context"]["pinning"] = cpus
            samples.save(self.folder, f"day{day}", results)
        samples.save(self.folder, "verdicts", samples.verdicts(day=9, host="third"))
        done = self.hetbench("export", self.folder, "--format", "gbench")
        self.assertEqual([one["real_time"] for one in json.loads(done.stdout)["benchmarks"]], [4, 3])
        self.assertEqual(re.findall(r"left out .*?(day\d)", done.stderr), ["day1", "day0"])

    def test_a_verdict_is_as_new_as_its_gate_and_not_its_run(self):
        text = self.export("prometheus", *samples.regated())
        self.assertEqual(re.findall(r'^hetbench_gate_verdict.*verdict="(.*)"} 1$', text, re.M), ["regression"])
        self.assertRegex(text, r"hetbench_gate_timestamp_seconds{.*} 1735948800\n")
        self.assertIn('verdict="regression"} 1 1735948800\n', self.export("openmetrics", *samples.regated()))

    def test_a_mean_stays_a_mean(self):
        text = self.export("prometheus", samples.imported(500))
        self.assertRegex(text, r'hetbench_latency_seconds{.*size="0",statistic="mean".*tool="osu".*} 5e-07')
        self.assertNotIn("p50", text + self.export("gbench", samples.imported(500)))

    def test_promtool_accepts_the_text_format(self):
        text = self.export("prometheus", samples.run(), samples.hostile(), samples.many_hosts(4), samples.imported(500))
        self.program("promtool", "check", "metrics", input=text.encode())
        self.assertRegex(text, r'hetbench_latency_seconds{.*source="node1",.*target="node2"')
        self.assertIn('hetbench_outlier_info{host="bench",source="node3"} 1', text)

    def test_the_newest_run_of_a_case_stands_alone(self):
        one = samples.case("latency", "a/b", 8, [100])
        other = samples.case("latency", "c/d", 8, [200])
        later = samples.document([samples.without_figure(one, "failed", "it crashed")], day=1)
        text = self.export("prometheus", later, samples.document([one, other]))
        self.assertEqual(re.findall(r'^hetbench_latency_seconds.*via="(.*?)"', text, re.M), ["c/d"])
        self.assertRegex(text, r'hetbench_case_failed{.*via="a/b".*} 1\n')

    def test_a_time_may_have_an_offset_and_must_be_a_time(self):
        results = samples.run(sizes=(8,))
        results["context"]["time"] = "2025-01-01 05:30:00.250+05:30"
        self.assertIn('hetbench_run_timestamp_seconds{host="bench"} 1735689600\n', self.export("prometheus", results))
        results["context"]["time"] = "01/02/2025"
        self.assertIn("context.time", self.hetbench("export", samples.save(self.folder, "bad", results), code=2).stderr)

    def test_out_is_written_whole_and_bad_usage_is_named(self):
        file = samples.save(self.folder, "run", samples.run())
        self.hetbench("export", file, "--out", self.scratch / "hetbench.prom")
        self.assertEqual((self.scratch / "hetbench.prom").read_text(), self.hetbench("export", file).stdout)
        for words, message in (
            (["export", file, "--format", "xml"], "openmetrics"),
            (["export", file, "--out", file], "would overwrite"),
            (["export", file, "--push", "ftp://127.0.0.1:1"], "bad --push"),
            (["export", file, "--push", "http://me:secret@127.0.0.1:1"], "HETBENCH_PUSH_PASSWORD"),
            (["export", self.folder / "absent.json"], "absent.json"),
            (["serve", self.folder / "absent", "--listen", "0"], "cannot list"),
            (["serve", self.folder, "--listen", "127.0.0.1:99999"], "bad --listen"),
        ):
            self.assertIn(message, self.hetbench(*words, code=2).stderr)

    def test_the_configuration_and_the_rules_pass_promtool(self):
        self.program("promtool", "check", "config", DASHBOARDS / "prometheus/prometheus.yml")
        self.program("promtool", "test", "rules", DASHBOARDS / "tests/rules_test.yml")


class Faults(Base):
    def mock_gateway(self, status):
        """Its URL, and the requests that it has had."""
        requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_PUT(self):
                requests.append(
                    (self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])).decode())
                )
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        return f"127.0.0.1:{server.server_port}", requests

    def test_a_run_is_saved_though_the_pushgateway_is_unreachable(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        out = self.folder / "run.json"
        done = self.hetbench(*REAL_RUN, "--suite", "latency", "--time", "100ms", "--push", url, "--out", out, code=1)
        self.assertEqual(done.stderr.count(f"cannot push to {url}"), 2, done.stderr)
        self.assertEqual({one["status"] for one in json.loads(out.read_text())["cases"]}, {"ok"})

    def test_a_silent_pushgateway_is_given_up_on(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        file = samples.save(self.folder, "run", samples.run())
        self.assertIn(
            "no answer in 4 s",
            self.hetbench("export", file, "--push", f"127.0.0.1:{silent.getsockname()[1]}", code=1).stderr,
        )

    def test_a_refusal_is_explained_and_a_password_comes_from_the_environment(self):
        url, requests = self.mock_gateway(401)
        file = samples.save(self.folder, "run", samples.run())
        login = os.environ | {"HETBENCH_PUSH_USER": "me", "HETBENCH_PUSH_PASSWORD": "word"}
        self.assertIn("HTTP 401", self.hetbench("export", file, "--push", f"{url}/behind/", env=login, code=1).stderr)
        ((path, headers, _),) = requests
        self.assertRegex(path, "^/behind/metrics/job/hetbench/")
        self.assertEqual(headers["Authorization"], "Basic " + base64.b64encode(b"me:word").decode())

    def test_a_run_publishes_as_it_goes(self):
        url, requests = self.mock_gateway(200)
        self.hetbench(*REAL_RUN, "--suite", "latency", "--time", "100ms", "--push", url)
        states = re.findall(r"^hetbench_run_incomplete.* (\d)$", "".join(body for _, _, body in requests), re.M)
        self.assertEqual((states[0], states[-1]), ("1", "0"))

    def test_serve_follows_its_folder_and_outlasts_a_corrupt_file(self):
        samples.save(self.folder, "good", samples.run())
        (self.folder / "corrupt.json").write_text('{"format": "hetbench-results", "ver')
        server = self.start(HETBENCH, "serve", self.folder, "--listen", "0", stderr=subprocess.PIPE, text=True)
        self.assertIn("corrupt.json", server.stderr.readline())
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", server.stderr.readline())[0]
        text = fetch(url)
        self.program("promtool", "check", "metrics", input=text.encode())
        self.assertIn('hetbench_served_files{state="unreadable"} 1', text)
        self.assertIn('via="hetcomm/shm"', text)
        self.assertIn("in use", self.hetbench("serve", self.folder, "--listen", url.split("/")[2], code=2).stderr)

        samples.save(self.folder, "corrupt", samples.verdicts())
        (self.folder / "good.json").unlink()
        text = fetch(url)
        self.assertIn('hetbench_served_files{state="unreadable"} 0', text)
        self.assertIn("hetbench_gate_verdict", text)
        self.assertNotIn("hetbench_latency_seconds", text)
        shutil.rmtree(self.folder)
        self.assertIn('hetbench_served_files{state="unreadable"} 1', fetch(url))
        server.send_signal(signal.SIGTERM)
        self.assertEqual(server.wait(60), 0)


class Prometheus(Base):
    def start_servers(self):
        """By the script that users run, but scraping more often."""
        copy = shutil.copytree(
            DASHBOARDS, self.scratch / "dashboards", ignore=shutil.ignore_patterns("grafana", "report")
        )
        configuration = copy / "prometheus/prometheus.yml"
        configuration.write_text(configuration.read_text().replace("15s", "1s"))
        ports = dict(zip(("PROMETHEUS_PORT", "PUSHGATEWAY_PORT", "HETBENCH_PORT"), map(str, free_ports(3))))
        places = {"HETBENCH": str(HETBENCH), "HETBENCH_PROMETHEUS_STATE": str(self.scratch / "build/prometheus")}
        self.start(copy / "start", self.folder, env=os.environ | ports | places)
        self.api = f"http://127.0.0.1:{ports['PROMETHEUS_PORT']}/api/v1"
        self.gateway = f"http://127.0.0.1:{ports['PUSHGATEWAY_PORT']}"
        eventually(lambda: fetch(f"{self.gateway}/-/ready"))

    def ask(self, what, **arguments):
        return json.loads(fetch(f"{self.api}/{what}?{urllib.parse.urlencode(arguments)}"))["data"]

    def query(self, expression, **more):
        return self.ask("query", query=expression, **more)["result"]

    def check_boards(self, results):
        """Runs every query of every board, with each menu set as Grafana would set it."""
        answers = {}
        files = sorted((DASHBOARDS / "grafana/boards").glob("*.json"))
        self.assertEqual(len(files), 3)
        for file in files:
            board = json.loads(file.read_text())
            values = {"__interval": "2m"}
            fill = lambda text: re.sub(r"\$(\w+)", lambda name: values[name[1]], text)
            for variable in board["templating"]["list"]:
                if variable["type"] == "query":
                    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
                    options = self.ask(f"label/{label}/values", **{"match[]": fill(selector)})
                    self.assertNotEqual(options, [], variable["query"])
                    values[label] = variable.get("allValue", options[0])
            for title, expression in board_queries(board).items():
                with self.subTest(board=file.name, panel=title):
                    answers[title] = self.query(fill(expression))
                    self.assertNotEqual(answers[title], [])
                    now = time.time()
                    self.assertNotEqual(
                        self.ask("query_range", query=fill(expression), start=now - 600, end=now + 1, step=1)["result"],
                        [],
                    )

        cases = {one["suite"]: one for one in results["cases"] if one["via"] == "hetcomm/tcp"}
        sampled = max((one for one in results["cases"] if one["suite"] == "latency"), key=lambda one: one["samples"])
        ratio = lambda suite: cases[suite]["ratios"]["sockets/tcp"]["value"]
        for title, labels, expected in (
            ("Latency", {}, cases["latency"]["value"] / 1e9),
            ("Median latency", {}, cases["latency"]["value"] / 1e9),
            ("p99.9", {"via": sampled["via"]}, sampled["metrics"]["p999_ns"] / 1e9),
            ("Data rate", {}, cases["throughput"]["value"]),
            ("Messages a second", {}, cases["throughput"]["metrics"]["messages_per_second"]),
            ("Late", {}, cases["jitter"]["metrics"]["late"] / cases["jitter"]["metrics"]["offered"]),
            ("Worst case over deadline", {}, cases["flows"]["metrics"]["max_ns"] / 200e3),
            ("The best pairs", {}, cases["cores"]["metrics"]["best_pair_ns"] / 1e9),
            ("Spikes so far", {}, cases["jitter"]["metrics"]["spikes"]),
            ("hetcomm against its baselines", {"suite": "latency"}, ratio("latency")),
            ("hetcomm against its baselines", {"suite": "throughput"}, 1 / ratio("throughput")),
        ):
            wanted = ({"via": "hetcomm/tcp"} | labels).items()
            (value,) = [float(one["value"][1]) for one in answers[title] if wanted <= one["metric"].items()]
            self.assertAlmostEqual(value, expected, delta=expected * 1e-12, msg=title)
        for title, expected in (
            ("Regressions", "1"),
            ("Broken budgets", "0"),
            ("Broken rules", "1"),
            ("Failed cases", "0"),
        ):
            self.assertEqual(answers[title][0]["value"][1], expected, title)
        self.assertEqual(answers["Runs"][0]["metric"]["commit"], results["context"]["commit"])
        self.assertEqual(answers["Runs"][0]["metric"]["labels"], "board=rev2")
        self.assertEqual([one["metric"] for one in answers["Labels"]], [{"key": "board", "value": "rev2"}])
        self.assertEqual(answers["First bad runs"][0]["metric"]["commit"], "bad")
        (benchmark,) = answers["Time of each benchmark"]
        self.assertAlmostEqual(float(benchmark["value"][1]), 250e-9, delta=5e-9)
        eventually(lambda: self.query('ALERTS{alertname="HetbenchRegression", alertstate="firing"}'))

    def measure(self, folder, *more):
        """A real run, and verdicts for its host."""
        # A percentile needs samples, of which a loaded machine gives few.
        for seconds in (2, 6, 18, 54):
            self.hetbench(*REAL_RUN, *WITH_FLOW, "--time", f"{seconds}s", "--out", self.scratch / "trial.json", *more)
            results = json.loads((self.scratch / "trial.json").read_text())
            figures = {(one["suite"], name) for one in results["cases"] for name in one["metrics"]}
            if {("latency", "p999_ns"), ("jitter", "p99_ns")} <= figures:
                break
        (self.scratch / "trial.json").rename(folder / "run.json")
        verdicts = samples.verdicts(host=results["context"]["host"])
        verdicts["cases"] = samples.benchmarks({"BM_Sort/8": 250})["cases"]
        del verdicts["context"]["time"]  # Otherwise, pushing it would replace the facts of the real run.
        return results, samples.save(folder, "verdicts", verdicts)

    def test_every_panel_has_data_by_scrape(self):
        self.start_servers()
        results, _ = self.measure(self.folder)
        eventually(lambda: self.query("hetbench_gate_verdict"))
        self.check_boards(results)

    def test_every_panel_has_data_by_push(self):
        self.start_servers()
        results, verdicts = self.measure(self.scratch, "--push", self.gateway)
        self.hetbench("export", verdicts, "--push", self.gateway)
        eventually(lambda: self.query("hetbench_validation_checks{via='hetcomm/tcp'}"))
        self.check_boards(results)

        # A push replaces its own suite's figures, and no other's.
        results["cases"] = [
            samples.without_figure(one, "failed", "it crashed") for one in results["cases"] if one["suite"] == "latency"
        ]
        self.hetbench("export", samples.save(self.scratch, "later", results), "--push", self.gateway)
        self.assertEqual(
            set(re.findall(r'^hetbench_latency_seconds.*suite="(\w+)"', fetch(f"{self.gateway}/metrics"), re.M)),
            {"jitter", "flows", "cores"},
        )

    def test_users_text_arrives_whole_by_scrape_push_and_backfill(self):
        file = samples.save(self.folder, "hostile", samples.hostile())
        history = [
            samples.save(self.scratch / "old", str(day), samples.run(day, sizes=(8,), slowed=day + 1))
            for day in range(3)
        ]
        self.hetbench("export", file, *history, "--format", "openmetrics", "--out", self.scratch / "history")
        self.program(
            "promtool",
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            self.scratch / "history",
            self.scratch / "build/prometheus/data",
        )
        self.start_servers()
        self.hetbench("export", file, "--push", self.gateway)

        found = eventually(lambda: len(series := self.query("hetbench_latency_seconds")) == 2 and series)
        new_year, day = 1735689600, 86400
        found += self.query("hetbench_latency_seconds{via=~'(?s)=.*'}", time=new_year + day)
        self.assertEqual(
            [(one["metric"]["host"], one["metric"]["memory"]) for one in found], [(samples.HOSTILE,) * 2] * 3
        )
        (line,) = self.query("hetbench_latency_seconds{via='hetcomm/shm'}[1w]", time=new_year + 3 * day)
        self.assertEqual(
            [(when, round(float(value) * 1e7)) for when, value in line["values"]],
            [(new_year + at * day, at + 1) for at in range(3)],
        )


if __name__ == "__main__":
    unittest.main()

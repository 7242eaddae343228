"""Made-up results documents, whose right answers are known, for the tests of the report and the exports."""

import json
import math
import random
import statistics
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HOSTILE = "=1+1 \"a\" 'b' </script><script>window.injected=1</script><!-- \\ {x}/\n<img src=x> é"

# The median at 8 B, in nanoseconds.
LATENCIES = {
    "floor/shm": 70,
    "hetcomm/shm": 100,
    "ucx/shm": 200,
    "mpi/shm": 280,
    "sockets/unix": 2500,
    "sockets/udp": 3500,
    "sockets/tcp": 5000,
    "hetcomm/tcp": 5000,
    "mpi/tcp": 6500,
    "ucx/tcp": 7000,
}
BASELINES = {"hetcomm/shm": "ucx/shm", "hetcomm/tcp": "sockets/tcp"}


def estimate(values: list[float]) -> Json:
    ordered = sorted(values)
    cut = max(0, math.floor(len(values) / 2 - math.sqrt(len(values))) - 1)
    interval = {"interval": [ordered[cut], ordered[-1 - cut]]} if len(values) >= 6 else {}
    return {"value": statistics.median(values), **interval}


def case(suite: str, via: str, size: int, rounds: list[float], **more: Any) -> Json:
    metric = "bytes_per_second" if suite == "throughput" else "p50_ns"
    figure = estimate(rounds)
    return {
        "suite": suite,
        "via": via,
        "size": size,
        "memory": "host",
        "locality": "host" if via.endswith(("tcp", "udp")) else "process",
        "wait": "spin",
        "touch": False,
        "status": "ok",
        "warnings": [],
        "metric": metric,
        **figure,
        "rounds": rounds,
        "samples": 1000 * len(rounds),
        "metrics": {metric: figure["value"], **({"lost": 0} if via.endswith("udp") else {})},
        **more,
    }


def histogram(median: float, buckets: int, samples: int) -> Json:
    counts = [1] * buckets
    counts[0] += samples - buckets
    return {"lower_ns": [median * 1.0078125**step for step in range(buckets)], "counts": counts}


def document(cases: list[Json], day: int = 0, host: str = "bench", **more: Any) -> Json:
    time = datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=day)
    commit = f"{random.Random(day).getrandbits(48):012x}"
    context = {"host": host, "cpu": "A test CPU", "commit": commit, "time": f"{time:%FT%TZ}", "pinning": [0, 1]}
    return {"format": "hetbench-results", "version": 1, "context": context, "cases": cases, **more}


def run(
    day: int = 0, sizes: tuple[int, ...] = (8, 4096), rounds: int = 30, slowed: float = 1, buckets: int = 300
) -> Json:
    """Latency and throughput of every contender. `slowed` applies to the latency of hetcomm/shm at 8 B."""
    noise = random.Random(day)
    cases: list[Json] = []
    for suite in ("latency", "throughput"):
        for size in sizes:
            group = {}
            for via, least in LATENCIES.items():
                time = (least + size * math.log(least) / 100) * (
                    slowed if (suite, via, size) == ("latency", "hetcomm/shm", 8) else 1
                )
                times = [time * noise.gauss(1, 0.01) for _ in range(rounds)]
                if via == "hetcomm/tcp":
                    # A tie by construction: slower than its baseline in every other round.
                    times = [time * (1.05 if index % 2 else 0.95) for index in range(rounds)]
                if suite == "latency":
                    group[via] = case(suite, via, size, times, histogram=histogram(time, buckets, 1000 * rounds))
                else:
                    group[via] = case(suite, via, size, [size * 1e9 / one for one in times])
            for via, baseline in BASELINES.items():
                ratio = estimate([one / other for one, other in zip(group[via]["rounds"], group[baseline]["rounds"])])
                group[via] |= {"baseline": baseline, "ratios": {baseline: ratio}}
            cases += group.values()
    return document(cases, day)


def without_figure(one: Json, status: str, reason: str) -> Json:
    kept = ("suite", "via", "size", "memory", "locality", "wait", "touch", "warnings", "source", "target")
    return {key: one[key] for key in kept if key in one} | {"status": status, "reason": reason}


def imported(mean_ns: float) -> Json:
    """As `hetbench import` gives it, with a mean and next to no context."""
    about = {"tool": "osu", "metric": "mean_ns", "wait": "unknown"}
    cases = [
        case("latency", "mpi/shm", size, [mean_ns + size], metrics={"mean_ns": mean_ns + size}, **about)
        for size in (0, 8, 4096)
    ]
    return document(cases) | {"context": {}}


def benchmarks(times: dict[str, float], day: int = 0, host: str = "bench") -> Json:
    """The user's own, with these times in nanoseconds."""
    noise = random.Random(day)
    about = {"wait": "unknown", "locality": "unknown", "tool": "Google Benchmark", "metric": "time_ns"}
    cases = []
    for name, time in times.items():
        one = case("gbench", "user/program", 0, [time * noise.gauss(1, 0.005) for _ in range(8)], name=name, **about)
        cases.append(one | {"metrics": {"time_ns": one["value"]}})
    return document(cases, day, host)


def many_hosts(count: int) -> Json:
    """node1 to node2 is three times slower than the rest, node0 to node1 failed, and the last host is slow."""
    noise = random.Random(count)
    hosts = [f"node{index}" for index in range(count)]
    cases = []
    for via, time in (("hetcomm/tcp", 9000), ("mpi/tcp", 12000)):
        for place, source in enumerate(hosts):
            for target in hosts[place + 1 :]:
                factor = 3 if (source, target) == ("node1", "node2") else 2 if target == hosts[-1] else 1
                rounds = [time * factor * noise.gauss(1, 0.05) for _ in range(8)]
                cases.append(case("latency", via, 8, rounds, source=source, target=target))
    cases[0] = without_figure(cases[0], "failed", "the connection was refused")
    outliers = [
        {"source": "node1", "target": "node2", "reason": "3x the median link"},
        {"source": hosts[-1], "reason": "all its links are slow"},
    ]
    return document(cases, outliers=outliers)


def flow(via: str, number: int, size: int, rate: float, deadline_ns: float, worst_ns: float, late: int) -> Json:
    """Ten rounds of a second each, of which the fourth has the worst case and all that are late."""
    one = case("flows", via, size, [deadline_ns / 10] * 10, flow=number)
    one["metrics"] |= {"offered_per_second": rate, "deadline_ns": deadline_ns, "offered": 10 * rate, "late": late}
    one["metrics"] |= {"max_ns": worst_ns}
    one["timeline"] = {
        "seconds": list(range(1, 11)),
        "offered": [rate] * 10,
        "late": [late if second == 3 else 0 for second in range(10)],
        "p50_ns": one["rounds"],
        "max_ns": [worst_ns if second == 3 else deadline_ns / 5 for second in range(10)],
    }
    return one


def watched() -> Json:
    """A continuous case, whose responder was preempted for 20 ms after 3.5 s."""
    one = flow("hetcomm/shm", 1, 8, 1000, 1e5, 2e7, 20)
    one["suite"] = "jitter"
    del one["flow"]
    one["metrics"] |= {"spikes": 7, "spike_threshold_ns": 1e5}
    sides = [{"window_ns": 21e6, "running_ns": 21e6}, {"window_ns": 21e6, "preemptions": 1, "queued_ns": 2e7}]
    about = {"time": "2025-01-01T00:00:03.500000Z", "unix_seconds": 1735689603.5, "cause": "preempted"}
    return one | {"spikes": [{"seconds": 3.5, "length_ns": 2e7, "messages": 20, "sides": sides, **about}]}


def cpu_map(cpus: int, sample: int | None = None) -> Json:
    """In clusters of eight, at 50 ns within one and 150 ns between two. CPUs 0 and 1 take 20 ns."""
    noise = random.Random(cpus)
    pairs = [(first, second) for second in range(cpus) for first in range(second)]
    if sample is not None:
        pairs = [pairs[0], *noise.sample(pairs[1:], sample - 1)]

    def measured(first: int, second: int) -> Json:
        distance, time = ("shared L3 cache", 50) if first // 8 == second // 8 else ("other NUMA node", 150)
        return {"cpus": [first, second], "distance": distance, "p50_ns": 20 if second == 1 else time + 9 * noise.random()}

    return case("cores", "floor/shm", 8, [100.0] * 6, cpu_pairs=[measured(*pair) for pair in pairs])


def verdicts(day: int = 1, host: str = "bench", detail: str = "a message came twice") -> Json:
    """A gate that found one regression, and a validation with one failure."""
    key = {
        "suite": "latency",
        "via": "hetcomm/shm",
        "memory": "host",
        "wait": "spin",
        "metric": "p50_ns",
        "reference": 100,
    }
    judged = [
        key | {"size": 8, "verdict": "regression", "value": 125, "slowdown": {"value": 1.25, "interval": [1.2, 1.3]}}
        | {"first_bad": {"file": "bad.json", "commit": "bad"}, "last_good": {"file": "good.json"}, "bad_runs": 1},
        key | {"size": 64, "verdict": "pass", "value": 101, "slowdown": {"value": 1.01, "interval": [0.99, 1.03]}},
    ]
    gate = {"form": "live", "threshold": 0.05, "verdict": "regression", "cases": judged, "notes": [detail]}
    checks = [
        {"name": f"{rule}/{via}", "rule": rule, "via": via, "memory": "host", "verdict": "pass", "seconds": 0.1}
        for via in ("hetcomm/shm", "hetcomm/tcp")
        for rule in ("R1", "R2", "R10")
    ]
    checks[-1] |= {"verdict": "fail", "detail": detail}
    return document([], day, host, gate=gate, validation=checks)


def regated() -> list[Json]:
    """A pass on a later run, and the regression that a gate found a day after it, on an earlier run."""
    passed, regressed = verdicts(day=2), verdicts(day=1)
    passed["gate"] |= {"verdict": "pass", "cases": passed["gate"]["cases"][1:]}
    regressed["context"]["gate_time"] = "2025-01-04T00:00:00Z"
    return [regressed, passed]


def hostile() -> Json:
    """HOSTILE wherever a user's text can go."""
    results = verdicts(host=HOSTILE, detail=HOSTILE)
    named = {"memory": HOSTILE, "warnings": [HOSTILE], "spans": HOSTILE}
    sound = case("latency", f"{HOSTILE}/x", 8, [100.0] * 6, **named)
    results["cases"] = [sound, without_figure(sound | {"via": "mpi/shm"}, "failed", HOSTILE)]
    results["context"] |= {"cpu": HOSTILE, "commit": HOSTILE, "libraries": {HOSTILE: HOSTILE}}
    return results


def save(folder: Path, name: str, results: Json) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{name}.json"
    file.write_text(json.dumps(results))
    return file

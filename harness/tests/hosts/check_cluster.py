"""The checks of ci/check-cluster. Arguments: hetbench, and the names of the checks."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lab

HETBENCH = str(Path(sys.argv[1]).resolve())
BRIEF = ["--suite", "latency", "--size", "8", "--wait", "adaptive"]


def require(condition: object, claim: str) -> None:
    print("ok:" if condition else "FAILED:", claim, flush=True)
    if not condition:
        sys.exit(1)


def start_slurm(hosts: list[str], folder: Path) -> None:
    """Every file and socket is in `folder` or in the lab's own /run."""
    nodes = "".join(f"NodeName={host} NodeAddr={lab.address_of(host)} CPUs={os.cpu_count()}\n" for host in hosts)
    (folder / "slurm.conf").write_text(
        f"ClusterName=lab\nSlurmctldHost=head(10.77.0.1)\nSlurmUser=root\nAuthInfo=socket={folder}/munge\n"
        f"StateSaveLocation={folder}/state\nSlurmdSpoolDir={folder}/spool-%n\nSlurmdLogFile={folder}/%n.log\n"
        f"SlurmctldLogFile={folder}/head.log\nSlurmdPidFile={folder}/%n.pid\nSlurmctldPidFile={folder}/head.pid\n"
        "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nSelectType=select/cons_tres\nMpiDefault=none\n"
        f"SlurmdParameters=config_overrides\n{nodes}PartitionName=all Nodes=ALL Default=YES\n"
    )
    (folder / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 head\n" + "".join(f"{lab.address_of(host)} {host}\n" for host in hosts))
    # Nothing here uses control groups, but slurmd will not start unless it can tell which kind there is.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    lab.shell(
        f"cd {folder}; mount --bind hosts /etc/hosts; hostname head; mkdir state; mungekey --keyfile {folder}/key; "
        f"munged --force --key-file {folder}/key --socket {folder}/munge --pid-file {folder}/munge.pid "
        f"--log-file {folder}/munge.log --seed-file {folder}/seed; slurmctld"
    )
    for host in hosts:
        lab.shell(f"mkdir {folder}/spool-{host}; unshare --uts sh -c 'hostname {host}; slurmd -N {host} || ! cat {folder}/{host}.log'", host)

    def all_idle() -> bool:
        states = subprocess.run(["sinfo", "-hNo", "%t"], capture_output=True, text=True, check=False).stdout
        return states.split() == ["idle"] * len(hosts)

    require(lab.wait_until(all_idle, 60), "Slurm has started")


def check_slurm(hosts: list[str], folder: Path) -> None:
    start_slurm(hosts[:4], folder)

    def allocated(nodes: int, *arguments: str) -> list[str]:
        return ["salloc", "--quiet", f"--nodes={nodes}", "--exclusive", HETBENCH, *arguments]

    for nodes, vias in ((2, "hetcomm/tcp,sockets/udp,mpi/tcp,ucx/tcp"), (4, "hetcomm/tcp")):
        results = json.loads(subprocess.check_output(allocated(nodes, "run", "--via", vias, *BRIEF, "--time", "2s", "--out", "-")))
        links = {(case["source"], case["target"]) for case in results["cases"] if case["status"] == "ok"}
        require(len(links) == nodes * (nodes - 1) // 2, f"an allocation of {nodes} nodes gives every pair")
        require(all(facts["host"] == name for name, facts in results["hosts"].items()), "each worker ran on its own node")
    subprocess.run(allocated(2, "validate", "--via", "hetcomm/tcp", "--only", "R3."), check=True)

    with subprocess.Popen(allocated(2, "run", "--via", "hetcomm/tcp,mpi/tcp", "--time", "5min"), stderr=subprocess.DEVNULL):
        require(lab.wait_until(lambda: lab.running("hetbench-worker-mpi mpi/tcp 1"), 60), "a long run has started")
        time.sleep(1)
        for process in Path("/proc").glob("[0-9]*"):
            if (process / "cmdline").read_text().startswith(f"{HETBENCH}\0run"):
                os.kill(int(process.name), 9)
    require(lab.wait_until(lambda: not lab.running(" worker ") + lab.running("hetbench-worker")), "no worker outlives its controller")


def check_scale(hosts: list[str], folder: Path) -> None:
    sizes = []
    for count in (16, 32, 64):
        out = folder / f"{count}.json"
        began = time.monotonic()
        command = [HETBENCH, "run", "--hosts", ",".join(hosts[:count]), "--launcher", lab.LAUNCHER, "--via", "hetcomm/tcp"]
        with subprocess.Popen([*command, *BRIEF, "--time", "1s", "--out", out], stderr=subprocess.DEVNULL) as run:
            # The peak of the controller or of any one worker, whichever is larger.
            _, status, usage = os.wait4(run.pid, 0)
        pairs = sum(case["status"] == "ok" for case in json.loads(out.read_text())["cases"])
        require(status == 0 and pairs == count * (count - 1) // 2, f"{count} hosts give {pairs} pairs")
        sizes.append((out.stat().st_size, usage.ru_maxrss * 1024))
        print(f"{time.monotonic() - began:.0f} s, results {sizes[-1][0] / 1e6:.2f} MB, memory {sizes[-1][1] / 1e6:.1f} MB")
    for (results, memory), (more_results, more_memory) in zip(sizes, sizes[1:]):
        require(more_memory / memory <= more_results / results,
                f"memory grew {more_memory / memory:.2f}x as the results grew {more_results / results:.2f}x")


def main() -> None:
    lab.enter()
    hosts = lab.make_hosts(64)
    checks = {"slurm": check_slurm, "scale": check_scale}
    for name in sys.argv[2:] or checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](hosts, Path(folder))


if __name__ == "__main__":
    main()

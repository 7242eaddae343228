"""Test hosts: network namespaces on a bridge, inside namespaces of the lab's own, so that nothing outlives it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

SUBNET = "10.77.0.0/16"
LAUNCHER = "ip netns exec {host}"


def enter() -> None:
    """Runs this script again as the first process of new process, mount, host name and network namespaces."""
    if os.getpid() == 1:
        os.environ["PATH"] += ":/usr/sbin:/sbin"
        shell("mount -t tmpfs lab /run && mount -t tmpfs lab /dev/shm")
        return
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    os.execvp("unshare", ["unshare", *user, "--net", "--uts", "--pid", "--mount-proc", "--kill-child", sys.executable, *sys.argv])


def is_real_root() -> bool:
    return Path("/proc/self/uid_map").read_text().split()[2] != "1"


def shell(script: str, host: str = "") -> None:
    subprocess.run([*(["ip", "netns", "exec", host] if host else []), "sh", "-ec", script], check=True)


def address_of(host: str) -> str:
    number = int(host[1:])
    return f"10.77.{1 + number // 250}.{1 + number % 250}"


def wait_until(condition: Callable[[], object], seconds: float = 30) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(condition())


def make_hosts(count: int) -> list[str]:
    """h0, h1 and so on. They know each other's hardware addresses, since the kernel's table holds few that it learns."""
    hosts = [f"h{number}" for number in range(count)]
    script = ["link set lo up", "link add name lab type bridge", "addr add 10.77.0.1/16 dev lab", "link set lab up"]
    hardware = {host: f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}" for number, host in enumerate(hosts)}
    for host in hosts:
        script += [
            f"netns add {host}",
            f"link add name to-{host} type veth peer name net-{host} address {hardware[host]} netns {host}",
            f"link set to-{host} master lab up",
        ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(script), text=True, check=True)
    for host in hosts:
        script = ["link set lo up", f"addr add {address_of(host)}/16 dev net-{host}", f"link set net-{host} up"]
        script += [f"neigh add {address_of(other)} lladdr {hardware[other]} dev net-{host}" for other in hosts if other != host]
        subprocess.run(["ip", "-n", host, "-batch", "-"], input="\n".join(script), text=True, check=True)
    return hosts


def drop(host: str, source: str, percent: int, spare_handshakes: bool = False) -> None:
    """`host` loses that share of the packets from `source`. A few losses in a row can outlast a handshake's timeout."""
    spared = "nft add rule ip lab in ip protocol tcp ip length '<' 300 accept; " if spare_handshakes else ""
    chance = "" if percent == 100 else f"numgen random mod 100 '<' {percent}"
    shell(
        "nft add table ip lab; nft add chain ip lab in '{ type filter hook input priority 0; }'; "
        f"{spared}nft add rule ip lab in ip saddr {address_of(source)} {chance} drop",
        host,
    )


def slow(host: str, target: str, rate: str) -> None:
    """What `host` sends to `target` is held to `rate`, as in "100mbit"."""
    device = f"dev net-{host}"
    shell(
        f"tc qdisc add {device} root handle 1: htb; tc class add {device} parent 1: classid 1:1 htb rate {rate} quantum 60000; "
        f"tc filter add {device} parent 1: u32 match ip dst {address_of(target)} flowid 1:1",
        host,
    )


def mend(host: str) -> None:
    shell(f"nft flush ruleset; tc qdisc del dev net-{host} root 2>/dev/null || true", host)


def start_sshd(hosts: list[str], folder: Path) -> Path:
    """Returns ssh's configuration. The alias `locked` leads to the first host as well, but must give a password."""
    Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "banner").write_text("Authorised use only.\n" * 50)
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\nPidFile none\n"
        f"PermitRootLogin yes\nBanner {folder}/banner\nSetEnv HOME={folder} XDG_CACHE_HOME={folder}/cache\n"
    )
    # The login shell chatters on standard output, as many do.
    (folder / ".bashrc").write_text("printf 'Welcome!\\nNo newline here: '\n")
    client = "Host locked\n  HostName 10.77.1.1\n  PubkeyAuthentication no\nHost gone\n  HostName 10.77.200.1\n"
    for host in hosts:
        shell(f"/usr/sbin/sshd -f {folder}/sshd_config -o ListenAddress={address_of(host)} -E {folder}/sshd.log", host)
        client += f"Host {host}\n  HostName {address_of(host)}\n"
    client += (
        f"Host *\n  IdentityFile {folder}/user_key\n  StrictHostKeyChecking no\n  UserKnownHostsFile /dev/null\n"
        "  KexAlgorithms curve25519-sha256\n"
    )
    (folder / "ssh_config").write_text(client)
    return folder / "ssh_config"


def running(word: str) -> list[str]:
    """The command lines, in this lab, that have `word`."""
    lines = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            lines.append((process / "cmdline").read_text().replace("\0", " "))
        except OSError:
            continue
    return [line for line in lines if word in line]

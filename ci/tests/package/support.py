"""What the tests of installing, including and cross-compiling have in common."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "docs"))
import manual

ROOT = Path(__file__).resolve().parents[3]
Command = Sequence[str | Path]


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{' '.join(map(str, command))} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def without(build: Path) -> list[str | Path]:
    """Runs the command after it with an empty folder mounted over the sources, and over `build`."""
    return ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--mount", "sh", "-ec",
            'cd /; for tree in "$0" "$1"; do [ ! -d "$tree" ] || mount -t tmpfs none "$tree"; done; shift; exec "$@"', build, ROOT]


def files_under(folder: Path) -> set[str]:
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if not file.is_dir()}


def copy_outside_project(folder: Path) -> Path:
    shutil.copytree(ROOT / "ci/tests/package/outside", folder, dirs_exist_ok=True)
    for name in ("counter", "hello_client", "hello_server"):
        shutil.copy(ROOT / f"api/examples/{name}.cpp", folder)
    return folder


def write_manuals_contender(folder: Path) -> Path:
    """The project that docs/how-to/own-library.md begins with, word for word."""
    folder.mkdir()
    blocks = list(manual.blocks_of(ROOT / "docs/how-to/own-library.md"))
    for name, language in (("mine.cpp", "cpp"), ("CMakeLists.txt", "cmake")):
        (folder / name).write_text(next(block.code for block in blocks if block.language == language))
    return folder


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def converse(server: Command, client: Command, address: str) -> tuple[str, str]:
    """What each of two programs prints, when both are given the address."""
    with subprocess.Popen([*server, address], stdout=subprocess.PIPE, text=True) as process:
        try:
            answer = run(*client, address)
            heard = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    if process.returncode != 0:
        raise AssertionError(f"{server} gave {process.returncode}")
    return heard, answer

"""The build backend that pip calls (PEP 517): CMake builds the library and the extension, and this packs them.

It needs nothing but the standard library, so it works in any environment without an index. CMAKE_ARGS in the
environment adds options for CMake.
"""

import base64
import hashlib
import importlib
import importlib.util
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("CMakeLists.txt", "CHANGELOG.md", "README.md", "pyproject.toml", "api", "impl", "ci/cmake", "ci/package")


def version() -> str:
    return str(re.findall(r"project\(hetcomm VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def metadata() -> bytes:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", f"Name: {project['name']}", f"Version: {version()}",
             f"Summary: {project['description']}", f"Requires-Python: {project['requires-python']}"]
    for extra, packages in project["optional-dependencies"].items():
        lines += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {name}; extra == "{extra}"' for name in packages)]
    return "\n".join([*lines, ""]).encode()


def wheel_tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}{sys.abiflags}-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"


def build_into(prefix: Path) -> None:
    if shutil.which("cmake") is None:
        sys.exit("hetcomm needs CMake 3.25 or later to build: install cmake")
    build = ROOT / "build-wheel"
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=hetcomm/lib", "-DHETCOMM_PYTHON=ON",
               f"-DPython_EXECUTABLE={sys.executable}",
               *(f"-DHETCOMM_{part}=OFF" for part in ("HARNESS", "CONFORMANCE", "EXAMPLES", "FORTRAN"))]
    if importlib.util.find_spec("pybind11") is not None:
        options.append(f"-DCMAKE_INCLUDE_PATH={importlib.import_module('pybind11').get_include()}")
    options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    commands = [["--fresh", "-S", str(ROOT), "-B", str(build), *options],
                ["--build", str(build), "--parallel", jobs, "--target", "hetcomm_python", "hetcomm_c"],
                *(["--install", str(build), "--prefix", str(prefix), "--strip", "--component", component]
                  for component in ("library", "python"))]
    for command in commands:
        if subprocess.run(["cmake", *command], env=os.environ | {"DESTDIR": ""}, check=False).returncode != 0:
            sys.exit(f"cmake {command[0]} failed; its own message is above")


def package_files(prefix: Path) -> dict[str, bytes]:
    """A wheel has no links, so the library goes in once, under the name of the link by which it is loaded."""
    files = sorted(file for file in (prefix / "hetcomm").rglob("*") if file.is_file())
    linked = {file.resolve() for file in files if file.is_symlink()}
    return {str(file.relative_to(prefix)): file.read_bytes() for file in files
            if file not in linked and not file.name.startswith("libhetcomm-c.")}


def record_of(files: dict[str, bytes]) -> str:
    digests = (base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode() for data in files.values())
    return "".join(f"{name},sha256={digest},{len(data)}\n" for (name, data), digest in zip(files.items(), digests))


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        build_into(Path(prefix).resolve())
        files = package_files(Path(prefix).resolve())
    info = f"hetcomm-{version()}.dist-info"
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/NOTICE"] = (ROOT / "ci/package/NOTICE").read_bytes()
    files[f"{info}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: hetcomm\nRoot-Is-Purelib: false\n"
                              f"Tag: {wheel_tag()}\n").encode()
    files[f"{info}/RECORD"] = f"{record_of(files)}{info}/RECORD,,\n".encode()

    name = f"hetcomm-{version()}-{wheel_tag()}.whl"
    with zipfile.ZipFile(Path(wheel_directory) / name, "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    top = f"hetcomm-{version()}"
    with tarfile.open(Path(sdist_directory) / f"{top}.tar.gz", "w:gz") as archive:
        for source in SOURCES:
            archive.add(ROOT / source, f"{top}/{source}", filter=lambda file: None if ".pyc" in file.name else file)
        information = tarfile.TarInfo(f"{top}/PKG-INFO")
        information.size = len(metadata())
        archive.addfile(information, io.BytesIO(metadata()))
    return f"{top}.tar.gz"

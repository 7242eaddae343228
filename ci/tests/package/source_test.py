"""The sources in other people's hands: inside another project, under pip, and where hetbench's packages are missing."""

import json
import os
import re
import tempfile
import unittest
import zipfile
from pathlib import Path

from support import ROOT, converse, copy_outside_project, files_under, free_address, run, without, write_manuals_contender

CLANG = "-DCMAKE_CXX_COMPILER=clang++-19"
NO_PACKAGES = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON"
               for name in "benchmark Boost CLI11 fmt GTest nlohmann_json PkgConfig rapidcheck tomlplusplus".split()]


def commit_the_sources(repository):
    """Whatever is in the tree now, be it a checkout of any kind or none."""
    git = ("git", f"--git-dir={repository}", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false")
    builds = (cache.parent.name for cache in ROOT.glob("*/CMakeCache.txt"))
    not_ignored = [f":!{name}" for name in builds if not re.fullmatch("build(-.*)?", name)]
    run(*git, "init", "--bare", "--initial-branch=main")
    run(*git, "--work-tree=.", "add", "--", ".", *not_ignored, cwd=ROOT)
    run(*git, "--work-tree=.", "commit", "--no-verify", "--message=Sources", cwd=ROOT)


def cache_of(build):
    return dict(re.findall(r"^([^#/:\n]+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE))


def commands_of(build):
    return {Path(entry["file"]).name: entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())}


class Subproject(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        commit_the_sources(cls.folder / "hetcomm.git")
        cls.outside = copy_outside_project(cls.folder / "outside")
        cls.build = cls.configure("plain", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")

    @classmethod
    def configure(cls, name, *options):
        run("cmake", "-S", cls.outside, "-B", cls.folder / name, f"-DREPOSITORY=file://{cls.folder}/hetcomm.git", CLANG, *options)
        return cls.folder / name

    def test_it_leaves_the_cache_alone(self):
        empty = self.folder / "empty"
        empty.mkdir()
        (empty / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.25)\nproject(outside LANGUAGES CXX)\n")
        run("cmake", "-S", empty, "-B", empty, CLANG, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        expected = cache_of(empty)
        changed = {name for name, value in cache_of(self.build).items() if expected.get(name) != value}
        # Ours, FetchContent's, and those that name or count the project's folders.
        allowed = (r"(?i)(hetcomm|fetchcontent|git|outside)_|REPOSITORY|"
                   r"CMAKE_(CACHEFILE_DIR|FIND_PACKAGE_REDIRECTS_DIR|HOME_DIRECTORY|NUMBER_OF_MAKEFILES)")
        self.assertEqual({name for name in changed if not re.match(allowed, name)}, set())

    def test_it_adds_only_its_headers_and_the_standard_to_the_flags(self):
        flags = commands_of(self.build)["hello_client.cpp"].split()[1:-4]
        self.assertEqual(flags, [f"-I{self.build}/_deps/hetcomm-src/api/include", "-std=gnu++20"])

    def test_every_target_that_it_adds_bears_its_name(self):
        targets = re.findall(r"CMakeFiles/(\S+)\.dir$", (self.build / "CMakeFiles/TargetDirectories.txt").read_text(), re.MULTILINE)
        self.assertIn("hetcomm", targets)
        cmakes_own = r"edit_cache|rebuild_cache|list_install_components|install|local|strip"
        self.assertEqual([name for name in targets if not re.match(f"hetcomm|outside_|{cmakes_own}", name)], [])

    def test_the_manuals_contender_builds_from_the_sources(self):
        project = write_manuals_contender(self.folder / "mine")
        lists = project / "CMakeLists.txt"
        lists.write_text(re.sub(r"find_package.*", f"add_subdirectory({self.build}/_deps/hetcomm-src hetcomm)", lists.read_text()))
        configure = ("cmake", "-S", project, "-B", project / "build", CLANG, "-DCMAKE_BUILD_TYPE=Release", "-DHETCOMM_DEVICES=")
        with self.assertRaisesRegex(AssertionError, "HETCOMM_HARNESS=ON"):
            run(*configure)
        run(*configure, "-G", "Ninja", "--fresh", "-DHETCOMM_HARNESS=ON", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
        run("cmake", "--build", project / "build", "--target", "mine", CCACHE_BASEDIR=str(self.folder), CCACHE_NOHASHDIR="1")
        self.assertIn('"name":"mine/unix"', run(project / "build/mine", "--version"))

    def test_it_installs_nothing(self):
        run("cmake", "--install", self.build, "--prefix", self.folder / "prefix")
        self.assertEqual(files_under(self.folder / "prefix"), {"CMakeLists.txt"})

    def test_clang_builds_it_with_no_package_and_no_warning(self):
        build = self.configure("clang", *NO_PACKAGES, "-DHETCOMM_DEVICES=", "-DHETCOMM_EXAMPLES=ON", "-DHETCOMM_WERROR=ON",
                               "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache")
        run("cmake", "--build", build, "--parallel", str(os.cpu_count()), CCACHE_BASEDIR=str(self.folder), CCACHE_NOHASHDIR="1")
        self.assertEqual(converse([build / "outside_hello_server"], [build / "outside_hello_client"], free_address()),
                         ("Hello, server\n", "Hello, client\n"))
        run(ROOT / "impl/tests/exports_test.sh", build / "_deps/hetcomm-build/lib/libhetcomm.so")


class Pip(unittest.TestCase):
    """With the system's Python and no index. The options let ccache serve these builds from that of ci/test."""

    PROGRAM = """
import concurrent.futures, hetcomm, hetcomm.aio, sys
assert hetcomm.__file__.startswith(sys.prefix)
for address in ("shm://pip-%d", "tls://127.0.0.1:0"):
    listener = hetcomm.Listener(address, secret="s")
    client = concurrent.futures.ThreadPoolExecutor().submit(hetcomm.connect, listener.address, 60, secret="s")
    with listener.accept(60) as server:
        client.result().send(server.capabilities().transport.encode())
        print(server.recv().decode())
""" % os.getpid()

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.sources = self.folder / "sources"
        self.sources.mkdir()
        commit_the_sources(self.sources / "hetcomm.git")
        run("/usr/bin/python3", "-m", "venv", self.folder / "venv")

    def pip(self, command, *arguments):
        run(self.folder / "venv/bin/pip", command, "--no-build-isolation", "--no-index", "--no-cache-dir", *arguments,
            TMPDIR=str(self.sources), CCACHE_BASEDIR=str(self.folder), CCACHE_NOHASHDIR="1", CMAKE_GENERATOR="Ninja",
            CMAKE_ARGS="-DHETCOMM_PRECOMPILE=OFF -DHETCOMM_WERROR=ON")

    def assert_it_runs_alone(self):
        self.assertEqual(run(*without(self.sources), self.folder / "venv/bin/python", "-I", "-c", self.PROGRAM), "shm\ntls\n")

    def test_a_git_url(self):
        self.pip("install", f"git+file://{self.sources}/hetcomm.git")
        self.assert_it_runs_alone()

    def test_a_wheel(self):
        checkout = self.sources / "checkout"
        run("git", "clone", self.sources / "hetcomm.git", checkout)
        self.pip("wheel", "--wheel-dir", self.sources, checkout)
        self.assertEqual([file.name for file in checkout.glob("build-wheel/[be]*/*") if file.is_file()], [])
        (wheel,) = self.sources.glob("hetcomm-*.whl")
        names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
        self.assertLessEqual({"py.typed", "_native.pyi", *(f"libhetcomm-{name}.so" for name in ("ofi", "tls", "verbs"))}, names)
        self.pip("install", wheel)
        self.assert_it_runs_alone()


class WithoutPackages(unittest.TestCase):
    def configure(self, *options):
        self.build = Path(self.enterContext(tempfile.TemporaryDirectory()))
        return run("sh", "-c", '"$@" 2>&1', "sh", "cmake", "-S", ROOT, "-B", self.build, *NO_PACKAGES,
                   "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options)

    def test_a_plain_build_is_the_optimised_library_and_says_what_hetbench_needs(self):
        self.assertRegex(self.configure(), r"(?s)Not building hetbench.*libcli11-dev.*ci/install-deps")
        commands = commands_of(self.build)
        self.assertIn(" -O2 ", commands["hetcomm_internal.endpoint.0.cxx"])
        self.assertNotIn("main.cpp", commands)

    def test_asking_for_hetbench_fails(self):
        with self.assertRaisesRegex(AssertionError, r"(?s)Cannot build hetbench.*libcli11-dev"):
            self.configure("-DHETCOMM_HARNESS=ON")

    def test_the_library_alone_gives_no_warning(self):
        self.assertNotIn("Warning", self.configure("--preset=library", "--no-warn-unused-cli"))


if __name__ == "__main__":
    unittest.main()

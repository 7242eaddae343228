"""The installed tree and the .deb, with the sources and the build out of reach. Arguments: the build folder, a class."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import jsonschema
from support import (ROOT, converse, copy_outside_project, files_under, free_address, manual, run, without,
                     write_manuals_contender)

BUILD = Path(sys.argv.pop(1)).resolve()
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
LIBDIR = CACHE["CMAKE_INSTALL_LIBDIR"]
VERSION = CACHE["CMAKE_PROJECT_VERSION"]
MAJOR, MINOR = map(int, VERSION.split(".")[:2])
MODULES = f"{LIBDIR}/hetcomm-{MAJOR}.{MINOR}"
SHORT = ("--suite", "latency", "--size", "8", "--time", "1s", "--wait", "adaptive")
ALONE = without(BUILD)


def was_built(name):
    return any(BUILD.glob(f"[bl]i[nb]/{name}"))


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cmake", "--install", BUILD, "--prefix", "/opt/elsewhere", DESTDIR=str(cls.folder / "staged"))
        cls.prefix = (cls.folder / "staged/opt/elsewhere").rename(cls.folder / "moved here")
        cls.data = cls.prefix / "share/hetcomm"
        cls.outside = copy_outside_project(cls.folder / "outside")
        # People link to a program from a folder that is on their PATH.
        (cls.folder / "hetbench").symlink_to(cls.prefix / "bin/hetbench")

    def hetbench(self, *arguments):
        return run(*ALONE, self.folder / "hetbench", *arguments)

    def configure(self, name, version):
        run(*ALONE, "cmake", "-S", self.outside, "-B", self.folder / name, f"-DCMAKE_PREFIX_PATH={self.prefix}",
            f"-DWANTED_VERSION={version}", CXX=CACHE["CMAKE_CXX_COMPILER"])
        return self.folder / name

    def test_the_trees_are_out_of_reach(self):
        self.assertEqual(run(*ALONE, "ls", "-A", ROOT), "")
        run(*ALONE, "test", "!", "-e", BUILD / "lib")

    def test_it_holds_the_product_and_nothing_of_the_tests(self):
        files = files_under(self.prefix)
        expected = {f"include/{name}" for name in files_under(ROOT / "api/include")}
        expected |= {f"share/doc/hetcomm/docs/{name}" for name in files_under(ROOT / "docs")}
        expected |= {f"share/hetcomm/{file.relative_to(ROOT)}" for pattern in ("hw_profiles/*", "dashboards/*/boards/*")
                     for file in ROOT.glob(pattern)}
        expected |= {f"bin/{file.name}" for file in BUILD.glob("bin/hetbench*") if not file.name.endswith("-newer")}
        expected |= {f"{MODULES}/libhetcomm-{name}.so" for name in ("cuda", "hip", "ofi", "opencl", "tls", "verbs", "ze")
                     if was_built(f"libhetcomm-{name}.so")}
        expected |= {"share/hetcomm/dashboards/prometheus/rules.yml", f"{LIBDIR}/libhetcomm.so.{VERSION}"}
        expected |= {"share/man/man1/hetbench.1", "share/bash-completion/completions/hetbench"}
        self.assertEqual(expected - files, set())
        self.assertEqual([name for name in files if re.search(r"_test|simulat|sample|stand.in|node_modules", name)], [])
        self.assertEqual(files_under(self.folder / "staged"), set())

    def test_the_installed_manual_has_no_dead_link(self):
        self.assertEqual(manual.dead_links(self.prefix / "share/doc/hetcomm"), [])

    def test_the_soname_names_the_minor_release(self):
        self.assertIn(f"soname: [libhetcomm.so.{MAJOR}.{MINOR}]", run("readelf", "-d", self.prefix / LIBDIR / "libhetcomm.so"))

    def test_no_run_path_names_a_tree_or_the_current_folder(self):
        for file in (*self.prefix.glob("bin/*"), *self.prefix.glob("**/*.so"), BUILD / "bin/hetbench"):
            for folders in re.findall(r"path: \[(.*)\]", run("readelf", "-d", file)):
                for folder in folders.split(":"):
                    self.assertRegex(folder, rf"^\$ORIGIN|^(?!{re.escape(str(BUILD))}/)/", file)

    def test_find_package(self):
        build = self.configure("found", f"{MAJOR}.0")
        run(*ALONE, "cmake", "--build", build, "--parallel", "2")
        ends = ([*ALONE, build / f"outside_hello_{end}"] for end in ("server", "client"))
        self.assertEqual(converse(*ends, f"shm://{os.getpid()}"), ("Hello, server\n", "Hello, client\n"))

    def test_the_manuals_contender_is_ranked_beside_ours(self):
        project = write_manuals_contender(self.folder / "mine")
        self.assertLessEqual(len((project / "mine.cpp").read_text().splitlines()), 30)
        run(*ALONE, "cmake", "-S", project, "-B", project / "build", "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_PREFIX_PATH={self.prefix}", CXX=CACHE["CMAKE_CXX_COMPILER"])
        run(*ALONE, "cmake", "--build", project / "build")
        worker = project / "build/mine"
        needed = set(re.findall(r"Shared library: \[(lib[a-z+]+)", run("readelf", "-d", worker)))
        self.assertLessEqual(needed, {"libc", "libm", "libgcc", "libstdc++"})
        table = self.hetbench("run", "--contender", worker, "--via", "hetcomm/shm,sockets/unix", "--suite", "latency,throughput",
                              "--time", "1ms", "--wait", "adaptive")
        for via in ("mine/unix", "hetcomm/shm", "sockets/unix"):
            self.assertEqual(len(re.findall(rf"^ +=?[123]  {via} ", table, re.MULTILINE)), 6, table)

    def test_find_package_refuses_what_this_release_cannot_stand_for(self):
        for version in ("0.1", f"{MAJOR}.{MINOR + 1}", f"{MAJOR + 1}.0"):
            with self.assertRaisesRegex(AssertionError, rf"compatible\s+with\s+requested\s+version\s+\"{version}"):
                self.configure("refused", version)

    def test_pkg_config(self):
        def ask(*options):
            return shlex.split(run("pkg-config", *options, "hetcomm", PKG_CONFIG_PATH=str(self.prefix / LIBDIR / "pkgconfig")))

        self.assertEqual(ask("--modversion"), [VERSION])
        program = self.folder / "counter"
        run(*ALONE, CACHE["CMAKE_CXX_COMPILER"], "-std=c++20", self.outside / "counter.cpp", *ask("--cflags", "--libs"),
            f"-Wl,-rpath,{self.prefix / LIBDIR}", "-o", program)
        self.assertEqual(converse([*ALONE, program, "owner"], [*ALONE, program, "worker"], free_address())[0],
                         "the counter stands at 1000\n")

    def test_probe_finds_every_program_and_module_that_was_built(self):
        def missing(program):
            lines = program("probe").splitlines()
            return [line.split()[0] for line in lines if re.search("build (hetcomm )?again", line) and "-newer" not in line]

        self.assertEqual(missing(self.hetbench), missing(lambda command: run(BUILD / "bin/hetbench", command)))

    def test_validate(self):
        checks = json.loads(self.hetbench("validate", "--only", "R3.", "--out", "-"))["validation"]
        self.assertLessEqual({"hetcomm/shm", "hetcomm/tcp"}, {check["via"] for check in checks if check["verdict"] == "pass"})

    def test_run_report_and_export(self):
        vias = {"hetcomm/shm", "sockets/tcp"}
        vias |= {via for via, file in (("hetcomm/ofi", "libhetcomm-ofi.so"), ("ucx/shm", "hetbench-worker-ucx")) if was_built(file)}
        out, page = self.folder / "run.json", self.folder / "report.html"
        self.hetbench("run", *SHORT, "--via", ",".join(vias), "--out", out)
        results = json.loads(out.read_text())
        jsonschema.validate(results, json.loads((self.data / "hetbench-results.schema.json").read_text()))
        self.assertLessEqual(vias, {case["via"] for case in results["cases"] if case["status"] == "ok"})
        self.hetbench("report", out, "--out", page)
        self.assertIn("hetcomm/shm", page.read_text())
        self.assertIn('via="hetcomm/shm"', self.hetbench("export", out, "--format", "prometheus"))

    @unittest.skipUnless(was_built("libhetbench-opencl.so"), "the OpenCL module was not built")
    def test_device_memory_finds_its_module_and_its_plug_in(self):
        cases = json.loads(self.hetbench("run", *SHORT, "--memory", "opencl", "--via", "hetcomm/shm,floor/shm", "--out", "-"))
        self.assertEqual({case["status"] for case in cases["cases"]}, {"ok"})

    def test_a_shipped_profile_by_name(self):
        results = json.loads(self.hetbench("run", "--profile", "generic", *SHORT, "--via", "hetcomm/shm", "--out", "-"))
        self.assertEqual(results["context"]["profile"], "generic")
        with self.assertRaisesRegex(AssertionError, r"gave 2:\n.*genric: no such file.*moved here.* generic, "):
            self.hetbench("run", "--profile", "genric")


@unittest.skipUnless(shutil.which("apt-get"), "this system does not use .deb packages")
class Deb(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cpack", "-G", "DEB", "-B", cls.folder, cwd=BUILD)
        (cls.package,) = cls.folder.glob(f"hetcomm_{VERSION}_*.deb")

    def packages_in(self, field):
        return {entry.split()[0] for entry in run("dpkg-deb", "--field", self.package, field).split(",") if entry.strip()}

    def test_it_depends_on_what_hetbench_needs_to_start_and_on_no_vendor(self):
        stems = {re.match(r"lib[a-z+]+", name)[0] for name in self.packages_in("Depends")}
        self.assertEqual(stems, {"libc", "libgcc", "libstdc++", "libbenchmark", "libfmt", "libhwloc", "libtomlplusplus"})

    def test_vendors_are_recommended_or_suggested(self):
        optional = " ".join(self.packages_in("Recommends") | self.packages_in("Suggests"))
        for file, package in (("hetbench-worker-mpi", "openmpi-bin"), ("hetbench-worker-ucx", "libucx"),
                              ("hetbench-worker-zeromq", "libzmq"), ("hetbench-worker-iceoryx", "libiceoryx"),
                              ("libhetcomm-verbs.so", "librdmacm"), ("libhetcomm-ofi.so", "libfabric"),
                              ("libhetcomm-tls.so", "libssl")):
            self.assertEqual(package in optional, was_built(file), package)

    def test_apt_can_satisfy_it(self):
        self.assertIn(f"Inst hetcomm ({VERSION}", run("apt-get", "--simulate", "install", "--reinstall", self.package))

    def test_its_hetbench_runs(self):
        run("dpkg-deb", "--extract", self.package, self.folder / "root")
        self.assertIn("pass", run(*ALONE, self.folder / "root/usr/bin/hetbench", "validate", "--only", "R3.", "--via", "hetcomm/shm"))


if __name__ == "__main__":
    unittest.main()

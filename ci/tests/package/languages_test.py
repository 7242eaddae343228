"""The manual's first programs in C and Fortran, built against an installed tree. Argument: the build folder."""

import os
import re
import shlex
import sys
import tempfile
import unittest
from pathlib import Path

from support import manual, run, without

BUILD = Path(sys.argv.pop(1)).resolve()
ALONE = without(BUILD)
LANGUAGES = {"c": ("hello.c", "cc"), "fortran": ("hello.f90", "gfortran")}


class Languages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for component in ("library", "development"):
            run("cmake", "--install", BUILD, "--prefix", cls.folder / "first", "--component", component)
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        (cls.lib,) = (file.parent for file in cls.prefix.glob("**/libhetcomm.so"))

    def projects(self):
        for language, (source, compiler) in LANGUAGES.items():
            project = Path(tempfile.mkdtemp(dir=self.folder))
            blocks = list(manual.blocks_of(manual.page_on(language)))
            for name, kind in ((source, language), ("CMakeLists.txt", "cmake")):
                code = next(block.code for block in blocks if block.language == kind)
                (project / name).write_text(code.replace("shm://hello", f"shm://hello-{os.getpid()}"))
            yield language, project, source, compiler

    def assert_it_greets(self, program):
        greetings = run("sh", "-c", '"$0" "$1" & shift; "$@" || kill $!; wait $!',
                        BUILD / "examples/hello_server", f"shm://hello-{os.getpid()}", *ALONE, program)
        self.assertEqual(sorted(greetings.splitlines()), ["Hello, client", "Hello, server"])
        # A later minor release has no library of this one's name.
        self.assertEqual(re.findall(r"\[(libhetcomm.*)\]", run("readelf", "-d", program)), ["libhetcomm-c.so.1"])

    def test_find_package(self):
        for _, project, _, _ in self.projects():
            run(*ALONE, "cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={self.prefix}")
            run(*ALONE, "cmake", "--build", project / "build")
            self.assert_it_greets(project / "build/hello")

    def test_pkg_config(self):
        for language, project, source, compiler in self.projects():
            flags = run("pkg-config", "--cflags", "--libs", f"hetcomm-{language}", PKG_CONFIG_PATH=str(self.lib / "pkgconfig"))
            run(*ALONE, compiler, project / source, *shlex.split(flags), f"-Wl,-rpath,{self.lib}", "-o", project / "hello")
            self.assert_it_greets(project / "hello")


if __name__ == "__main__":
    unittest.main()

"""Each folder of the library, and of the harness, includes only itself and those below it."""
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Layered:
    """`order` names the folders of `part` from the bottom up, and `beneath` those of other parts that it may use."""

    beneath = []

    def includes(self):
        for file in (ROOT / self.part).rglob("*.[ch]pp"):
            path = file.relative_to(ROOT / self.part)
            if path.parts[0] != "tests":
                for name in re.findall(r'^#include "([^"]+)"', file.read_text(), re.MULTILINE):
                    yield path, Path(name)

    def test_every_folder_has_its_place(self):
        self.assertEqual({path.parts[0] for path, _ in self.includes()} - set(self.order), set())

    def test_includes_point_one_way(self):
        self.assertGreater(len(list(self.includes())), 100)
        upwards = [f"{path} includes {name}" for path, name in self.includes()
                   if name.parts[0] not in self.beneath + self.order[:self.order.index(path.parts[0]) + 1]]
        self.assertEqual(upwards, [])


class Library(Layered, unittest.TestCase):
    part = "impl"
    order = ["os", "base", "memory", "engine", "channel", "access", "connection", "handshake", "protocol", "transport",
             "endpoint", "group", "topic"]

    def test_modules_leave_the_engine_to_the_library(self):
        """A module has its own copy of what it includes, and there must be one lock record and one thread."""
        modules = ("protocol/", "transport/verbs/", "transport/ofi/", "handshake/", "connection/", "access/", "channel/")
        self.assertEqual([f"{path} includes {name}" for path, name in self.includes()
                          if str(path).startswith(modules) and name.parts[0] == "engine"], [])


class Harness(Layered, unittest.TestCase):
    part = "harness"
    order = [*re.findall(r"^hetbench_add_layer\((\w+)", (ROOT / "harness/CMakeLists.txt").read_text(), re.MULTILINE),
             "commands"]
    beneath = ["common", "contenders", "performance"]


if __name__ == "__main__":
    unittest.main()

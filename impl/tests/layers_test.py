"""Each folder of the library includes only itself and those below it."""
import re
import unittest
from pathlib import Path

IMPL = Path(__file__).parents[1]
ORDER = ["os", "base", "memory", "engine", "channel", "access", "connection", "handshake", "protocol", "transport",
         "endpoint", "group"]


def includes():
    for file in IMPL.rglob("*.[ch]pp"):
        path = file.relative_to(IMPL)
        if path.parts[0] != "tests":
            for name in re.findall(r'^#include "([^"]+)"', file.read_text(), re.MULTILINE):
                yield path, Path(name)


class Layers(unittest.TestCase):
    def test_every_folder_has_its_place(self):
        self.assertEqual({path.parts[0] for path, _ in includes()} - set(ORDER), set())

    def test_includes_point_one_way(self):
        self.assertGreater(len(list(includes())), 100)
        upwards = [f"{path} includes {name}" for path, name in includes()
                   if name.parts[0] not in ORDER[:ORDER.index(path.parts[0]) + 1]]
        self.assertEqual(upwards, [])

    def test_modules_leave_the_engine_to_the_library(self):
        """A module has its own copy of what it includes, and there must be one lock record and one thread."""
        modules = ("protocol/", "transport/verbs/", "transport/ofi/", "handshake/", "connection/", "access/", "channel/")
        self.assertEqual([f"{path} includes {name}" for path, name in includes()
                          if str(path).startswith(modules) and name.parts[0] == "engine"], [])


if __name__ == "__main__":
    unittest.main()

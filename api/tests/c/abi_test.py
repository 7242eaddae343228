"""The C interface against abi.txt, whose lines are frozen. Usage: abi_test.py LIBHETCOMM LIBHETCOMM_C"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

from interface import HEADER, facts_of

LIBRARIES = [sys.argv.pop(1), sys.argv.pop(1)]
FROZEN = [line for line in Path(__file__).with_name("abi.txt").read_text().splitlines() if not line.startswith("#")]


def broken_by(header):
    return set(FROZEN) - set(facts_of(header))


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


class Abi(unittest.TestCase):
    maxDiff = None

    def test_nothing_that_was_released_has_changed(self):
        self.assertEqual(broken_by(HEADER.read_text()), set())

    def test_all_that_is_new_has_been_frozen(self):
        self.assertEqual([fact for fact in facts_of(HEADER.read_text()) if fact not in FROZEN], [], "add to abi.txt")

    def test_both_libraries_export_every_function(self):
        functions = set(re.findall(r"^function (\w+)", "\n".join(FROZEN), re.MULTILINE))
        for library in LIBRARIES:
            exported = re.findall(r" T (hetcomm_\w+)", output_of("nm", "--dynamic", "--defined-only", library))
            self.assertEqual(set(exported), functions)

    def test_the_soname_for_c_stays(self):
        self.assertIn("soname: [libhetcomm-c.so.1]", output_of("readelf", "-d", LIBRARIES[1]))

    def test_a_break_is_noticed_and_growth_is_not(self):
        header = HEADER.read_text()
        for old, new, is_break in [
            ("HETCOMM_BUSY = 6", "HETCOMM_BUSY = 16", True),
            ("typedef int64_t hetcomm_timeout", "typedef uint64_t hetcomm_timeout", True),
            ("HETCOMM_FOREVER INT64_MAX", "HETCOMM_FOREVER -1", True),
            ("hetcomm_flush(hetcomm_endpoint* endpoint,", "hetcomm_flush(hetcomm_endpoint* endpoint, int how,", True),
            ("hetcomm_status hetcomm_poller_wake(", "hetcomm_status hetcomm_poller_rouse(", True),
            ("  size_t buffer_count;", "  size_t added;\n  size_t buffer_count;", True),
            ("} hetcomm_block;", "  size_t added;\n} hetcomm_block;", True),
            ("} hetcomm_options;", "  size_t added;\n} hetcomm_options;", False),
        ]:
            with self.subTest(new):
                self.assertIn(old, header)
                self.assertEqual(bool(broken_by(header.replace(old, new))), is_break)


if __name__ == "__main__":
    unittest.main()

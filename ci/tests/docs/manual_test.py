"""The manual against the tree and hetbench. Usage: manual_test.py HETBENCH [TEST...]"""

import re
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "harness/tests/support"))
import manual
from from_outside import ROOT, HetbenchTest

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# The page on which a span that begins with a flag may be about another program.
ABOUT_CMAKE = "install"
SOURCE_PATH = re.compile(r"(\.ci|api|ci|dashboards|harness|impl|results|suites)/[\w./-]+")


def spans_of(page):
    return re.findall(r"`([^`]+)`", manual.prose_of(page).replace("\n", " "))


class Manual(HetbenchTest):
    def flags_by_command(self):
        return {command: set(flags) for command, flags in self.command_line().items()}

    def test_every_link_leads_somewhere(self):
        self.assertEqual(manual.dead_links(), [])

    def test_every_source_file_that_is_named_exists(self):
        named = {span for page in manual.pages() for span in spans_of(page) if SOURCE_PATH.fullmatch(span)}
        self.assertGreater(len(named), 20)
        self.assertEqual({path for path in named if not (ROOT / path).exists()}, set())

    def test_the_readme_and_the_index_lead_to_every_page(self):
        linked = {file for page in ("README.md", "docs/README.md") for file, _ in manual.links_of(ROOT / page)}
        self.assertEqual(set(manual.pages()[1:]) - linked, set())

    def test_every_flag_that_is_named_exists(self):
        flags = self.flags_by_command()
        anywhere = set().union(*flags.values(), {"--version"})
        invocation = re.compile(rf"(?:^|hetbench )({'|'.join(flags)}) ([^#|;&]*)")
        checked = 0
        for page in manual.pages():
            scripts = [block.code.replace("\\\n", "") for block in manual.blocks_of(page) if block.language == "sh"]
            for text in [*spans_of(page), *"".join(scripts).splitlines()]:
                claims = [(rest, flags[command]) for command, rest in invocation.findall(text)]
                if text.startswith("--") and page.stem != ABOUT_CMAKE:
                    claims.append((text, anywhere))
                for words, known in claims:
                    named = set(FLAG.findall(re.sub(r"'[^']*'", "", words)))
                    checked += len(named)
                    with self.subTest(page=page.name, text=text):
                        self.assertEqual(named - known, set())
        self.assertGreater(checked, 100)

    def test_every_flag_has_help_text(self):
        for command, flags in self.flags_by_command().items():
            # An option's text begins in the 31st column, after a gap: on its own line, or else on the next.
            described = re.findall(r"^  (?:-\w,)?(--[a-z-]+)(?:.*\n {30}|.{0,27}(?<=^.{29}) )\S",
                                   self.hetbench(command, "--help").stdout, re.MULTILINE)
            with self.subTest(command=command):
                self.assertEqual(flags - set(described), set())


if __name__ == "__main__":
    unittest.main()

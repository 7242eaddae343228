"""The manual against the tree and hetbench. Usage: manual_test.py HETBENCH [TEST...]"""

import re
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "harness/tests/support"))
import manual
from from_outside import ROOT, HetbenchTest

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# The pages on which a span that begins with a flag is about hetbench.
ABOUT_HETBENCH = {"hetbench", "validate", "comparing", "gating", "dashboards", "profiles", "hosts", "method", "formats",
                  "history", "check"}


def spans_of(page):
    return re.findall(r"`([^`]+)`", manual.prose_of(page).replace("\n", " "))


def anchors_of(page):
    """As GitHub and GitLab make them."""
    headings = re.findall(r"^#+ (.*)$", manual.prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each that stays within the tree."""
    for target in re.findall(r"\]\(([^)\s]+)\)", manual.prose_of(page)):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


class Manual(HetbenchTest):
    def flags_by_command(self):
        return {command: set(flags) for command, flags in self.command_line().items()}

    def test_every_link_leads_somewhere(self):
        for page in manual.pages():
            for file, anchor in links_of(page):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    self.assertTrue(file.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(file))

    def test_the_readme_leads_to_every_page(self):
        linked = {file for file, _ in links_of(ROOT / "README.md")}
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
                if text.startswith("--") and page.stem in ABOUT_HETBENCH:
                    claims.append((text, anywhere))
                for words, known in claims:
                    named = set(FLAG.findall(re.sub(r"'[^']*'", "", words)))
                    checked += len(named)
                    with self.subTest(page=page.name, text=text):
                        self.assertEqual(named - known, set())
        self.assertGreater(checked, 100)

    def test_every_flag_that_exists_is_named(self):
        named = {flag for page in manual.pages() for span in spans_of(page) for flag in FLAG.findall(span)}
        self.assertEqual(set().union(*self.flags_by_command().values()) - named - {"--help"}, set())


if __name__ == "__main__":
    unittest.main()

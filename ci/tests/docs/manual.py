"""Reads the manual. As a program: manual.py OUT.cpp, which writes all of its C++ as one file to compile.

A ```cpp block that has `int main(` is a whole program. Any other is the body of a function in which `endpoint` exists.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)
PRELUDE = """#include <iostream>
#include <string>
#include <vector>

#include <hetcomm/group.hpp>
#include <hetcomm/hetcomm.hpp>
"""


@dataclass
class Block:
    language: str
    line: int
    code: str


def pages(root: Path = ROOT) -> list[Path]:
    """Of the sources, or of an installed copy."""
    return [root / "README.md", root / "CHANGELOG.md", *sorted((root / "docs").rglob("*.md"))]


def page_on(language: str) -> Path:
    (page,) = ROOT.glob(f"docs/*/{language}.md")
    return page


def blocks_of(page: Path) -> Iterator[Block]:
    text = page.read_text()
    for found in FENCED.finditer(text):
        yield Block(found[1], text.count("\n", 0, found.start(2)) + 1, found[2])


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors_of(page: Path) -> set[str]:
    """As GitHub and GitLab make them."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each that stays within the tree."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def dead_links(root: Path = ROOT) -> list[str]:
    return [f"{page}: {file}#{anchor}" for page in pages(root) for file, anchor in links_of(page)
            if not file.exists() or (anchor and anchor not in anchors_of(file))]


def as_one_file() -> str:
    snippets = [(page, block) for page in pages() for block in blocks_of(page) if block.language == "cpp"]
    if not snippets:
        sys.exit("the manual has no C++")
    includes = [line for _, block in snippets for line in INCLUDE.findall(block.code)]
    parts = [PRELUDE, *includes]
    for number, (page, block) in enumerate(snippets):
        # The compiler's messages then name the page and its line.
        code = f'#line {block.line} "{page}"\n{INCLUDE.sub("", block.code)}'
        if "int main(" not in code:
            code = f"using namespace std::chrono_literals;\nvoid run(hetcomm::Endpoint& endpoint) {{\n{code}}}\n"
        parts.append(f"namespace snippet_{number} {{\n{code}}}")
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(as_one_file())

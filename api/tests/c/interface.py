"""The C header as Clang reads it. As a program: interface.py OUT.c, which writes a test of every function on nulls."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HEADER = Path(__file__).resolve().parents[2] / "include/hetcomm/hetcomm.h"


def clang(text: str, *options: str) -> str:
    command = ["clang-19", "-std=c11", "-xc", "-Werror", "-Wpedantic", "-Wpadded", "-Wstrict-prototypes", *options, "-"]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def facts_of(text: str) -> Iterator[str]:
    """A line for each thing on which a compiled program depends."""
    for node in json.loads(clang(text, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        name, members = node.get("name", ""), node.get("inner", [])
        if node["kind"] == "EnumDecl":
            for constant in members:
                if constant["kind"] == "EnumConstantDecl":
                    yield f"constant {constant['name']} = {constant['inner'][0]['value']}"
        elif name.startswith("hetcomm_") and node["kind"] == "RecordDecl" and node.get("completeDefinition"):
            yield from fields_of(name, [member for member in members if member["kind"] == "FieldDecl"])
        elif name.startswith("hetcomm_") and node["kind"] == "FunctionDecl":
            yield f"function {name}: {node['type']['qualType']}"
        elif name.startswith("hetcomm_") and node["kind"] == "TypedefDecl" and "struct" not in node["type"]["qualType"]:
            yield f"type {name}: {node['type']['qualType']}"
    for macro in sorted(re.findall(r"^#define (HETCOMM_\S+ .+)$", clang(text, "-E", "-dM"), re.MULTILINE)):
        yield f"macro {macro}"


def fields_of(structure: str, fields: list[Any]) -> Iterator[str]:
    for index, field in enumerate(fields):
        yield f"field {structure}[{index}] {field['name']}: {field['type']['qualType']}"
    if fields[0]["name"] != "struct_size":
        yield f"structure {structure} ends after {len(fields)}"


def calls_on_nulls() -> str:
    """Every pointer is null, and every number is 1."""
    lines = []
    for name, parameters in re.findall(r"^hetcomm_status (hetcomm_\w+)\((.*?)\);", HEADER.read_text(), re.M | re.S):
        arguments = ", ".join("NULL" if "*" in parameter else "1" for parameter in parameters.split(","))
        if name.endswith("_destroy") or name == "hetcomm_configure_library_thread":
            lines.append(f"  OK({name}({arguments}));")
        else:
            lines.append(f'  FAILS({name}({arguments}), HETCOMM_INVALID_ARGUMENT, "null");')
    if len(lines) < 80:
        sys.exit(f"only {len(lines)} functions were found in {HEADER}")
    return "\n".join(['#include "check.h"', "int main(void) {", *lines, "}", ""])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(calls_on_nulls())

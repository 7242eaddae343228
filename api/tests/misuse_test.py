"""Misuse does not compile, and the compiler says what to write. Usage: misuse_test.py COMPILER"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

COMPILER = sys.argv.pop(1)
HEAD = """#include <array>
#include <string>
#include <vector>
#include <hetcomm/hetcomm.hpp>
using namespace hetcomm;
void use(Endpoint& endpoint, Remote& remote, Buffer& buffer, std::vector<char>& bytes, const std::string& text, int& n) {
"""
FIRST_LINE = HEAD.count("\n") + 1

POINTERS = [
    "endpoint.send(bytes.data(), forever)",
    "endpoint.send(text.c_str(), forever)",
    "endpoint.send(&n, forever)",
    "endpoint.send({Block::of(n), bytes.data()}, forever)",
    "endpoint.recv(bytes.data(), forever)",
    "endpoint.prepare_send(bytes.data())",
    "endpoint.prepare_send({buffer, bytes.data()})",
    "endpoint.claim(bytes.data())",
    "remote.write(0, bytes.data(), forever)",
    "Block(bytes.data())",
]
TEMPORARIES = [
    "endpoint.prepare_send(std::vector<char>(256))",
    "endpoint.prepare_send(text + text)",
    "endpoint.prepare_send(std::array<int, 4>{})",
    "endpoint.prepare_send({Block::of(n), std::to_string(n)})",
    "endpoint.prepare_recv(std::vector<char>(256))",
    "endpoint.claim(std::vector<char>(256))",
    "remote.prepare_write(0, std::vector<char>(256))",
    "remote.prepare_read(0, std::vector<char>(256))",
]
RIGHT = [
    'endpoint.send("a literal", forever)',
    'endpoint.send({"two", "literals"}, forever)',
    "endpoint.send(text + text, forever)",
    "endpoint.send({std::to_string(n), bytes}, forever)",
    "endpoint.send(std::string_view(text.c_str()), forever)",
    "endpoint.send(Block(bytes.data(), bytes.size()), forever)",
    "endpoint.prepare_send({})",
    'endpoint.prepare_send("a literal")',
    "endpoint.prepare_send(bytes)",
    "endpoint.prepare_send(std::span(bytes))",
    "endpoint.prepare_send(std::string_view(text))",
    "endpoint.prepare_send(Buffer::allocate(8))",
    "endpoint.prepare_send(Blocks(bytes))",
    "endpoint.prepare_send(std::vector<Block>{buffer, bytes})",
    'endpoint.prepare_send({Block::of(n), buffer, text, "a literal", {bytes.data(), bytes.size()}, {}})',
    "endpoint.claim(buffer)",
    "endpoint.claim({bytes.data(), bytes.size()})",
    "remote.prepare_read(0, {bytes, buffer})",
    "endpoint.close(forever)",
]


def compile_lines(statements):
    command = [COMPILER, "-std=c++20", "-fsyntax-only", "-Werror", f"-I{Path(__file__).parents[1] / 'include'}", "-xc++", "-"]
    return subprocess.run(command, input=HEAD + "\n".join(statements) + "\n}\n", text=True, capture_output=True)


def discarded(calls):
    return [f"(void){call};" for call in calls]


class Misuse(unittest.TestCase):
    def check_each_fails(self, statements, advice):
        errors = re.split(r"^<stdin>:(\d+):\d+: error", compile_lines(statements).stderr, flags=re.M)[1:]
        said = {}
        for line, message in zip(errors[::2], errors[1::2]):
            said[int(line)] = said.get(int(line), "") + message
        for line, statement in enumerate(statements, FIRST_LINE):
            self.assertIn(advice, said.get(line, "it compiles"), statement)

    def test_a_pointer_has_no_size(self):
        self.check_each_fails(discarded(POINTERS), "Block(pointer, size)")

    def test_a_temporary_does_not_outlive_the_call(self):
        self.check_each_fails(discarded(TEMPORARIES), "keep it in a variable")

    def test_the_status_of_close_is_not_ignored(self):
        self.check_each_fails(["endpoint.close(forever);"], "nodiscard")

    def test_their_right_neighbours_compile(self):
        self.assertEqual(compile_lines(discarded(RIGHT)).stderr, "")


unittest.main()

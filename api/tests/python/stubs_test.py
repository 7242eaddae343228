"""The type stubs and the docstrings against the extension."""

import ast
import inspect
import re
import unittest
from pathlib import Path

import hetcomm
from hetcomm import _native

STUB = ast.parse(Path(hetcomm.__file__).with_name("_native.pyi").read_text())


def declared(tree):
    return {node.name: node for node in tree.body
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not re.match("_(?!_init)", node.name)}


def pairs(tree=STUB, scope=_native):
    for name, node in declared(tree).items():
        yield node, getattr(scope, name)
        if isinstance(node, ast.ClassDef):
            yield from pairs(node, getattr(scope, name))


def parameters_of(function):
    if getattr(function, "__text_signature__", None):
        return list(inspect.signature(function).parameters)[1:]
    return [name for name in re.findall(r"(\w+): ", function.__doc__.splitlines()[0]) if name != "self"]


class Stubs(unittest.TestCase):
    def test_they_have_the_same_names(self):
        for tree, scope in [(STUB, _native), *(pair for pair in pairs() if isinstance(pair[0], ast.ClassDef))]:
            self.assertEqual({name for name in vars(scope) if name[0] != "_"}, set(declared(tree)) - {"__init__"})
        self.assertEqual(set(declared(STUB)) - set(hetcomm.__all__), {"Room", "gather", "is_on_device", "scatter"})

    def test_they_have_the_same_parameters(self):
        for node, function in pairs():
            if isinstance(node, ast.FunctionDef) and callable(function) and not node.args.posonlyargs:
                options = [] if "**kwargs" in function.__doc__ else node.args.kwonlyargs
                self.assertEqual([each.arg for each in node.args.args + options if each.arg != "self"],
                                 parameters_of(function), node.name)

    def test_they_have_the_same_options(self):
        for name, arguments in [("connect", [""]), ("Listener", [""]), ("Connector", [""]), ("Group", [0, []]),
                                ("Publisher", ["", 1]), ("Subscriber", [""])]:
            with self.assertRaises(TypeError) as caught:
                getattr(hetcomm, name)(*arguments, unknown=1)
            node = declared(STUB)[name]
            function = declared(node)["__init__"] if isinstance(node, ast.ClassDef) else node
            self.assertEqual({each.arg for each in function.args.kwonlyargs},
                             set(str(caught.exception).split("choose from ")[1].split(", ")))

    def test_everything_has_a_docstring(self):
        bare = [node.name for node, thing in pairs() if not re.sub(r"^\w+\(.*", "", thing.__doc__ or "").strip()]
        self.assertEqual(bare, ["gather", "is_on_device", "scatter"])


if __name__ == "__main__":
    unittest.main()

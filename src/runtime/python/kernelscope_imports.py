"""Imports a variant as a real module, and notes which files it reads.

This is written to a folder of its own, beside `opening.json` and a `sitecustomize.py`
that calls `install_in_child`. So the processes that a variant starts, such as a pool's,
import the same version with the same options.
"""

from __future__ import annotations

import ast
import importlib
import importlib.machinery
import importlib.util
import json
import linecache
import os
import sys
import sysconfig
import types
from collections.abc import Sequence
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Tells children the module's name.
NAME_VARIABLE = "KERNELSCOPE_MODULE"
STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")

with open(os.path.join(HERE, "opening.json"), encoding="utf-8") as stored:
    OPENING: dict[str, Any] = json.load(stored)
PATH: str = OPENING["path"]


def is_installed(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or f"-packages{os.sep}" in path + os.sep


class ReadLog:
    """An audit hook that adds to the log which runtime/reads.rs follows."""

    def __init__(self) -> None:
        flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self.log = os.open(os.path.join(HERE, "read.log"), flags)
        self.seen: set[str] = set()

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self.note(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "import":
            self.note(arguments[1])
        elif event == "ctypes.dlopen":
            self.note(arguments[0])

    def note(self, name: Any, is_written: bool = False) -> None:
        if not isinstance(name, (str, bytes, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(name))
        if path.endswith(".pyc") and "__pycache__" in path:
            module = os.path.basename(path).split(".")[0]
            path = os.path.join(os.path.dirname(os.path.dirname(path)), module + ".py")
        is_source = path.endswith((".py", ".so", ".pyd")) and not is_installed(path)
        entry = ("W" if is_written else "S" if is_source else "O") + path
        if entry not in self.seen and not path.startswith(HERE):
            self.seen.add(entry)
            os.write(self.log, os.fsencode(entry) + b"\0")


def assignments(tree: ast.Module) -> dict[str, list[Any]]:
    """The statements that give each top-level variable a value of its own."""
    found: dict[str, list[Any]] = {}
    for statement in tree.body:
        if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
            continue
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        if len(targets) == 1 and isinstance(targets[0], ast.Name) and statement.value:
            name = targets[0].id
            used = [getattr(node, "id", None) for node in ast.walk(statement.value)]
            if name not in used or name not in found:
                found.setdefault(name, []).append(statement)
    return found


def literal(text: str) -> ast.expr:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return ast.Constant(text)
    return ast.parse(text.strip(), mode="eval").body


def parsed() -> ast.Module:
    """The text as it was read, with its options. The file may have changed since."""
    text = OPENING["text"]
    linecache.cache[PATH] = (len(text), None, text.splitlines(True), PATH)
    tree: ast.Module = ast.parse(text, PATH)
    variables = assignments(tree)
    for name, value in OPENING["options"].items():
        for statement in variables.get(name, []):
            statement.value = literal(value)
            for node in ast.walk(statement.value):
                ast.copy_location(node, statement)
    return tree


class VariantLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> types.CodeType:
        return compile(parsed(), PATH, "exec", dont_inherit=True)


def in_old_tree(path: str) -> str:
    """For the old side of a gate, the place that stands for one in the working tree."""
    relocation = OPENING["relocation"]
    if relocation and os.path.isabs(path) and not is_installed(path):
        real = os.path.realpath(path)
        top = os.path.realpath(relocation["from"])
        is_moved = path.startswith(relocation["to"])
        if not is_moved and (real + os.sep).startswith(os.path.join(top, "")):
            return str(relocation["to"] + real[len(top) :])
    return path


class Finder:
    """Finds the variant and its package, and leads other imports to the old tree."""

    def __init__(self, name: str, root: str) -> None:
        self.name, self.root = name, root

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name == self.name:
            loader = VariantLoader(name, PATH)
            return importlib.util.spec_from_file_location(name, PATH, loader=loader)
        if name == self.name.partition(".")[0]:
            return importlib.machinery.PathFinder.find_spec(name, [self.root])
        if not OPENING["relocation"]:
            return None
        # A folder that the old tree lacks may hold links into the working tree.
        moved = ((folder, in_old_tree(str(folder))) for folder in sys.path)
        sys.path[:] = [old if os.path.exists(old) else folder for folder, old in moved]
        path = path and [in_old_tree(folder) for folder in path]
        others = (finder for finder in sys.meta_path if finder is not self)
        finders = (finder for finder in others if hasattr(finder, "find_spec"))
        found = next(filter(None, (f.find_spec(name, path) for f in finders)), None)
        # An editable install may have a finder of its own, which knows the working tree.
        if found and found.origin and found.has_location:
            old = in_old_tree(found.origin)
            if old != found.origin and os.path.exists(old):
                return importlib.util.spec_from_file_location(name, old)
        return found


def place_in_package(tree: ast.Module) -> tuple[str, str]:
    """The module's full name, and the folder that holds its outermost package."""
    root, file = os.path.split(PATH)
    stem = os.path.splitext(file)[0].replace(".", "_")
    names = [] if stem == "__init__" else [stem]
    # A relative import shows a package that has no `__init__.py`.
    levels = [node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    depth = max(levels, default=0)
    while depth > 0 or os.path.isfile(os.path.join(root, "__init__.py")):
        root, package = os.path.split(root)
        if not package:
            break
        names.insert(0, package)
        depth -= 1
    is_taken = names[0] in sys.modules or "." in "".join(names)
    if not is_taken and len(names) == 1 and stem != "__init__":
        other = importlib.util.find_spec(stem)
        origin = in_old_tree(other.origin) if other and other.origin else PATH
        is_taken = os.path.realpath(origin) != os.path.realpath(PATH)
    # A variant may be called torch.py, and still import torch.
    return ("kernelscope_variant" if is_taken else ".".join(names)), root


def install(name: str, root: str) -> None:
    # Last, so that a file beside the variant hides no installed package.
    sys.path.extend(dict.fromkeys([os.path.dirname(PATH), root]))
    sys.meta_path.insert(0, Finder(name, root))
    sys.addaudithook(ReadLog())


def import_variant() -> tuple[types.ModuleType, list[str]]:
    """Returns the module, and the variables that an option may set."""
    tree = parsed()
    name, root = place_in_package(tree)
    install(name, root)
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([HERE, *inherited])
    os.environ[NAME_VARIABLE] = json.dumps([name, root])
    sys.argv = [PATH]
    return importlib.import_module(name), list(assignments(tree))


def install_in_child() -> None:
    install(*json.loads(os.environ[NAME_VARIABLE]))
    others = [folder for folder in sys.path if folder != HERE]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))

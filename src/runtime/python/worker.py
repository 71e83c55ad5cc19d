"""The worker for a Python variant. It answers the requests of worker/protocol.rs."""

from __future__ import annotations

import ast
import functools
import inspect
import json
import linecache
import mmap
import os
import platform
import queue
import sys
import threading
import time
import traceback
import types
from typing import Any, BinaryIO

try:
    import numpy as np

    NUMPY_FAULT = ""
except ImportError as fault:
    NUMPY_FAULT = f"{sys.executable} cannot import NumPy ({fault})"

REPLY = "\x01kernelscope "
DTYPES = {"u8": "u1", "u16": "u2", "u32": "u4", "i32": "i4", "f16": "f2", "f32": "f4"}
GLANCED_WORDS = 256
STILL_WRITING = "it was still writing after it returned; wait for its threads"


class Refusal(Exception):
    """Its arguments are the kind of error, as error.rs names it, and the message."""


def glance(arrays: list[Any]) -> int:
    """As Layout::glance in worker/shared.rs."""
    total = 0
    for array in arrays:
        raw = array.reshape(-1).view(np.uint8)
        words = raw[: raw.size // 4 * 4].view(np.uint32)
        total += sum(words[:: -(words.size // GLANCED_WORDS + 1)].tolist())
    return total


def assignments(tree: ast.Module) -> dict[str, list[Any]]:
    """The statements that give each top-level variable its value."""
    found: dict[str, list[Any]] = {}
    for statement in tree.body:
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        is_assignment = isinstance(statement, (ast.Assign, ast.AnnAssign))
        if is_assignment and len(targets) == 1 and isinstance(targets[0], ast.Name):
            found.setdefault(targets[0].id, []).append(statement)
    return found


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def import_text(path: str, text: str, options: dict[str, str]) -> tuple[Any, list[str]]:
    """Returns the module and its variables. The file itself may have changed since."""
    linecache.cache[path] = (len(text), None, text.splitlines(True), path)
    tree = ast.parse(text, path)
    variables = assignments(tree)
    for name, value in options.items():
        for statement in variables.get(name, []):
            statement.value = ast.copy_location(ast.Constant(literal(value)), statement)
    module = types.ModuleType("kernelscope_variant")
    module.__file__ = path
    sys.modules[module.__name__] = module
    # Last, so that a variant called torch.py can import torch.
    sys.path.append(os.path.dirname(path))
    sys.argv = [path]
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))  # noqa: S102
    return module, list(variables)


def own_modules(path: str) -> list[str]:
    folder = os.path.join(os.path.dirname(path), "")
    modules = [each for each in sys.modules.values() if type(each) is types.ModuleType]
    files = {str(vars(module).get("__file__")) for module in modules} - {path}
    installed = tuple(os.path.join(each, "") for each in (sys.prefix, sys.base_prefix))
    return sorted(
        file
        for file in files
        if file.startswith(folder)
        and not file.startswith(installed)
        and "-packages" not in file
    )


def tunables(tune: Any) -> list[tuple[str, list[float]]]:
    if not isinstance(tune, dict):
        return []
    try:
        return [(str(name), list(map(float, values))) for name, values in tune.items()]
    except (TypeError, ValueError):
        form = 'write `tune` as {"NAME": [8, 16, 32]}'
        raise Refusal("Failed", form) from None


def parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def is_required(parameter: inspect.Parameter) -> bool:
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def has_dense_rows(array: Any) -> bool:
    """As a crop has, and a transposed or flipped array has not."""
    return bool(
        array.ndim > 1 and array.strides[0] > 0 and array[:1].flags.c_contiguous
    )


def settled(result: Any) -> Any:
    """Makes a lazy array, a shuffle by strides or an input's view do its work now."""
    if isinstance(result, dict):
        return {name: settled(value) for name, value in result.items()}
    if isinstance(result, tuple):
        return tuple(map(settled, result))
    if result is None:
        return None
    array = np.asarray(result)
    flags = array.flags
    if flags.writeable and (flags.c_contiguous or has_dense_rows(array)):
        return array
    return array.copy()


def converted(name: str, value: Any, dtype: Any) -> Any:
    """Floats are rounded to the output's width. No other value may change."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise Refusal("Failed", f"it returned no array of numbers for `{name}`")
    if array.dtype == dtype or dtype.kind == "f":
        return array
    with np.errstate(invalid="ignore"):
        whole = array.astype(dtype)
    if not np.array_equal(whole, array):
        raise Refusal(
            "Failed",
            f"it returned {array.dtype} values that `{name}`, of {dtype}, cannot hold;"
            " round and clip them first",
        )
    return whole


class Kernel:
    """The user's module, on the arrays that it shares with the parent."""

    def __init__(self, opening: dict[str, Any]) -> None:
        self.path: str = opening["path"]
        self.cache_bytes: int = opening["cache_bytes"]
        self.module, self.variables = import_text(
            self.path, opening["text"], opening["options"]
        )
        self.entry = self.hook("run")
        self.setup = self.hook("setup")
        self.to_device = self.hook("upload")
        self.to_host = self.hook("download")
        self.synchronize = self.hook("synchronize") or (lambda: None)
        if self.entry is None:
            raise Refusal("Failed", "it has no function `run`")
        if (self.to_device is None) != (self.to_host is None):
            raise Refusal("Failed", "give it both `upload` and `download`, or neither")
        if opening["as_copy"]:
            copy = self.hook("device_copy")
            self.entry, self.setup = lambda original: copy(original), None
        self.result: Any = None
        self.own_seconds = self.all_seconds = 0.0

    def hook(self, name: str) -> Any:
        found = getattr(self.module, name, None)
        return found if callable(found) else None

    def text(self, name: str) -> str | None:
        found = getattr(self.module, name, None)
        return found if isinstance(found, str) else None

    def about(self) -> dict[str, Any]:
        device = getattr(self.module, "device", None)
        docstring = inspect.cleandoc(self.module.__doc__ or "")
        return {
            "summary": " ".join(docstring.split("\n\n")[0].split()),
            "fidelity": self.text("fidelity"),
            "bound": self.text("bound") or "",
            "tunables": tunables(getattr(self.module, "tune", None)),
            "has_device": self.to_device is not None,
            "device": None if device is None else str(getattr(device, "name", device)),
            "has_copy": self.hook("device_copy") is not None,
            "variables": self.variables,
            "arguments": [p.name for p in parameters(self.entry) if is_required(p)],
            "imported": own_modules(self.path),
        }

    def map(self, path: str, layout: dict[str, Any]) -> None:
        with open(path, "r+b") as file:
            memory = mmap.mmap(file.fileno(), 0)

        def view(slot: dict[str, Any], buffer: Any) -> Any:
            dtype = np.dtype(DTYPES[slot["dtype"]])
            rows, *inner = slot["shape"]
            flat = np.frombuffer(buffer, dtype, rows * slot["stride"], slot["offset"])
            padded = flat.reshape(rows, slot["stride"])
            array = padded[:, : int(np.prod(inner))].reshape(slot["shape"])
            # So that page faults are not timed.
            flat[: slot["usual_rows"] * slot["stride"] : 1024].tobytes()
            return array

        read_only = memoryview(memory).toreadonly()
        self.slots = {slot["name"]: slot for slot in layout["outputs"]}
        self.inputs = {slot["name"]: view(slot, read_only) for slot in layout["inputs"]}
        self.outputs = {name: view(slot, memory) for name, slot in self.slots.items()}

    def sources(self, function: Any) -> dict[str, str]:
        """What each of a function's arguments gets."""
        known = [*self.inputs, *self.outputs, *self.constants]
        wanted = parameters(function)
        sources = {each.name: each.name for each in wanted if each.name in known}
        if any(each.kind == each.VAR_KEYWORD for each in wanted):
            sources.update({name: name for name in known if name not in self.outputs})
        unknown = [p.name for p in wanted if is_required(p) and p.name not in sources]
        inputs_left = [name for name in self.inputs if name not in sources]
        if len(inputs_left) == 1 and unknown and unknown[0] == wanted[0].name:
            sources[unknown.pop(0)] = inputs_left[0]
        if unknown:
            code = getattr(inspect.unwrap(function), "__code__", None)
            line = f"{code.co_filename}:{code.co_firstlineno}" if code else self.path
            raise Refusal(
                "Invalid",
                f"{line}: there is no array or constant `{'`, `'.join(unknown)}`;"
                f" choose from {', '.join(known)}",
            )
        return sources

    def bound(self, function: Any, sources: dict[str, str]) -> Any:
        """The call with its arguments, by position as far as that goes."""
        values = {**self.constants, **self.arrays}
        given = {name: values[source] for name, source in sources.items()}
        leading = []
        for each in parameters(function):
            if each.name not in given or each.kind == each.KEYWORD_ONLY:
                break
            leading.append(given.pop(each.name))
        return functools.partial(function, *leading, **given)

    def prepare(self, constants: dict[str, Any]) -> None:
        self.constants = {"threads": constants["threads"]}
        for name, value in constants["values"].items():
            is_whole = name not in constants["reals"] and value == int(value)
            self.constants[name] = int(value) if is_whole else float(value)
        self.run_sources = self.sources(self.entry)
        setup_sources = self.sources(self.setup) if self.setup else {}
        self.taken = {*self.run_sources.values(), *setup_sources.values()}
        self.arrays = {**self.inputs, **self.outputs}
        if self.to_device:
            self.poison()
            self.upload()
        if self.setup:
            self.bound(self.setup, setup_sources)()
        self.call = self.bound(self.entry, self.run_sources)

    def poison(self) -> None:
        """The parent has just poisoned the shared outputs."""
        self.result = None
        for name in self.taken & self.outputs.keys():
            self.arrays[name] = self.to_device(self.outputs[name].copy())
        self.synchronize()

    def upload(self) -> dict[str, Any]:
        names = self.taken & self.inputs.keys()
        start = time.perf_counter()
        for name in names:
            self.arrays[name] = self.to_device(self.inputs[name])
        self.synchronize()
        reply = {"launch": since(start)}
        self.call = self.bound(self.entry, self.run_sources)
        return reply

    def calls(self, count: int) -> dict[str, float]:
        """Makes the calls, waits for them, and returns their time."""
        call, result, is_on_host = self.call, self.result, self.to_device is None
        taken = self.taken & self.outputs.keys()
        cleared = [self.arrays[n] for n in taken if self.slots[n]["cleared_bytes"]]
        wait, clock = self.hook("synchronize"), time.perf_counter
        start = clock()
        for _ in range(count):
            for array in cleared:
                array[:] = 0
            # Freed first, so that the allocator can hand out the same memory again.
            result = self.result = None
            result = call()
            if result is not None and is_on_host:
                result = settled(result)
        if wait:
            wait()
        end = clock()
        self.result = result
        if count and not (wait or is_on_host):
            end += self.unwaited_seconds(count, end - start)
        return {"wall_ms": (end - start) * 1e3}

    def unwaited_seconds(self, count: int, seconds: float) -> float:
        """Without `synchronize`, work shows in a download that is slower than the next."""
        marks = [time.perf_counter()]
        for _ in range(2):
            for array in self.resident().values():
                self.to_host(array)
            marks.append(time.perf_counter())
        download = marks[2] - marks[1]
        backlog = max(0.0, marks[1] - marks[0] - download)
        # Calls that cost nothing and leave no backlog may have left their work to it.
        is_put_off = seconds / count < download / 100 and backlog < download / 2
        return count * download if is_put_off else backlog

    def resident(self) -> dict[str, Any]:
        taken = {name: self.arrays[name] for name in self.taken & self.outputs.keys()}
        return {**taken, **self.returned()}

    @functools.cached_property
    def ballast(self) -> Any:
        return np.ones(2 * self.cache_bytes, np.uint8)

    def run(self, batch: dict[str, Any]) -> dict[str, Any]:
        own, everyone = time.thread_time(), time.process_time()
        self.calls(batch["warm_ups"])
        if batch["cold"]:
            self.ballast.max()
        reply: dict[str, Any] = {"launch": self.calls(batch["calls"])}
        if self.to_device is None:
            reply["written"] = self.hand_back(self.returned())
        self.own_seconds += time.thread_time() - own
        self.all_seconds += time.process_time() - everyone
        reply["used_one_thread"] = self.own_seconds > 0.95 * self.all_seconds
        return reply

    def download(self) -> dict[str, Any]:
        resident = self.resident()
        start = time.perf_counter()
        fetched = {
            n: np.ascontiguousarray(self.to_host(a)) for n, a in resident.items()
        }
        self.synchronize()
        return {"launch": since(start), "written": self.hand_back(fetched)}

    def returned(self) -> dict[str, Any]:
        """The last call's result, by the outputs' names."""
        names = ", ".join(self.outputs)
        if self.result is None:
            arrays = {}
        elif isinstance(self.result, dict):
            arrays = self.result
        elif len(self.outputs) == 1 and not isinstance(self.result, tuple):
            arrays = dict.fromkeys(self.outputs, self.result)
        else:
            raise Refusal("Failed", f"return its outputs as a dict, by name: {names}")
        for name in arrays.keys() - self.outputs.keys():
            raise Refusal("Failed", f"there is no output `{name}`; choose from {names}")
        return arrays

    def hand_back(self, arrays: dict[str, Any]) -> dict[str, Any]:
        """Puts returned arrays where the parent reads them."""
        own = [
            each for each in map(np.asarray, arrays.values()) if each.flags.c_contiguous
        ]
        own = [each for each in own if each.dtype.kind in "biuf"]
        as_returned = glance(own)
        rows = {name: len(array) for name, array in self.outputs.items()}
        for name, value in arrays.items():
            rows[name] = self.store(name, value)
        for name, slot in self.slots.items():
            if slot["is_list"] and name not in arrays:
                raise Refusal("Failed", f"`{name}` is a list, so return its rows")
        written = glance([self.outputs[name][:count] for name, count in rows.items()])
        if glance(own) != as_returned:
            raise Refusal("Failed", STILL_WRITING)
        return {"rows": list(rows.values()), "glance": written}

    def store(self, name: str, value: Any) -> int:
        """Returns the number of rows."""
        target = self.outputs[name]
        array = converted(name, value, target.dtype)
        if self.slots[name]["is_list"] and array.ndim > 0:
            target = target[: len(array)]
        is_empty = array.size == 0 == target.size
        if array.squeeze().shape != target.squeeze().shape and not is_empty:
            raise Refusal(
                "Failed",
                f"it returned the shape {array.shape} for `{name}`,"
                f" which has the shape {target.shape}",
            )
        with np.errstate(over="ignore"):
            target[...] = array.reshape(target.shape)
        return len(target)


def since(start: float) -> dict[str, float]:
    return {"wall_ms": (time.perf_counter() - start) * 1e3}


class Worker:
    def __init__(self) -> None:
        self.kernel: Any = None
        self.path = ""

    def answer(self, request: Any) -> Any:
        is_bare = isinstance(request, str)
        content: Any
        kind, content = (request, None) if is_bare else next(iter(request.items()))
        if kind == "Packages":
            return sys.path
        if NUMPY_FAULT:
            advice = "install it with pip, or name another Python in KERNELSCOPE_PYTHON"
            raise Refusal("Unavailable", f"{NUMPY_FAULT}; {advice}")
        if kind == "Survey":
            versions = f"Python {platform.python_version()}, NumPy {np.__version__}"
            return {"version": f"{versions}, at {sys.executable}", "devices": []}
        if kind == "Open":
            self.path = content["path"]
            self.kernel = Kernel(content)
            return self.kernel.about()
        if kind == "Inspect":
            return {}
        arguments = content if kind == "Map" else [] if is_bare else [content]
        return getattr(self.kernel, kind.lower())(*arguments) or {}

    def reply(self, request: Any) -> Any:
        try:
            return {"Ok": self.answer(request)}
        except Refusal as refusal:
            return {"Err": dict([refusal.args])}
        except BaseException as fault:  # noqa: BLE001
            is_missing = isinstance(fault, (ModuleNotFoundError, NotImplementedError))
            kind = "Unavailable" if is_missing and "Open" in request else "Failed"
            return {"Err": {kind: told(fault, self.path)}}


def told(fault: BaseException, path: str) -> str:
    """The exception at the user's last line, and then a traceback without our frames."""
    ours = ("<string>", ast.__file__)
    frames = traceback.extract_tb(fault.__traceback__)
    frames[:] = [frame for frame in frames if frame.filename not in ours]
    numbers = [frame.lineno for frame in frames if frame.filename == path]
    if isinstance(fault, SyntaxError) and fault.filename == path:
        numbers.append(fault.lineno)
    place = f"{os.path.basename(path)}:{numbers[-1]}: " if numbers else ""
    *source, gist = traceback.format_exception_only(type(fault), fault)
    lines = traceback.format_list(frames[-12:]) + source
    heading = ["Traceback (most recent call last):\n"] if lines else []
    text = "".join([place, gist[:4000].rstrip(), "\n", *heading, *lines]).rstrip()
    return text.encode(errors="replace").decode()


def listen(requests: BinaryIO, lines: queue.SimpleQueue[bytes]) -> None:
    """Ends the process when the parent goes away, even in the middle of a call."""
    for line in requests:
        lines.put(line)
    os._exit(0)


def main() -> None:
    # The user's code reads an empty input, and what it prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(requests, lines), daemon=True).start()
    worker = Worker()
    while True:
        reply = json.dumps(worker.reply(json.loads(lines.get())))
        sys.stderr.flush()
        replies.write(f"\n{REPLY}{reply}\n".encode())
        replies.flush()


if __name__ == "__main__":
    main()

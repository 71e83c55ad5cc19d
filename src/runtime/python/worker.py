"""The worker for a Python variant. It answers the requests of worker/protocol.rs."""

from __future__ import annotations

import ast
import collections
import contextlib
import ctypes
import dis
import functools
import importlib
import inspect
import json
import mmap
import os
import platform
import queue
import signal
import sys
import threading
import time
import traceback
from typing import Any, BinaryIO

try:
    import numpy as np

    NUMPY_FAULT = ""
except ImportError as fault:
    NUMPY_FAULT = f"{sys.executable} cannot import NumPy ({fault})"

REPLY = "\x01kernelscope "
DTYPES = {"u8": "u1", "u16": "u2", "u32": "u4", "i32": "i4", "f16": "f2", "f32": "f4"}
GLANCED_WORDS = 256
# A library may refuse a frame with a shorter side.
LEAST_SIDE = 16
# Fewer values say little of what a transfer does to them.
LEAST_TRIED = 256
STILL_WRITING = "it was still writing after it returned; wait for its threads"


class Refusal(Exception):
    """Its arguments are the kind of error, as error.rs names it, and the message."""


class Places:
    """Has the arrays that a call allocates lie elsewhere in each sample.

    A small one would come back to the same few pages every time, and those can make a
    kernel some percent slower for the life of its process.
    """

    # Larger ones have pages enough to even that out, and holding their places would
    # spare a kernel the page faults that it has in a real program.
    MOST_BYTES = 1 << 16
    AT_ONCE, TURNS = 4, 16

    def __init__(self, size: int) -> None:
        self.size = size
        count = self.AT_ONCE * self.TURNS + 1 if size <= self.MOST_BYTES else 0
        self.held = collections.deque(np.ones(size, np.uint8) for _ in range(count))

    def change(self) -> None:
        """Takes those that have just been freed, and frees others, which are left warm."""
        count = self.AT_ONCE if self.held else 0
        self.held.extend([np.empty(self.size, np.uint8) for _ in range(count)])
        for _ in range(count):
            self.held.popleft().fill(255)


def glance(arrays: list[Any]) -> int:
    """As Layout::glance in worker/shared.rs."""
    total = 0
    for array in arrays:
        raw = array.reshape(-1).view(np.uint8)
        words = raw[: raw.size // 4 * 4].view(np.uint32)
        total += sum(words[:: -(words.size // GLANCED_WORDS + 1)].tolist())
    return total


def tunables(tune: Any) -> list[tuple[str, list[float]]]:
    if not isinstance(tune, dict):
        return []
    try:
        return [(str(name), list(map(float, values))) for name, values in tune.items()]
    except (TypeError, ValueError):
        form = 'write `tune` as {"NAME": [8, 16, 32]}'
        raise Refusal("Failed", form) from None


def parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        name = getattr(function, "__name__", "its function")
        cure = "give the variant a `module` and a `call` in its manifest"
        raise Refusal("Failed", f"`{name}` hides its parameters; {cure}") from None


def is_required(parameter: inspect.Parameter) -> bool:
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def has_dense_rows(array: Any) -> bool:
    """As a crop has, and a transposed or flipped array has not."""
    return bool(
        array.ndim > 1 and array.strides[0] > 0 and array[:1].flags.c_contiguous
    )


def settled(result: Any, dtypes: dict[str, Any]) -> Any:
    """Makes a lazy array, a shuffle by strides, an input's view or a change of type do
    its work now. `dtypes` has each output's, by its name."""
    if isinstance(result, dict):
        return {
            name: settled(value, {name: dtypes.get(name)})
            for name, value in result.items()
        }
    if result is None or isinstance(result, tuple) or len(dtypes) > 1:
        return result
    array = np.asarray(result)
    (dtype,) = dtypes.values()
    if array.dtype != dtype and dtype is not None and array.dtype.kind in "biuf":
        with np.errstate(invalid="ignore", over="ignore"):
            narrowed = array.astype(dtype, order="C")
        # Whether an integer output could hold the values is looked at later, untimed.
        return narrowed if dtype.kind == "f" else array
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


def protect(memory: mmap.mmap, fences: list[dict[str, int]]) -> None:
    """Makes any access to these ranges a crash, as Layout::map in worker/layout.rs."""
    if sys.platform != "win32" and fences:
        mprotect = ctypes.CDLL(None).mprotect
        mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        base = np.frombuffer(memory, np.uint8).ctypes.data
        for fence in fences:
            mprotect(base + fence["start"], fence["end"] - fence["start"], 0)


def has_other_values(sent: Any, back: Any) -> bool:
    """Whether they differ by more than a new order, a new type and a scale explain."""
    is_narrowed = back.dtype.kind != "f" and not np.can_cast(sent.dtype, back.dtype)
    if (
        sent.size != back.size
        or is_narrowed
        or sent.tobytes().startswith(back.tobytes())
    ):
        return False
    values = [np.sort(each, axis=None).astype(np.float64) for each in (sent, back)]
    spans = [each[-1] - each[0] for each in values]
    if not all(0 < span < np.inf for span in spans):
        return False
    first, second = ((each - each[0]) / span for each, span in zip(values, spans))
    # Sixteen-bit floats keep eight bits at least.
    rounding = np.abs(values[0]).max() / spans[0] / 64
    return bool(np.abs(first - second).max() > rounding)


class Kernel:
    """The user's module, on the arrays that it shares with the parent."""

    def __init__(self, opening: dict[str, Any]) -> None:
        self.path: str = opening["path"]
        self.cache_bytes: int = opening["cache_bytes"]
        sys.path.append(opening["folder"])
        self.imports = importlib.import_module("kernelscope_imports")
        self.module, self.variables = self.imports.import_variant()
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
        self.is_copy: bool = opening["as_copy"]
        # The package's stand-in for a caller's function. See its _adapter.py.
        is_adapter = type(self.entry).__module__ == "kernelscope._adapter"
        self.adapter: Any = self.entry if is_adapter else None
        self.result: Any = None
        self.constants: dict[str, Any] = {}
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
            "functions": [self.describe(f) for f in (self.entry, self.setup) if f],
        }

    def describe(self, function: Any) -> dict[str, Any]:
        """What the parent needs to know to bind a function's arguments."""
        wanted = parameters(function)
        code = getattr(inspect.unwrap(function), "__code__", None)
        return {
            "place": f"{code.co_filename}:{code.co_firstlineno}" if code else self.path,
            "names": [each.name for each in wanted],
            "required": [each.name for each in wanted if is_required(each)],
            "takes_all": any(each.kind == each.VAR_KEYWORD for each in wanted),
        }

    def map(self, path: str, layout: dict[str, Any]) -> None:
        with open(path, "r+b", opener=open_shared) as file:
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

        protect(memory, layout["fences"])
        # Typed Numba and Cython refuse a read-only array. The parent sees any write.
        given = memory if self.adapter else memoryview(memory).toreadonly()
        self.slots = {slot["name"]: slot for slot in layout["outputs"]}
        self.inputs = {slot["name"]: view(slot, given) for slot in layout["inputs"]}
        self.outputs = {name: view(slot, memory) for name, slot in self.slots.items()}
        arrays = [*self.inputs.values(), *self.outputs.values()]
        self.places = Places(max(array.nbytes for array in arrays))

    def bound(self, function: Any, sources: dict[str, str]) -> Any:
        """The call with its arguments, by position as far as that goes."""
        values = {**self.constants, **self.arrays}
        given = {name: values[source] for name, source in sources.items()}
        if function is self.adapter:
            return self.adapter.bind(given)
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
        self.run_sources = constants["sources"][0]
        setup_sources = constants["sources"][1] if self.setup else {}
        self.taken = {*self.run_sources.values(), *setup_sources.values()}
        self.arrays = {**self.inputs, **self.outputs}
        self.has_tried_transfers = self.is_copy or self.to_device is None
        setup = functools.partial(self.set_up, setup_sources)
        if self.to_device is None:
            setup()
        elif self.arrays.keys().isdisjoint(setup_sources.values()):
            setup()
            self.fill_device()
        else:
            # It gets the device's arrays, unless it has to make the device first.
            try:
                self.fill_device()
            except Exception:  # noqa: BLE001
                self.arrays = {**self.inputs, **self.outputs}
                setup()
                self.fill_device()
            else:
                setup()
        self.call = self.bound(self.entry, self.run_sources)

    def set_up(self, sources: dict[str, str]) -> None:
        if self.setup:
            self.bound(self.setup, sources)()

    def fill_device(self) -> None:
        self.poison()
        self.upload()

    def inspect(self) -> None:
        """Fails if a transfer does some of the job, which would then go untimed."""
        if self.has_tried_transfers:
            return
        self.has_tried_transfers = True
        for name in sorted(self.taken & self.inputs.keys()):
            if self.inputs[name].size >= LEAST_TRIED and self.is_worked_on(name):
                raise Refusal(
                    "Failed",
                    f"`download` does not give back the `{name}` that `upload` was"
                    " given, so they do work that belongs in `run`",
                )
        self.upload()

    def is_worked_on(self, name: str) -> bool:
        given = self.inputs[name]
        other = np.roll(given, given.size // 3)
        try:
            other_back, back = (
                np.array(self.to_host(self.to_device(each))) for each in (other, given)
            )
        except Exception:  # noqa: BLE001
            # A download need only take outputs.
            return False
        if back.dtype.kind not in "biuf" or back.tobytes() == other_back.tobytes():
            return False
        is_output = any(np.array_equal(back, each) for each in self.outputs.values())
        is_as_given = np.array_equal(back, given)
        return not is_as_given and (is_output or has_other_values(given, back))

    def poison(self) -> None:
        """The parent has just poisoned the shared outputs."""
        self.result = None
        for name in self.taken & self.outputs.keys():
            self.arrays[name] = self.to_device(self.outputs[name].copy())
        self.synchronize()

    def zero(self) -> None:
        """The parent has just zeroed the shared outputs, which go up as poison does."""
        self.poison()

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
        dtypes = {name: array.dtype for name, array in self.outputs.items()}
        wait, clock = self.hook("synchronize"), time.perf_counter
        settle_own = self.adapter and self.adapter.settled
        start = clock()
        for _ in range(count):
            for array in cleared:
                array[:] = 0
            # Freed first, so that the allocator can hand out the same memory again.
            result = self.result = None
            result = call()
            if result is not None and is_on_host:
                result = settle_own(result) if settle_own else settled(result, dtypes)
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

    def run(self, batch: dict[str, Any], core: int | None) -> dict[str, Any]:
        move_to(core)
        if self.own_seconds < 0.95 * self.all_seconds:
            # As MOVE_TO_A_FREE_CORE in native/server.rs.
            time.sleep(1e-4)
        if self.adapter:
            self.adapter.refresh()
        if self.to_device is None:
            self.result = None
            self.places.change()
        own, everyone = time.thread_time(), time.process_time()
        self.calls(batch["warm_ups"])
        if batch["cold"]:
            self.ballast.max()
        reply: dict[str, Any] = {"launch": self.calls(batch["calls"])}
        if self.to_device is None:
            reply["written"] = self.hand_back(self.returned())
        if self.adapter and (name := self.adapter.changed_input()):
            raise Refusal("Failed", f"it wrote to its input `{name}`")
        self.own_seconds += time.thread_time() - own
        self.all_seconds += time.process_time() - everyone
        pools = sys.modules.get("multiprocessing")
        has_children = pools is not None and bool(pools.active_children())
        is_alone = has_worked_alone(self.own_seconds, self.all_seconds)
        reply["used_one_thread"] = is_alone and not has_children
        return reply

    def download(self) -> dict[str, Any]:
        resident = self.resident()
        start = time.perf_counter()
        fetched = {
            name: settled(self.to_host(array), {name: self.outputs[name].dtype})
            for name, array in resident.items()
        }
        self.synchronize()
        return {"launch": since(start), "written": self.hand_back(fetched)}

    def returned(self) -> dict[str, Any]:
        """The last call's result, by the outputs' names."""
        names = ", ".join(self.outputs)
        result = self.adapter.outputs(self.result) if self.adapter else self.result
        if result is None:
            arrays = {}
        elif isinstance(result, dict):
            arrays = result
        elif len(self.outputs) == 1 and not isinstance(result, tuple):
            arrays = dict.fromkeys(self.outputs, result)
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


def open_shared(path: str, flags: int) -> int:
    """On Windows the file deletes itself, and whoever opens it must allow that."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        access, share_all = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, 7
        handle = _winapi.CreateFile(
            path, access, share_all, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        return msvcrt.open_osfhandle(handle, os.O_RDWR)
    return os.open(path, flags)


def move_to(core: int | None) -> None:
    """As the function of this name in cpu/place.rs."""
    if sys.platform == "linux" and core is not None:
        allowed = os.sched_getaffinity(0)
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, {core} & allowed)
            os.sched_setaffinity(0, allowed)


def has_worked_alone(own_seconds: float, all_seconds: float) -> bool:
    """As the function of this name in worker/channel.rs."""
    tick = 1 / 64 if sys.platform == "win32" else 0.0
    others = all_seconds - own_seconds
    return own_seconds > 4 * tick and others <= max(0.05 * all_seconds, 1.5 * tick)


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
        has_several = kind in ("Map", "Run")
        arguments = content if has_several else [] if is_bare else [content]
        return getattr(self.kernel, kind.lower())(*arguments) or {}

    def reply(self, request: Any) -> Any:
        try:
            return {"Ok": self.answer(request)}
        except Refusal as refusal:
            return {"Err": dict([refusal.args])}
        except BaseException as fault:  # noqa: BLE001
            is_missing = isinstance(fault, (ModuleNotFoundError, NotImplementedError))
            if "Open" in request:
                kind = "Unavailable" if is_missing else "Failed"
            else:
                kind = "Declined" if self.is_on_purpose(fault) else "Failed"
            return {"Err": {kind: told(fault, self.path)}}

    def is_on_purpose(self, fault: BaseException) -> bool:
        """Whether the kernel has refused the job, and not just broken on it."""
        if isinstance(fault, NotImplementedError):
            return True
        last = fault.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if not (last and self.kernel):
            return False
        code = last.tb_frame.f_code
        step = dis.opname[code.co_code[last.tb_lasti]]
        is_a_refusal = isinstance(fault, (ValueError, AssertionError))
        is_in_a_library = self.kernel.imports.is_installed(code.co_filename)
        if step == "RAISE_VARARGS" and not is_in_a_library:
            return is_a_refusal
        # A library's error is more often the caller's mistake, except on a tiny frame.
        sides = [self.kernel.constants.get(side) for side in ("width", "height")]
        is_tiny = any(side and side < LEAST_SIDE for side in sides)
        is_its_own = type(fault).__module__ != "builtins"
        return is_tiny and (is_its_own or (is_a_refusal and is_in_a_library))


def told(fault: BaseException, path: str) -> str:
    """The exception at the user's last line, and then a traceback without our frames."""
    ours = ("<string>", "<frozen importlib", importlib.__file__, ast.__file__)
    frames = traceback.extract_tb(fault.__traceback__)
    frames[:] = [
        frame
        for frame in frames
        if not frame.filename.startswith(ours)
        and not frame.filename.endswith(("kernelscope_imports.py", "_adapter.py"))
    ]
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
    if sys.platform != "win32":
        # The parent gave it a group of its own, which holds any pool that it started.
        os.killpg(0, signal.SIGTERM)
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

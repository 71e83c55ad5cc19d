"""Works out how to call a function, and packs it for a worker."""

from __future__ import annotations

import inspect
import io
import linecache
import marshal
import pickle
import re
import sys
import sysconfig
import types
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import cloudpickle

from ._adapter import Parcel
from ._forms import Form, Library

OUTPUT_WORDS = ("out", "dst", "dest", "result")
TORCH_PACKAGES = {"torch", "torchvision", "kornia"}


class Placed(NamedTuple):
    """A function, with the library whose arrays it takes."""

    function: Callable[..., Any]
    library: Library


def using(library: str, function: Callable[..., Any]) -> Placed:
    """Gives a function another library's arrays than the race's inputs are.

    `library` is "numpy", "torch" or "cupy", perhaps with a device, as in "torch:cuda:1".
    """
    name, _, device = library.partition(":")
    if name not in ("numpy", "torch", "cupy") or (name == "numpy" and device):
        raise ValueError(
            f"{library!r} is none of numpy, torch[:DEVICE] and cupy[:DEVICE]"
        )
    return Placed(
        function, Library(name, device or ("cuda" if name == "cupy" else "cpu"))
    )


def placed(function: Callable[..., Any], usual: Library) -> Placed:
    """With the `usual` arrays, unless it shows that it takes PyTorch's or NumPy's."""
    modules = [getattr(function, "__module__", None) or ""]
    modules += [kind.__module__ for kind in type(function).__mro__]
    packages = {module.partition(".")[0] for module in modules}
    is_annotated = any(
        "Tensor" in str(p.annotation) for p in parameters(function) or []
    )
    if usual.name != "torch" and (packages & TORCH_PACKAGES or is_annotated):
        weights = next(iter(getattr(function, "parameters", list)()), None)
        return Placed(
            function, Library("torch") if weights is None else Library.of(weights)
        )
    if usual == Library("torch") and packages & {"numpy", "numba"}:
        return Placed(function, Library())
    return Placed(function, usual)


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter] | None:
    """None where they cannot be found out, as for many built-in functions."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):
        return None
    return list(signature.parameters.values())


def is_required(parameter: inspect.Parameter) -> bool:
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def filled_by(function: Callable[..., Any], known: Collection[str]) -> list[str]:
    """Those of its arguments that are outputs, by their names."""
    required = (each.name for each in parameters(function) or [] if is_required(each))
    return [n for n in required if n not in known and n.startswith(OUTPUT_WORDS)]


def arguments(
    name: str,
    function: Callable[..., Any],
    inputs: Sequence[str],
    params: Collection[str],
    outputs: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    """Arguments go by name. The rest of those that are required get the inputs in order."""
    wanted = parameters(function)
    if wanted is None:
        # OpenCV and NumPy write the signature on the first line of the docstring.
        inner = getattr(function, "func", function)
        words = re.findall(r"\w+", (inner.__doc__ or "").strip().partition(")")[0])
        return list(inputs), {key: key for key in params if key in words[1:]}
    names = [p.name for p in wanted if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    left = [each for each in inputs if each not in names]
    free = [each for each in outputs if each not in names]
    fills = filled_by(function, [*inputs, *params])
    positional: list[str] = []
    keywords: dict[str, str] = {}
    for place, each in enumerate(wanted):
        is_in_order = len(positional) == place
        if each.kind == each.VAR_POSITIONAL:
            if is_in_order:
                positional += left
                left = []
        elif each.kind == each.VAR_KEYWORD:
            keywords.update({key: key for key in [*left, *params] if key not in names})
        elif each.name in inputs or each.name in params or is_required(each):
            source = each.name
            if source not in [*inputs, *params, *outputs]:
                spare = free if source in fills else left
                if not spare:
                    known = ", ".join([*inputs, *params])
                    raise TypeError(
                        f"{name} needs `{source}`, which is none of {known}"
                    )
                source = spare.pop(0)
            if is_in_order and each.kind != each.KEYWORD_ONLY:
                positional.append(source)
            else:
                keywords[each.name] = source
    return positional, keywords


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the name of each function's file, which cloudpickle drops, for tracebacks."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)

    @classmethod
    def dumps(cls, value: Any) -> bytes:
        file = io.BytesIO()
        cls(file).dump(value)
        return file.getvalue()


def pickled(name: str, function: Callable[..., Any]) -> bytes:
    """The caller's own code goes as it is in memory, since its file may have changed."""
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    file = getattr(module, "__file__", None) or "-packages"
    is_installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    is_registered = (
        module and module.__name__ in cloudpickle.list_registry_pickle_by_value()
    )
    if not is_installed and not is_registered:
        cloudpickle.register_pickle_by_value(module)
        try:
            return Pickler.dumps(function)
        except (pickle.PicklingError, TypeError, ValueError):
            # It uses something like a ctypes library, so the worker imports its module.
            pass
        finally:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return Pickler.dumps(function)
    except (pickle.PicklingError, TypeError, ValueError) as cause:
        advice = "define it in a module that can be imported"
        raise TypeError(
            f"{name} cannot be sent to a worker ({cause}); {advice}"
        ) from cause


def parcel(
    name: str,
    variant: Placed,
    params: dict[str, Any],
    inputs: dict[str, Form] | None,
    outputs: dict[str, Form],
) -> bytes:
    """Without `inputs`, an experiment states the arrays, and the engine binds them."""
    if inputs is None:
        wanted = parameters(variant.function) or []
        names = [
            each.name for each in wanted if is_required(each) or each.name in params
        ]
        binding = arguments(name, variant.function, names or ["image"], [], [])
        inputs, params = {}, {}
    else:
        binding = arguments(name, variant.function, list(inputs), params, list(outputs))
    used = {
        key: params[key] for key in [*binding[0], *binding[1].values()] if key in params
    }
    cached = list(linecache.cache.items())
    cells = {
        file: entry for file, entry in cached if len(entry) == 4 and entry[1] is None
    }
    code = pickled(name, variant.function)
    cells = {file: entry for file, entry in cells.items() if file.encode() in code}
    return Pickler.dumps(
        Parcel(code, variant.library, *binding, used, inputs, outputs, cells)
    )

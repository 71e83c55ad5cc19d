"""Writes a race into a temporary folder, as an experiment that the engine can read."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import numbers
import os
import pkgutil
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _outputs, _trial
from ._errors import Error
from ._forms import Form, Library, on_host
from ._functions import Placed, arguments, filled_by, parcel, placed
from ._inputs import Inputs, frame_of, is_name, require_names
from ._processes import Workshop, import_path

FLOAT64_NOTE = (
    "float64 values are rounded to float32's precision, in inputs and in errors."
)


def toml(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{toml(key)} = {toml(each)}" for key, each in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=os.fspath)


def with_whole_paths(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A manifest's entry, with its paths taken from the working folder."""
    whole = dict(entry)
    if "file" in entry:
        whole["file"] = os.path.join(os.getcwd(), entry["file"])
    for key in entry.keys() & {"include", "sources"}:
        whole[key] = [os.path.abspath(path) for path in entry[key]]
    if "passes" in entry:
        whole["passes"] = [with_whole_paths(each) for each in entry["passes"]]
    return whole


def as_number(value: Any) -> int | float | None:
    """None unless a shader could take it."""
    if isinstance(value, (numbers.Integral, np.bool_)):
        return int(value) if abs(int(value)) < 2**53 else None
    is_real = isinstance(value, numbers.Real) and math.isfinite(value)
    return float(value) if is_real else None


class Job:
    """The first of its variants is the baseline."""

    def __init__(self, variants: Mapping[str, Any], params: Mapping[str, Any]) -> None:
        self.workshop = Workshop()
        self.variants = dict(variants)
        self.params = dict(params)
        self.inputs = Inputs()
        self.outputs: dict[str, Form] = {}
        self.setup: dict[str, Any] = {}
        self.flags: list[str] = []
        self.machines: list[str] = []
        # By name: what the engine is asked for, and a function's parcel.
        self.specs: dict[str, str] = {}
        self.parcels: dict[str, Path] = {}

    def of_an_experiment(self, experiment: str, arrays: Mapping[str, Any]) -> None:
        self.place_functions(Library())
        for name, variant in self.variants.items():
            if isinstance(variant, Mapping):
                raise TypeError(
                    f"with `experiment`, the keys of {name} go in its manifest"
                )
            is_function = isinstance(variant, Placed)
            self.specs[name] = str(
                self.write_function(name, None) if is_function else variant
            )
        files = {}
        for name, value in arrays.items():
            files[name] = (
                os.fspath(value) if isinstance(value, (str, os.PathLike)) else ""
            )
            if not files[name]:
                files[name] = str(self.workshop.path / f"input-{len(files)}.npy")
                np.save(files[name], on_host(value))
        numbers = {key: as_number(value) for key, value in self.params.items()}
        params = {
            k: str(self.params[k]) if n is None else n for k, n in numbers.items()
        }
        self.setup.update(experiment=experiment, inputs=files, params=params)
        self.setup["variants"] = list(self.specs.values())

    def of_inputs(
        self,
        inputs: Inputs,
        examples: Mapping[str, Any] | None,
        accept: Mapping[str, float],
    ) -> None:
        self.inputs, self.params = inputs, {**inputs.params, **self.params}
        for name in self.params.keys() & inputs.forms.keys():
            raise ValueError(f"`{name}` is both an input and a parameter")
        self.place_functions(inputs.library)
        outputs = self.learn_outputs(examples)
        variants = {}
        for index, (name, variant) in enumerate(self.variants.items()):
            if isinstance(variant, Placed):
                variant = {"file": self.write_function(name, inputs.forms)}
            entry = variant if isinstance(variant, Mapping) else {"file": variant}
            is_plain = re.fullmatch(r"\w[\w -]*", name) and (
                name != "reference" or not index
            )
            self.specs[name] = name if is_plain else self.label(name)
            limits = {"accept": accept} if accept and index else {}
            variants[self.specs[name]] = {**limits, **with_whole_paths(entry)}
        self.require_a_use_of_each_param()
        numbers = {n: as_number(v) for n, v in self.params.items() if is_name(n)}
        ranges = {
            n: dict.fromkeys(("default", "min", "max"), v) for n, v in numbers.items()
        }
        manifest = {
            "format": 1,
            "name": "race",
            "reference": next(iter(variants)),
            "inputs": inputs.entries(),
            "outputs": outputs,
            "params": {n: r for n, r in ranges.items() if r["default"] is not None},
            "variants": variants,
        }
        text = "".join(f"{key} = {toml(value)}\n" for key, value in manifest.items())
        (self.workshop.path / "experiment.toml").write_text(text, encoding="utf-8")
        self.setup.update(experiment=str(self.workshop.path), variants=list(variants))
        if inputs.files:
            self.setup["source"] = str(self.workshop.path / "inputs")
        self.flags = ["--allow-native"]

    def require_a_use_of_each_param(self) -> None:
        """A misspelt one would leave every function at its default. A file may take any."""
        unused = set(self.params)
        for name, variant in self.variants.items():
            if not isinstance(variant, Placed):
                return
            known = list(self.inputs.forms), self.params, list(self.outputs)
            positional, keywords = arguments(name, variant.function, *known)
            unused -= {*positional, *keywords.values()}
        if unused:
            raise TypeError(
                f"no variant has an argument called {' or '.join(sorted(unused))}"
            )

    def place_functions(self, usual: Library) -> None:
        for name, variant in self.variants.items():
            if isinstance(variant, str) and re.fullmatch(r"[\w.]{2,}:[\w.]+", variant):
                variant = pkgutil.resolve_name(variant)
            if callable(variant):
                self.variants[name] = placed(variant, usual)
            elif not isinstance(variant, (Placed, str, os.PathLike, Mapping)):
                kind = type(variant).__name__
                raise TypeError(f"{name} is of type {kind}; give a function or a file")

    def label(self, name: str) -> str:
        """One that can be a file's name, and that no other variant or module has."""
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40]
        return f"{stem}-{list(self.variants).index(name)}"

    def write_function(self, name: str, inputs: dict[str, Form] | None) -> Path:
        """Returns the variant's file. Its text holds a hash, so it changes with the code."""
        content = parcel(name, self.variants[name], self.params, inputs, self.outputs)
        file = self.workshop.path / f"{self.label(name)}.py"
        self.parcels[name] = file.with_suffix(".pickle")
        self.parcels[name].write_bytes(content)
        code = (
            f"# {hashlib.sha256(content).hexdigest()}\n{import_path(self.workshop.path)}"
            f"if sys.version_info[:2] != {sys.version_info[:2]}:\n"
            f"    raise NotImplementedError('it needs Python {platform.python_version()}')\n"
            "from kernelscope._adapter import Adapter\n"
            'globals().update(Adapter(__file__.removesuffix("py") + "pickle").hooks())\n'
        )
        file.write_text(code, encoding="utf-8")
        return file

    def learn_outputs(self, examples: Mapping[str, Any] | None) -> dict[str, Any]:
        seen = self.tried() if examples is None else []
        seen = seen or self.assumed(examples)
        own = [(shapes, outputs) for is_own, shapes, outputs in seen if is_own]
        every = [(shapes, outputs) for _, shapes, outputs in seen]
        table = _outputs.entries(every, True) if len(every) > len(own) else None
        if table is None and own:
            self.inputs.pictures = {}
            table = _outputs.entries(own, False)
        if table is None:
            raise Error(
                "the outputs' shapes do not follow from the inputs' by any plain rule"
            )
        require_names(list(table))
        for name in table.keys() & {*self.inputs.forms, *self.params}:
            raise ValueError(
                f"`{name}` is the name of an output; call the input otherwise"
            )
        self.outputs = {name: sample.form for name, sample in every[0][1].items()}
        return table

    def observed(self, sets: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The shapes of made-up inputs, which share the first item's other arrays."""
        first = self.inputs.shapes[0] if self.inputs.shapes else {}
        return [
            {**first, **{n: each[n].shape for n in self.inputs.pictures}}
            for each in sets
        ]

    def tried(self) -> list[tuple[bool, Any, Any]]:
        """What the reference returns, or if that is a file, the first function that works.

        Each call has whether its inputs are the caller's, their shapes, and its outputs.
        """
        inputs = self.inputs
        items = {str(shapes): index for index, shapes in enumerate(inputs.shapes)}
        indices = sorted({0, *items.values()}) if items else []
        own, made_up = [inputs.files[index] for index in indices], inputs.made_up()
        shapes = [inputs.shapes[index] for index in indices] + self.observed(made_up)
        for place, (name, variant) in enumerate(self.variants.items()):
            known = [*inputs.forms, *self.params]
            if not isinstance(variant, Placed) or filled_by(variant.function, known):
                continue
            self.write_function(name, inputs.forms)
            with contextlib.suppress(*([Error] if place else [])):
                question = _trial.samples, own, made_up
                title = f"the reference, {name},"
                found = self.workshop.trial(
                    title, self.parcels[name], *question, calls=len(own)
                )
                calls = enumerate(zip(shapes, found))
                return [(index < len(own), *call) for index, call in calls if call[1]]
        return []

    def assumed(
        self, examples: Mapping[str, Any] | None
    ) -> list[tuple[bool, Any, Any]]:
        """Outputs like the examples, or else like the first input, in the form of `tried`."""
        inputs = self.inputs
        every = inputs.shapes + self.observed(inputs.made_up())
        if examples is None:
            first, form = next(iter(inputs.forms.items()))
            reference, known = (
                next(iter(self.variants.values())),
                [*inputs.forms, *self.params],
            )
            names = (
                filled_by(reference.function, known)
                if isinstance(reference, Placed)
                else []
            )
            values = np.load(inputs.files[0][first]) if inputs.files else np.ones(1)
            like = _trial.Sample(
                form, every[0][first], _trial.sample(first, values).magnitude
            )
            samples = dict.fromkeys(names or ["result"], like)
        else:
            samples = {
                name: _trial.sample(name, value) for name, value in examples.items()
            }

        def at(shapes: Any, sample: _trial.Sample) -> _trial.Sample:
            follows = sample.shape[:2] == frame_of(every[0])
            return (
                sample._replace(shape=frame_of(shapes) + sample.shape[2:])
                if follows
                else sample
            )

        if inputs.shapes and any(
            s.shape[:2] != frame_of(every[0]) for s in samples.values()
        ):
            every = inputs.shapes
        return [
            (
                index < len(inputs.shapes),
                shapes,
                {n: at(shapes, s) for n, s in samples.items()},
            )
            for index, shapes in enumerate(every)
        ]

    def notes(self) -> list[str]:
        forms = [*self.inputs.forms.values(), *self.outputs.values()]
        notes = [FLOAT64_NOTE] if any(form.dtype == "float64" for form in forms) else []
        if self.inputs.files and not self.inputs.pictures:
            notes.append("Only arrays of these inputs' shapes and values were tried.")
        return notes

    def ask(self, action: str, options: Mapping[str, Any], **more: Any) -> Any:
        """The engine's reply, with each variant under the caller's name for it."""
        request = {"action": action, "setup": self.setup, "options": options, **more}
        request["on"] = self.machines
        try:
            return self.renamed(self.workshop.ask(request, self.flags)[0])
        except Error as error:
            raise Error(self.renamed(str(error))) from None

    def renamed(self, value: Any) -> Any:
        names = {spec: name for name, spec in self.specs.items() if spec != name}
        # The engine labels a file by its name alone.
        names.update(
            {os.path.basename(spec): name for spec, name in list(names.items())}
        )
        for name, path in self.parcels.items():
            file = path.with_suffix(".py")
            names.update({str(file): name, file.name: name})
        names.update({str(self.workshop.path / "inputs"): "inputs"})
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        pattern = re.compile(rf"(?<![\w-])({longest_first})(?![\w-])")

        def visit(value: Any) -> Any:
            if isinstance(value, dict):
                kept = ("previews", "comparison", "samples")
                return {k: v if k in kept else visit(v) for k, v in value.items()}
            if isinstance(value, list):
                return [visit(each) for each in value]
            is_text = isinstance(value, str)
            return (
                pattern.sub(lambda found: names[found[0]], value) if is_text else value
            )

        return visit(value)

    def output(self, name: str, frame: int) -> Any:
        """A function is called on the caller's own values, and anything else by the engine."""
        if name in self.parcels and self.inputs.files:
            arrays: dict[str, Any] = dict(self.inputs.exact_files[frame])
            if not filled_by(self.variants[name].function, [*arrays, *self.params]):
                return self.workshop.trial(
                    name, self.parcels[name], _trial.output, arrays
                )
        setup = {**self.setup, "variants": [self.specs[name]], "frame": frame}
        reply, arrays = self.workshop.ask({"action": "run", "setup": setup}, self.flags)
        outputs = {key: arrays[key] for key in reply["outputs"]}
        outputs.update(
            {n: form.from_engine(arrays[n]) for n, form in self.outputs.items()}
        )
        return outputs if len(outputs) > 1 else outputs.popitem()[1]

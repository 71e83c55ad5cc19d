"""Races versions of an image kernel, and says which to ship and what accuracy that costs.

>>> race = ks.race({"slow": slow, "quick": quick}, inputs={"photo": photo})
>>> race.winner, race["quick"].speedup

The `kernelscope` program does all the checking, timing and judging.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._api import assert_matches, assert_no_worse, race
    from ._errors import CannotTell, Error
    from ._functions import using
    from ._result import Entry, Race

__all__ = [
    "CannotTell",
    "Entry",
    "Error",
    "Race",
    "assert_matches",
    "assert_no_worse",
    "race",
    "using",
]


def __getattr__(name: str) -> Any:
    # Every worker imports this package, and needs none of these.
    if name in __all__:
        for part in ("_errors", "_functions", "_result", "_api"):
            module = importlib.import_module(f".{part}", __name__)
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Representative driving cycles, with grade, from CAN logs and live buses."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cycletap.decoders.errors import CycletapError

from .api import build, compare, decode, demo, export, inspect, simulate, status
from .version import VERSION as __version__

if TYPE_CHECKING:
    from .output.cycle import Cycle
    from .service.listener import Listener
    from .service.run import listen, replay, watch

# These bring in numpy, pyarrow or python-can, which `cycletap --help` must not wait for.
_HOMES = {
    "Cycle": "output.cycle",
    "Listener": "service.listener",
    "listen": "service.run",
    "replay": "service.run",
    "watch": "service.run",
}

__all__ = [
    "Cycle",
    "CycletapError",
    "Listener",
    "__version__",
    "build",
    "compare",
    "decode",
    "demo",
    "export",
    "inspect",
    "listen",
    "replay",
    "simulate",
    "status",
    "watch",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)

"""The commands that run the service."""

import os
from types import ModuleType
from typing import Any

import click

from ..service.options import METRICS, REBUILD_EVERY, WINDOW
from . import options
from .printing import exit_if_inputs_failed, show

store = options.option("--store", "DIR", "A folder or an s3:// URL; made if it is missing.", required=True)
retain = options.option("--retain", "TIME", "Delete driving older than this. [default: keep everything]")


def rebuilding(metrics: str) -> Any:
    return options.together(
        options.option("--metrics", "HOST:PORT|off", f"Metrics, health and the cycle. [default: {metrics}]"),
        options.option("--window", "TIME", f"Build from the newest driving, or `all`. [default: {WINDOW}]"),
        options.option("--rebuild-every", "TIME", f"Or `never`. [default: {REBUILD_EVERY}]"),
    )


@click.command()
@click.argument("channels", metavar="CHANNEL...", nargs=-1, required=True)
@store
@options.option("--interface", "NAME", "A python-can back end.", default="socketcan", show_default=True)
@options.option("--bitrate", "BIT/S", "For an adapter that needs it.", type=click.IntRange(1))
@options.option("--data-bitrate", "BIT/S", "Of CAN FD, for an adapter that needs it.", type=click.IntRange(1))
@options.switch("--ack", "Let the adapter acknowledge frames, for a bench with one other node.")
@options.together(rebuilding(METRICS), retain, options.source, options.filtering, options.cycle)
@options.config
def listen(channels: tuple[str, ...], **given: Any) -> None:
    """Record live buses, and keep their cycle current."""
    _service().listen(channels, **given)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@store
@options.option("--rate", "X", "Times real time. [default: full speed]", type=float)
@options.together(rebuilding("off"), retain, options.source, options.filtering, options.cycle)
@options.together(options.workers, options.config)
def replay(inputs: tuple[str, ...], **given: Any) -> None:
    """Take logs or tables into a store, and rebuild its cycle. `-` is stdin."""
    status = _service().replay(inputs, progress=True, **given)
    show(status, as_json=False)
    exit_if_inputs_failed(status.ledger)


@click.command()
@store
@options.together(rebuilding(METRICS), options.filtering, options.cycle)
@options.option("--timezone", "ZONE", "For --hours, --weekdays and dates. [default: UTC]")
@options.option("--jobs", "N", "Cores for a rebuild. [default: 1]", type=int)
@options.config
def watch(**given: Any) -> None:
    """Keep current the cycle of a store that vehicles are copied into."""
    _service().watch(**given)


def _service() -> ModuleType:
    # Arrow's own allocator holds on to some 35 MB that it has done with. It reads this on import.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from ..service import run

    return run


COMMANDS = listen, replay, watch

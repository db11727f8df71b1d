"""Live buses into the service."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

from cycletap.decoders.adapter import Adapter
from cycletap.decoders.bus import LiveBus
from cycletap.decoders.frames import Frames
from cycletap.decoders.inbox import interleaved

from .feed import POLL_S, Feed
from .service import Service

logger = logging.getLogger("cycletap")


def follow_buses(service: Service, channels: Sequence[str], adapter: Adapter, stop: threading.Event) -> None:
    feed = Feed(service, service.fleet(), " ".join(channels))
    decoder = feed.reader.decoder
    buses = [LiveBus(channel, adapter, decoder.wanted) for channel in channels]

    def arrived() -> list[Frames]:
        return interleaved([frames for bus in buses for frames in bus.inbox.drain(feed.reader.ledger)])

    with ExitStack() as receiving:
        service.buses = [receiving.enter_context(bus) for bus in buses]
        logger.info("listening on %s, into %s", ", ".join(channels), service.store.location)
        service.rebuilds.start()
        while not stop.is_set():
            time.sleep(POLL_S)
            feed.step(arrived())
            # Until there is a speed every frame is let in, to tell a wrong DBC from a silent bus.
            if service.vitals.latest:
                for bus in buses:
                    bus.filters = decoder.can_filters()
    feed.step(arrived())
    feed.finish(must_have_speed=False)

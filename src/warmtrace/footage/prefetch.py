"""Running an iterator on a background thread."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress

_JOIN_POLL_S = 0.005


def prefetch_items[Item](items: Iterator[Item], queue_size: int) -> Generator[Item]:
    """Yield `items`, then raise their exception if any. At most `queue_size` are buffered."""
    buffer: queue.Queue[tuple[Item] | BaseException | None] = queue.Queue(queue_size)
    cancelled = threading.Event()

    def produce_items() -> None:
        failure = None
        try:
            for item in items:
                buffer.put((item,))
                if cancelled.is_set():
                    break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            failure = error
        buffer.put(failure)

    thread = threading.Thread(target=produce_items, name="prefetch", daemon=True)
    thread.start()
    try:
        while isinstance(message := buffer.get(), tuple):
            yield message[0]
        if message is not None:
            raise message
    finally:
        cancelled.set()
        while thread.is_alive():  # the producer may be blocked on a full queue
            with suppress(queue.Empty):
                buffer.get_nowait()
            thread.join(_JOIN_POLL_S)

"""Process-wide start-up tuning, which the command may apply but the library must not."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def suspend_garbage_collection() -> Iterator[None]:
    """Wrap imports. Their objects live until exit, so scanning them for cycles is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

"""The callbacks by which a search reports its progress."""


class Progress:
    """Subclass it and override any of the methods."""

    def start(self, frames: int | None) -> None:
        """`frames` is the total of all recordings to be searched, or None if it is unknown."""

    def advance(self, frames: int) -> None:
        """`frames` more frames have been searched."""

    def note(self, text: str) -> None:
        """`text` is an informational message."""

"""XMP packets as flat dictionaries."""

from html.parser import HTMLParser

# A value may be written with or without these containers.
_RDF_NAMES = frozenset(["description", "seq", "bag", "alt", "li"])
_MAX_DEPTH = 32


def parse_xmp(packet: bytes) -> dict[str, str]:
    """Return values by lowercase path without prefixes, such as `cameraorientationned.yaw`."""
    parser = _XmpParser()
    parser.feed(packet.decode(errors="replace"))
    return parser.values


class _XmpParser(HTMLParser):
    """Cameras write control bytes and unescaped text, which any XML parser rejects."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, str] = {}
        self._open_tags: list[str] = []
        self._text = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if len(self._open_tags) == _MAX_DEPTH:
            return
        self._open_tags.append(tag)
        self._text = ""
        for name, value in attrs:
            if not name.startswith("xmlns"):
                self._store_value([*self._open_tags, name], value or "")

    def handle_data(self, data: str) -> None:
        self._text += data

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open_tags:
            self._store_value(self._open_tags, self._text)
            self._text = ""
            while self._open_tags.pop() != tag:
                pass

    def _store_value(self, names: list[str], value: str) -> None:
        path = [name.rpartition(":")[2] for name in names]
        if "description" in path and (value := value.strip("\0 \t\r\n")):
            path = path[path.index("description") :]
            self.values.setdefault(".".join(n for n in path if n not in _RDF_NAMES), value)

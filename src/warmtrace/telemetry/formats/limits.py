"""Size limits for telemetry files, which bound the time and memory needed to read one."""

from pathlib import Path

from warmtrace.core.errors import InputError

MAX_TEXT_MB = 64  # CSV, subtitles and KLV, where every record becomes a pose
MAX_BINARY_LOG_MB = 400
MAX_RECORD_COUNT = 300_000  # rows or cues: 8 hours at 10 Hz

_ADVICE = "split it by flight"


def check_file_size(path: Path, limit_mb: int) -> None:
    if (size_mb := path.stat().st_size / 1e6) > limit_mb:
        raise InputError(
            f"{path}: {size_mb:.1f} MB, but the limit for this kind of telemetry is "
            f"{limit_mb} MB: {_ADVICE}"
        )


def read_limited_text(path: Path, record_marker: str, advice: str) -> str:
    """Read UTF-8 text that has `record_marker` once a record. `advice` is for other encodings."""
    check_file_size(path, MAX_TEXT_MB)
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text[:4]:
        raise InputError(f"{path}: not UTF-8 text: {advice}")
    if (record_count := text.count(record_marker)) > MAX_RECORD_COUNT:
        raise InputError(
            f"{path}: {record_count:,} records, but the limit is {MAX_RECORD_COUNT:,}: {_ADVICE}"
        )
    return text

"""The footage for `warmtrace demo`."""

from pathlib import Path

from warmtrace.core.errors import InputError
from warmtrace.footage.files import DATABASE_FILE_NAME
from warmtrace.lab.simulate.base import SimulationFiles
from warmtrace.lab.simulate.scenes import scene

FLIGHT = scene("demo")
_NOTICE = "Simulated by `warmtrace demo`. The people, the ground and the positions are not real.\n"


def write_footage(output_directory: Path) -> Path:
    """Write `output_directory`/footage unless it is already complete, and return its path."""
    files = SimulationFiles(output_directory / "footage")
    notice_path = files.directory / "SIMULATED.txt"
    # Simulated people must never be added to the results of a real search.
    is_in_use = (output_directory / DATABASE_FILE_NAME).exists() or files.directory.exists()
    if is_in_use and not notice_path.exists():
        raise InputError(
            f"{output_directory}: holds a search or footage that is not the demo's; "
            "use another --out"
        )
    if not all(path.exists() for path in (files.positions_path, *map(files.video, FLIGHT.cameras))):
        files.directory.mkdir(parents=True, exist_ok=True)
        notice_path.write_text(_NOTICE, "utf-8")
        FLIGHT.write(files.directory)
    return files.directory

"""Track keys: the run id in the high 32 bits and the track number in the low 32 bits."""

_NUMBER_BITS = 32
MANUAL_TRACK_FLAG = 1 << 31  # set in the number of a track that a reviewer added


def make_track_key(run_id: int, track_number: int) -> int:
    return run_id << _NUMBER_BITS | track_number


def get_run_id(track_key: int) -> int:
    return track_key >> _NUMBER_BITS


def get_track_number(track_key: int) -> int:
    return track_key & (1 << _NUMBER_BITS) - 1


def get_key_range(run_id: int) -> tuple[int, int]:
    """Return the first and last track key of `run_id`, for an indexed `BETWEEN`."""
    return make_track_key(run_id, 0), make_track_key(run_id + 1, 0) - 1

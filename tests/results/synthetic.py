"""Searches with scripted tracks over a synthetic ground texture."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from warmtrace.core.detections import Track
from warmtrace.core.frame import Frame, FramePair
from warmtrace.core.pose import Lens, Pose
from warmtrace.core.settings import Settings
from warmtrace.footage.source import Recording
from warmtrace.locate.geodesy import degrees_to_meters, meters_to_degrees
from warmtrace.results.ingest.store import SearchStore

ORIGIN = 46.5, 8.3
IMAGE_SIZE = 320, 256
PX_PER_M = 6
HEIGHT_M = 60
_TEXTURE_SIDE_M = 200
_ORIGIN_PX = _TEXTURE_SIDE_M * PX_PER_M // 2


def make_recording(name="clip", cameras=("thermal",), live=False, stills=False, warnings=()):
    attributes = {"is_live": live, "has_stills": stills, "frame_count": 10, "duration_s": 1.0}
    sources = {
        camera: SimpleNamespace(label=f"card/{name}.{camera}", **attributes) for camera in cameras
    }
    return Recording(name, **sources, warnings=warnings)


def make_track(track_id, box, score=0.9, state="detected", **overrides):
    detection_score = 0.8 if state == "detected" else 0.0
    track = Track(
        track_id,
        score,
        state,
        None if box is None else tuple(box),
        None,
        ("thermal",),
        detection_score,
    )
    return replace(track, **overrides)


def make_pair(number, fps=10):
    """Return a thermal frame without a pose."""
    frame = Frame(
        (number - 1) / fps, number, make_ground_texture()[: IMAGE_SIZE[1], : IMAGE_SIZE[0]]
    )
    return FramePair(frame.time_s, frame)


def begin_run(directory, recording=None, fingerprint=None, settings=None):
    recording = recording or make_recording()
    with SearchStore.open(directory, settings or Settings()) as store:
        return store.begin_run(recording, fingerprint or recording.name)


def record_frames(directory, tracks_by_frame, name="clip", fingerprint=None, complete=True):
    recorder = begin_run(directory, make_recording(name), fingerprint)
    for number, tracks in enumerate(tracks_by_frame, 1):
        recorder.add_frame(make_pair(number), tracks)
    recorder.finish_run(complete)


@cache
def make_ground_texture():
    """Return a square of smooth noise, centered on `ORIGIN`."""
    noise = np.random.default_rng(0).normal(0, 1, (_TEXTURE_SIDE_M,) * 2).astype(np.float32)
    return cv2.convertScaleAbs(cv2.resize(noise, None, fx=PX_PER_M, fy=PX_PER_M), None, 25, 100)


@dataclass(frozen=True)
class FlightPass:
    """A northbound nadir pass at 2 fps."""

    people: dict  # by track id: meters east and north, or a function of time that returns them
    east_m: float = 0.0
    bias_m: tuple = (0.0, 0.0)
    height_m: float = HEIGHT_M  # as recorded
    yaw_deg: float = 0.0  # as recorded
    speed_m_s: float = 4.0
    frames: int = 9
    score: float = 0.9
    is_textureless: bool = False
    stills: bool = False
    start_s: float = 0.0

    def generate_pairs(self):
        """Yield each frame pair with its tracks."""
        width, height = IMAGE_SIZE
        for index in range(self.frames):
            time_s = index / 2
            north_m = self.speed_m_s * (time_s - (self.frames - 1) / 4)
            left = round(_ORIGIN_PX + PX_PER_M * self.east_m - width / 2)
            top = round(_ORIGIN_PX - PX_PER_M * north_m - height / 2)
            image = make_ground_texture()[top : top + height, left : left + width].copy()
            if self.is_textureless:
                image[:] = 100
            tracks = []
            for track_id, offset in self.people.items():
                east, north = offset(time_s) if callable(offset) else offset
                x, y = _ORIGIN_PX + PX_PER_M * east - left, _ORIGIN_PX - PX_PER_M * north - top
                if 0 < x < width and 0 < y < height:
                    cv2.circle(image, (round(x), round(y)), 3, 250, -1)
                    tracks.append(make_track(track_id, (x - 4, y - 4, x + 4, y + 4), self.score))
            time_s += self.start_s
            pose = Pose(
                *meters_to_degrees(*ORIGIN, self.east_m + self.bias_m[0], north_m + self.bias_m[1]),
                height_m=self.height_m,
                yaw_deg=self.yaw_deg,
                pitch_deg=-90.0,
                lens=Lens(PX_PER_M * HEIGHT_M / np.hypot(width, height)),
                clock=datetime(2025, 6, 12, 14) + timedelta(seconds=time_s),
            )
            frame = Frame(time_s, round(2 * time_s) + 1, image, pose=pose, is_still=self.stills)
            yield FramePair(time_s, frame), tracks

    def record_run(self, directory, name="clip", complete=True):
        recorder = begin_run(directory, make_recording(name, stills=self.stills))
        for pair, tracks in self.generate_pairs():
            recorder.add_frame(pair, tracks)
        recorder.finish_run(complete)


def get_offset_m(person):
    """Return the entry's position in meters east and north of `ORIGIN`."""
    return degrees_to_meters(*ORIGIN, person.latitude, person.longitude)


def list_track_numbers(search):
    """Return each entry's track numbers, sorted."""
    return sorted(sorted(track.number for track in person.tracks) for person in search.people)

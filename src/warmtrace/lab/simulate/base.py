"""The interface of simulated footage: frames in memory, files on disk, and ground truth."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from warmtrace.core.frame import Camera, Frame, FramePair
from warmtrace.core.pose import Pose
from warmtrace.core.rig import Rig
from warmtrace.core.types import ImageArray
from warmtrace.lab.evaluate.mot import MotTable, write_mot
from warmtrace.lab.simulate.geometry import CameraPose, Optics, to_degrees
from warmtrace.lab.simulate.subtitles import START_CLOCK, TelemetryErrors, write_subtitles


@dataclass(frozen=True)
class SimulationFiles:
    """The paths of a simulation's files. Only those of its cameras exist."""

    directory: Path
    number: int = 1

    def video(self, camera: Camera) -> Path:
        name = f"DJI_{START_CLOCK:%Y%m%d%H%M%S}_{self.number:04}_{camera[0].upper()}"
        return self.directory / f"{name}.MP4"

    def get_truth_path(self, camera: Camera) -> Path:
        return self.directory / "truth" / f"{self.number:04}.{camera}.txt"

    @property
    def positions_path(self) -> Path:
        """Written last, so it also marks the footage as complete."""
        return self.directory / "truth" / f"{self.number:04}.json"


class Simulation(ABC):
    """Times are on the thermal clock, and any frame renders deterministically on its own."""

    duration_s: float
    telemetry: TelemetryErrors | None
    seed: int

    @property
    @abstractmethod
    def cameras(self) -> dict[Camera, Optics]: ...

    @abstractmethod
    def get_camera_pose(self, camera: Camera, time_s: float) -> CameraPose:
        """Return the camera's true position and attitude."""

    @abstractmethod
    def render_image(self, camera: Camera, number: int) -> ImageArray: ...

    @abstractmethod
    def truth(self, camera: Camera = "thermal") -> MotTable:
        """Return every box in every frame. Mostly occluded people are ignore regions."""

    @abstractmethod
    def get_local_positions(self, time_s: float) -> dict[int, tuple[float, float]]:
        """Return each id's position in meters east and north."""

    @property
    def rig(self) -> Rig | None:
        return None

    def positions(self, time_s: float = 0.0) -> dict[int, tuple[float, float]]:
        """Return each id's true latitude and longitude."""
        return {
            person_id: to_degrees(*position)
            for person_id, position in self.get_local_positions(time_s).items()
        }

    def get_frame_numbers(self, camera: Camera) -> range:
        return range(1, round(self.duration_s * self.cameras[camera].fps) + 1)

    def get_capture_time_s(self, camera: Camera, number: int) -> float:
        offset_s = self.rig.time_offset_s if self.rig and camera == "visible" else 0.0
        return (number - 1) / self.cameras[camera].fps - offset_s

    def get_recorded_pose(self, camera: Camera, number: int) -> Pose | None:
        """Return the pose with the simulated telemetry errors."""
        if self.telemetry is None:
            return None
        time_s, lens = self.get_capture_time_s(camera, number), self.cameras[camera].lens
        return self.telemetry.simulate_pose(
            self.get_camera_pose(camera, time_s), time_s, lens, self.seed
        )

    def render_frame(self, camera: Camera, number: int) -> Frame:
        time_s, image = (number - 1) / self.cameras[camera].fps, self.render_image(camera, number)
        if camera == "visible":
            return Frame.from_bgr(time_s, number, image, self.get_recorded_pose(camera, number))
        return Frame(time_s, number, image, pose=self.get_recorded_pose(camera, number))

    def source(self, camera: Camera) -> RenderedSource:
        return RenderedSource(self, camera)

    def frames(self) -> Iterator[FramePair]:
        """Yield pairs matched by the true time offset, each with the true rig."""
        from warmtrace.footage.pairing import pair_frames

        streams = {camera: self.source(camera).read_frames() for camera in self.cameras}
        offset_s = self.rig.time_offset_s if self.rig else 0.0
        for pair in pair_frames(streams.get("thermal"), streams.get("visible"), offset_s):
            yield replace(pair, rig=self.rig)

    def write(self, directory: Path, number: int = 1) -> SimulationFiles:
        """Write videos and subtitles under DJI's file names, and the ground truth to `truth/`."""
        from warmtrace.footage.video.writer import VideoWriter

        files = SimulationFiles(directory, number)
        files.positions_path.parent.mkdir(parents=True, exist_ok=True)
        files.positions_path.unlink(missing_ok=True)
        for camera, optics in self.cameras.items():
            with VideoWriter(files.video(camera), optics.fps) as writer:
                for frame in self.get_frame_numbers(camera):
                    writer.write_frame(self.render_image(camera, frame), (frame - 1) / optics.fps)
            if poses := [
                pose
                for n in self.get_frame_numbers(camera)
                if (pose := self.get_recorded_pose(camera, n))
            ]:
                subtitle_path = files.video(camera).with_suffix(".SRT")
                write_subtitles(subtitle_path, poses, optics.fps, optics.focal_35mm)
            write_mot(files.get_truth_path(camera), self.truth(camera))
        files.positions_path.write_text(json.dumps(self._build_summary()), "utf-8")
        return files

    def _build_summary(self) -> dict[str, object]:
        """Return the true rig, and each person's [seconds, latitude, longitude] at each change."""
        paths: dict[int, list[tuple[float, ...]]] = {}
        for second in range(int(self.duration_s) + 1):
            for person_id, position in self.positions(second).items():
                if person_id not in paths or paths[person_id][-1][1:] != position:
                    paths.setdefault(person_id, []).append((second, *position))
        summary: dict[str, object] = {"simulated": True, "people": paths}
        if rig := self.rig:
            summary["thermal_to_visible"] = rig.thermal_to_visible.tolist()
            summary["time_offset_s"] = rig.time_offset_s
        return summary


class RenderedSource:
    """One simulated camera as a `Source`, with no files."""

    is_live = has_stills = False

    def __init__(self, simulation: Simulation, camera: Camera) -> None:
        self._simulation, self._camera = simulation, camera
        self._numbers = simulation.get_frame_numbers(camera)
        self._fps = simulation.cameras[camera].fps
        self.label = f"simulated {camera}"
        self.frame_count: int | None = len(self._numbers)
        self.duration_s: float | None = simulation.duration_s

    def read_frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        for number in self._numbers[max(round(start_s * self._fps), 0) :]:
            yield self._simulation.render_frame(self._camera, number)

    def sample_frames(self, times_s: Sequence[float]) -> list[Frame]:
        return [frame for time_s in times_s if (frame := next(self.read_frames(time_s), None))]

    def compute_fingerprint(self) -> str:
        from hashlib import sha256

        images = (self._simulation.render_image(self._camera, n) for n in (1, len(self._numbers)))
        return sha256(b"".join(image.tobytes() for image in images)).hexdigest()

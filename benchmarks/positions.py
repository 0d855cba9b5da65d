"""Position error, and how often error_m covers it, with a terrain file and on real files.

The ground truth is projected from the person to the pixel with pyproj, scipy and OpenCV, using none
of warmtrace's geometry. Telemetry goes through a subtitle file, and terrain through a GeoTIFF.
There are no images here, so the ground is never measured: `benchmarks.ground` covers that.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import rasterio
from pyproj import Geod, Transformer
from scipy.spatial.transform import Rotation

from benchmarks.harness import Table, format_percent, get_data_directory
from warmtrace.locate.ground import Locator
from warmtrace.locate.position import Position, combine_positions
from warmtrace.locate.terrain import Terrain
from warmtrace.telemetry.formats.klv import KlvDecoder
from warmtrace.telemetry.photo import read_pose_and_size
from warmtrace.telemetry.read import read_telemetry

SIZE = (640, 512)
FOCAL_PX = 40 * np.hypot(*SIZE) / 43.27
CORNER = np.array([300_000.0, 5_200_000.0])  # in UTM zone 33, whose north is 2 degrees off here
SIDE_M = 2400
TO_DEGREES = Transformer.from_crs(32633, 4326, always_xy=True)
TO_EARTH = Transformer.from_crs(4979, 4978, always_xy=True)
GEOD = Geod(ellps="WGS84")
STARTS = ("on the ground", "over take-off", "away from take-off")


class Hills:
    """Waves from 120 m to 2 km long, with a typical slope of 5 to 25%."""

    def __init__(self, rng):
        lengths = np.geomspace(120, 2000, 9)
        bearings = rng.uniform(0, 2 * np.pi, 9)
        self.waves = 2 * np.pi / lengths * np.array([np.cos(bearings), np.sin(bearings)])
        self.phases = rng.uniform(0, 2 * np.pi, 9)
        self.amplitudes = rng.uniform(0.05, 0.25) * np.sqrt(2 / 9) * lengths / (2 * np.pi)

    def sample(self, xy):
        return 800 + np.sin(xy @ self.waves + self.phases) @ self.amplitudes

    def write(self, path, cell_m, rng, error_m):
        cell_centers = np.arange(cell_m / 2, SIDE_M, cell_m)
        heights = self.sample(np.stack(np.meshgrid(cell_centers, cell_centers[::-1]), axis=-1))
        noise = cv2.resize(rng.normal(0, error_m, (30, 30)), heights.shape, None, 0, 0, 2)
        transform = rasterio.Affine(cell_m, 0, CORNER[0], 0, -cell_m, CORNER[1] + SIDE_M)
        profile = {
            "width": len(cell_centers),
            "height": len(cell_centers),
            "count": 1,
            "dtype": "float32",
        }
        with rasterio.open(path, "w", crs=32633, transform=transform, **profile) as file:
            file.write((heights + noise).astype(np.float32), 1)
        return Terrain.open(path)


def utm_to_degrees(xy):
    return TO_DEGREES.transform(*(xy + CORNER).T)


def project_point(camera, angles, point, focal_px, k1):
    """Return the pixel of `point` for a camera at (x, y, altitude), or None if out of view."""
    longitude, latitude = utm_to_degrees(camera[:2])
    offset_ecef = np.subtract(
        TO_EARTH.transform(*utm_to_degrees(point[:2]), point[2]),
        TO_EARTH.transform(longitude, latitude, camera[2]),
    )
    ecef_to_ned = Rotation.from_euler("ZY", [longitude, -90 - latitude], degrees=True)
    forward, right, down = (
        (ecef_to_ned * Rotation.from_euler("ZYX", angles, degrees=True)).inv().apply(offset_ecef)
    )
    camera_matrix = np.array([[focal_px, 0, SIZE[0] / 2], [0, focal_px, SIZE[1] / 2], [0, 0, 1]])
    point, zero = np.array([[right, down, forward]]), np.zeros(3)
    xy = cv2.projectPoints(point, zero, zero, camera_matrix, np.array([k1, -k1 / 2, 0, 0]))[
        0
    ].ravel()
    return (
        xy
        if np.hypot(right, down) < 0.7 * forward and (xy > 0).all() and (xy < SIZE).all()
        else None
    )


@dataclass
class Flight:
    start: str
    wrong_altitude: bool
    subtitles: str
    people: list  # each person's longitude and latitude, and the (time, pixel) of each view


def simulate_flight(rng, hills, start, noise):
    """A straight leg of 40 s, 50 to 100 m over the highest ground on it. `noise` is 0 or 1."""
    quality = noise * rng.uniform(0.6, 1.4)  # some drones are better than others

    def sample_error(std, shape=None):
        return quality * rng.normal(0, std, shape)

    home = rng.uniform(1000, 1400, 2)
    first_position = home + (rng.normal(0, 170, 2) if start == STARTS[2] else 0)
    bearing, speed_m_s = rng.uniform(0, 2 * np.pi), rng.uniform(3, 10)
    velocity = speed_m_s * np.array([np.sin(bearing), np.cos(bearing)])
    times = np.arange(41.0)
    path = first_position + times[:, None] * velocity
    altitude = max(hills.sample(path).max(), hills.sample(home)) + rng.uniform(50, 100)
    angles = np.array([np.degrees(bearing), rng.choice([-90, -90, -60, -45]), 0])

    wrong_altitude = bool(noise) and rng.random() < 0.5
    datum_m = rng.choice([-1, 1]) * rng.uniform(10, 60) if wrong_altitude else sample_error(2.5)
    receiver, barometer, lag_s = sample_error(1.5, 2), sample_error(1.5), sample_error(0.1)
    attitude_bias = sample_error(np.array([2, 0.5, 0.5]), 3)
    focal_px, k1 = FOCAL_PX * (1 + sample_error(0.01)), noise * rng.uniform(-0.34, 0.05)

    cues = []
    longitudes, latitudes = utm_to_degrees(
        path - lag_s * velocity + receiver + sample_error(0.3, path.shape)
    )
    for index, (longitude, latitude) in enumerate(zip(longitudes, latitudes, strict=True)):
        height = altitude - hills.sample(home) + barometer + sample_error(0.2)
        if index == 0 and start == STARTS[0]:
            height = 0.0
        yaw, pitch, roll = angles + attitude_bias + sample_error(0.15, 3)
        cues.append(
            f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index + 1:02},000\n[focal_len: 40.00] "
            f"[latitude: {latitude:.6f}] [longitude: {longitude:.6f}] [rel_alt: {height:.3f} "
            f"abs_alt: {hills.sample(home) + height + datum_m:.3f}] "
            f"[gb_yaw: {yaw:.1f} gb_pitch: {pitch:.1f} gb_roll: {roll:.1f}]\n"
        )

    people = []
    for view_index in rng.integers(5, 38, 8):
        depth_m = altitude - hills.sample(path[view_index])
        xy = path[view_index] + velocity / speed_m_s * depth_m / np.tan(np.radians(-angles[1]))
        xy = xy + rng.uniform(-0.45, 0.45, 2) * depth_m
        point, views = np.append(xy, hills.sample(xy)), []
        for index in (view_index, view_index - 2, view_index + 2):
            camera = np.append(path[index], altitude)
            ray_samples = np.linspace(camera, point, 30)[:-1]
            image_point = project_point(camera, angles, point, focal_px, k1)
            if (
                image_point is not None
                and (ray_samples[:, 2] > hills.sample(ray_samples[:, :2])).all()
            ):
                views.append((times[index], image_point + sample_error(1.5, 2)))
        if views:
            people.append((utm_to_degrees(xy), views))
    return Flight(start, wrong_altitude, "\n".join(cues), people)


def measure_miss_m(position, longitude, latitude):
    return GEOD.inv(position.longitude, position.latitude, longitude, latitude)[2]


def simulate_flights(landscape_count, noise, seed=0):
    """Return per terrain and person: the flight, and miss and error_m of one view and of all."""
    rng, results = np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as temporary:
        for number in range(landscape_count):
            hills, directory = Hills(rng), Path(temporary)
            terrains = {
                "5 m terrain": hills.write(directory / f"{number}a.tif", 5, rng, 0.5 * noise),
                "30 m terrain": hills.write(directory / f"{number}b.tif", 30, rng, 3.0 * noise),
            }
            for start in STARTS * 3:
                flight = simulate_flight(rng, hills, start, noise)
                (directory / "flight.srt").write_text(flight.subtitles)
                telemetry = read_telemetry(directory / "flight.srt")
                for name, terrain in terrains.items():
                    locator = Locator(terrain)
                    for truth, views in flight.people:
                        positions = [locator.locate(telemetry.at(t), SIZE, xy) for t, xy in views]
                        row = [np.nan] * 4  # giving no position counts as not covering the truth
                        if all(isinstance(position, Position) for position in positions):
                            pair = positions[0], combine_positions(positions)
                            row = [x for p in pair for x in (measure_miss_m(p, *truth), p.error_m)]
                        results.setdefault(name, []).append((flight, *row))
    return results


def summarize_results(results):
    miss, radius, miss_combined, radius_combined = np.array([row[1:] for row in results]).T
    return [
        len(results),
        float(np.nanmedian(miss)),
        float(np.nanmedian(radius)),
        float(np.mean(miss <= radius)),
        float(np.mean(miss_combined <= radius_combined)),
    ]


def measure_laser_miss_m(path):
    pose, size = read_pose_and_size(path)
    text = path.read_bytes().decode("latin-1")
    truth = [float(re.search(f'LRFTarget{axis}="(.*?)"', text)[1]) for axis in ("Lon", "Lat")]
    return measure_miss_m(Locator().locate(pose, size, np.divide(size, 2)), *truth)


def measure_frame_center_misses(path):
    """Return fractions of the range, using the target's elevation and using the slant range."""
    telemetry, packets = read_telemetry(path), list(KlvDecoder().iter_packets(path.read_bytes()))
    fractions = []
    for packet in packets:
        pose = telemetry.at(packet["time_s"] - packets[0]["time_s"])
        truth = packet["centre_longitude"], packet["centre_latitude"]
        pair = [Locator().locate(p, SIZE, (320, 256)) for p in (replace(pose, range_m=None), pose)]
        fractions.append([measure_miss_m(position, *truth) / packet["range"] for position in pair])
    return np.array(fractions)


def measure_speed() -> Table:
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as temporary:
        hills, subtitles = Hills(rng), Path(temporary) / "flight.srt"
        terrain = hills.write(Path(temporary) / "hills.tif", 5, rng, 0)
        subtitles.write_text(simulate_flight(rng, hills, STARTS[0], 0).subtitles)
        telemetry = read_telemetry(subtitles)
        for name, locator in (("level ground", Locator()), ("terrain", Locator(terrain))):
            poses = [telemetry.at(time_s) for time_s in np.linspace(5, 35, 200)]
            start_s = time.process_time()
            for pose in poses:
                locator.locate(pose, SIZE, (100, 100))
            split_s = time.process_time()
            for pose in poses:
                locator.footprint(pose, SIZE)
            rows.append([name, 5 * (split_s - start_s), 5 * (time.process_time() - split_s)])
    return Table("Locating, CPU ms a call", ["Ground", "Position", "Footprint"], rows)


def run(quick: bool) -> Iterator[Table]:
    columns = ["Ground", "Recordings", "People", "Median miss, m", "Median error_m"]
    columns += ["Inside error_m, %", "Views combined, %"]
    for title, noise, landscape_count in (("Exact", 0, 10), ("Noisy and biased", 1, 40)):
        rows = []
        for ground, results in simulate_flights(2 if quick else landscape_count, noise).items():
            groups = {"all": results}
            for start in STARTS:
                groups[f"start {start}"] = [row for row in results if row[0].start == start]
            if noise:
                away = groups[f"start {STARTS[2]}"]
                groups["away, altitude 10-60 m out"] = [r for r in away if r[0].wrong_altitude]
            for name, group in groups.items():
                if group:
                    *figures, inside, combined = summarize_results(group)
                    rows.append(
                        [ground, name, *figures, format_percent(inside), format_percent(combined)]
                    )
        yield Table(f"{title} telemetry over hills (simulated)", columns, rows)
    yield measure_speed()

    formats = get_data_directory() / "formats"
    fractions = 100 * np.median(measure_frame_center_misses(formats / "klv" / "Truck.klv"), axis=0)
    rows = [
        [f"{name} laser target", f"{measure_laser_miss_m(formats / 'dji_rjpeg' / name):.2f} m"]
        for name in ("H20N_zoom8_lrf.JPG", "M4T_IR.JPG")
    ]
    rows.append(["Truck.klv frame centers, by elevation", f"median {fractions[0]:.2f}% of range"])
    rows.append(["Truck.klv frame centers, by slant range", f"median {fractions[1]:.2f}% of range"])
    yield Table("Against positions that real cameras computed", ["File", "Miss"], rows)

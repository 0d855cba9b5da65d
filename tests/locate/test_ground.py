import json
import math
from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
import rasterio
from pyproj import Geod, Transformer
from pytest import approx

from warmtrace.core.errors import InputError
from warmtrace.core.ground_plane import GroundPlane
from warmtrace.core.homography import transform_points
from warmtrace.core.pose import Lens, Pose
from warmtrace.locate.error_budget import compute_radius_95_m
from warmtrace.locate.ground import Locator
from warmtrace.locate.position import NoPosition, Position, combine_positions, compute_distance_m
from warmtrace.locate.rays import pixels_to_rays
from warmtrace.locate.scale import ground_homography, person_px
from warmtrace.locate.terrain import Terrain
from warmtrace.results.ingest.footprint_sampler import FrameSample, build_footprint

SIZE, CENTER = (640, 512), (320, 256)
LENS = Lens(1000 / math.hypot(*SIZE))
ORIGIN = 46.5, 8.25
DOWN = Pose(*ORIGIN, 100, None, 0, -90, 0, LENS, home=ORIGIN)
NORTH = replace(DOWN, pitch_deg=-45)
GEOD = Geod(ellps="WGS84")


def to_local_meters(longitude, latitude, origin=ORIGIN):
    bearing, _, distance_m = GEOD.inv(origin[1], origin[0], longitude, latitude)
    return distance_m * math.sin(math.radians(bearing)), distance_m * math.cos(
        math.radians(bearing)
    )


def get_offset(position):
    return to_local_meters(position.longitude, position.latitude)


def move_north(distance_m):
    return GEOD.fwd(ORIGIN[1], ORIGIN[0], 0, distance_m)[1], ORIGIN[1]


@pytest.fixture
def make_terrain(tmp_path):
    """A 1.2 km square around ORIGIN; `height` is a function of meters north."""

    def make(height, crs=32632, cell=2.0, unit_m=1.0, **options):
        x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(ORIGIN[1], ORIGIN[0])
        transform = rasterio.Affine(cell, 0, x - 300 * cell, 0, -cell, y + 300 * cell)
        steps = (np.arange(600) - 299.5) * cell
        to_degrees = Transformer.from_crs(crs, 4326, always_xy=True)
        latitudes = to_degrees.transform(np.full(600, x), y - steps)[1]
        heights = height((latitudes[:, None] - ORIGIN[0]) * 111_161 + np.zeros(600)) / unit_m
        profile = {"width": 600, "height": 600, "count": 1, "dtype": "float32"}
        with rasterio.open(
            tmp_path / "t.tif", "w", crs=crs, transform=transform, **profile, **options
        ) as f:
            f.write(heights.astype(np.float32), 1)
            if unit_m != 1:
                f.units = ["ft"]
        return Terrain.open(tmp_path / "t.tif")

    return make


@pytest.mark.parametrize(
    ("changes", "xy", "expected"),
    [
        ({}, (420, 56), (10, 20)),
        ({"yaw_deg": 90}, (420, 56), (20, -10)),
        ({"yaw_deg": 180, "roll_deg": 180}, (420, 56), (10, 20)),
        ({"pitch_deg": -45, "yaw_deg": 270}, CENTER, (-100, 0)),
        ({"pitch_deg": -30, "range_m": 80}, CENTER, (0, 69.28)),
        ({"pitch_deg": -45, "above_ground_m": 150}, CENTER, (0, 150)),
    ],
)
def test_level_ground(changes, xy, expected):
    assert get_offset(Locator().locate(replace(DOWN, **changes), SIZE, xy)) == approx(
        expected, abs=0.01
    )


def test_position_wraps_at_antimeridian():
    position = Locator().locate(replace(NORTH, longitude=179.9999, yaw_deg=90), SIZE, CENTER)
    assert -180 < position.longitude < -179.99
    assert to_local_meters(position.longitude, position.latitude, (46.5, 179.9999)) == approx(
        (100, 0), abs=0.01
    )
    assert compute_distance_m(
        combine_positions([position, replace(position, longitude=179.9999)]), position
    ) == approx(50, 0.01)


def test_undistortion_matches_opencv():
    ideal = np.random.default_rng(0).uniform(-0.3, 0.3, (50, 2))
    matrix, zero = np.array([[1000, 0, 320], [0, 1000, 256], [0, 0, 1.0]]), np.zeros(3)
    points = np.c_[ideal, np.ones(50)]
    distorted = cv2.projectPoints(points, zero, zero, matrix, np.array([-0.34, 0.18, 0, 0]))[0]
    rays = pixels_to_rays(replace(LENS, k1=-0.34, k2=0.18), SIZE, distorted[:, 0])
    assert rays[:, 1:] == approx(ideal, abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"pitch_deg": None}, "no gimbal angle"),
        ({"yaw_deg": None}, "no camera heading"),
        ({"pitch_deg": -3}, "horizon"),
        ({"pitch_deg": 20}, "horizon"),
        ({"height_m": None}, "no height"),
        ({"height_m": None, "altitude_m": 900}, "--terrain"),
        ({"height_m": 0}, "no higher than take-off"),
    ],
)
def test_no_position_has_reason_and_drone_coordinates(changes, reason):
    position = Locator().locate(replace(DOWN, **changes), SIZE, CENTER)
    assert (
        reason in position.reason and (position.drone_latitude, position.drone_longitude) == ORIGIN
    )


def test_no_fix_and_no_telemetry():
    assert "fix" in Locator().locate(Pose(height_m=9), SIZE, CENTER).reason
    assert "captions" in Locator().locate(None, SIZE, CENTER).reason
    assert Locator().footprint(None, SIZE) is None


@pytest.mark.parametrize("fov_deg", [8, 30, 84])
def test_error_covers_common_lenses_when_lens_is_unknown(fov_deg):
    position = Locator().locate(replace(DOWN, lens=None), SIZE, (600, 256))
    truth = Locator().locate(replace(DOWN, lens=Lens.from_fov(fov_deg, *SIZE)), SIZE, (600, 256))
    assert (
        compute_distance_m(position, truth) < position.error_m
        and "view unknown" in position.assumption
    )


def test_error_grows_with_each_error_source():
    def get_error_m(pose):
        return Locator().locate(pose, SIZE, CENTER).error_m

    assert get_error_m(replace(DOWN, receiver_error_m=0.1)) < get_error_m(DOWN) < get_error_m(NORTH)
    for changes in ({"home": None}, {"slip_m": 15}, {"swing_deg": (15, 0)}, {"pitch_deg": -20}):
        assert get_error_m(replace(NORTH, **changes)) > 1.05 * get_error_m(NORTH)
    assert get_error_m(replace(NORTH, range_m=141.4)) < 0.5 * get_error_m(NORTH)


@pytest.mark.parametrize("minor", [0, 0.3, 0.6, 1])
def test_radius_contains_95_percent(minor):
    shifts = np.array([[3.0, 4.0], [-4.0 * minor, 3.0 * minor]])
    samples = np.random.default_rng(0).normal(size=(50_000, 2)) @ shifts
    assert np.mean(np.hypot(*samples.T) < compute_radius_95_m(shifts)) == approx(0.95, abs=0.004)


def test_combining_views_reduces_noise_but_not_bias():
    single = Locator().locate(NORTH, SIZE, CENTER)
    combined = combine_positions([single] * 1000)
    assert single.shared_m <= combined.error_m < single.error_m
    assert combined.independent_m < single.independent_m / 2
    assert Position(**json.loads(json.dumps(asdict(combined)))) == combined


def test_combining_weights_accurate_views_and_reflects_scatter():
    good, poor = (Locator().locate(pose, SIZE, CENTER) for pose in (DOWN, NORTH))
    poor = replace(poor, latitude=move_north(20)[0])
    assert compute_distance_m(combine_positions([poor] * 5 + [good]), good) < 1
    assert combine_positions([good, replace(good, latitude=poor.latitude)]).error_m > 10


@pytest.mark.parametrize(
    "grid", [{}, {"crs": 4326, "cell": 2e-5}, {"crs": 3857}, {"crs": 2056}, {"unit_m": 0.3048}]
)
def test_terrain_slope_in_each_projection(make_terrain, grid):
    terrain = make_terrain(lambda north: 500 + 0.25 * north, **grid)
    position = Locator(terrain).locate(NORTH, SIZE, CENTER)
    assert (*get_offset(position), position.ground_m) == approx((0, 80, 520), abs=0.05)
    assert "terrain" in position.assumption


def test_ridge_intercepts_ray_and_grazing_widens_error(make_terrain):
    locator = Locator(make_terrain(lambda north: 500 + 50.0 * (abs(north - 70) < 10)))
    assert get_offset(locator.locate(NORTH, SIZE, CENTER))[1] == approx(60, abs=1.5)
    grazing, clear = (locator.locate(replace(DOWN, pitch_deg=p), SIZE, CENTER) for p in (-33, -28))
    assert get_offset(grazing)[1] < 80 and grazing.error_m > 2 * clear.error_m


def test_missing_terrain_falls_back_and_is_reported(make_terrain):
    locator = Locator(make_terrain(lambda north: np.where(north > 50, -9999, 500), nodata=-9999))
    position = locator.locate(NORTH, SIZE, CENTER)
    assert (
        get_offset(position) == approx((0, 100), abs=0.01)
        and "does not cover" in position.assumption
    )
    far = replace(NORTH, latitude=-5, longitude=100, home=None)
    assert "does not cover" in locator.locate(far, SIZE, CENTER).assumption
    assert (
        "does not cover"
        in locator.locate(replace(far, height_m=None, altitude_m=9), SIZE, CENTER).reason
    )


@pytest.mark.parametrize(
    ("changes", "north_m", "is_accurate"),
    [
        ({"home": move_north(-200), "altitude_m": -20}, 40, True),
        ({"altitude_m": 550}, 40, False),  # the altitude fits ground 200 m to the south
        ({"altitude_m": -20}, 80, False),  # the altitude is absurd
        ({"altitude_m": 550, "altitude_error_m": 1}, 40, True),
        ({"range_m": 40 * 2**0.5}, 40, True),
        ({"altitude_m": 550, "height_m": None}, 40, False),
    ],
)
def test_camera_elevation_sources(make_terrain, changes, north_m, is_accurate):
    locator = Locator(make_terrain(lambda north: 500 + 0.25 * north))
    position = locator.locate(replace(NORTH, **{"home": None, **changes}), SIZE, CENTER)
    assert get_offset(position) == approx((0, north_m), abs=0.1)
    assert (position.error_m < 8) == is_accurate


def test_camera_below_terrain_gives_no_position(make_terrain):
    locator = Locator(make_terrain(lambda north: 500 + north))
    position = locator.locate(replace(DOWN, home=move_north(-200)), SIZE, CENTER)
    assert isinstance(position, NoPosition) and "takeoff_elevation_m" in position.reason


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_invalid_terrain_files_raise_input_error(tmp_path, make_terrain):
    make_terrain(lambda north: 500 + north)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "t.tif").read_bytes()[:500_000])
    (tmp_path / "text.tif").write_text("heights")
    cv2.imwrite(str(tmp_path / "plain.tif"), np.zeros((4, 4), np.uint16))
    with rasterio.open(tmp_path / "map.tif", "w", None, 4, 4, 3, 32632, dtype="uint8"):
        pass
    causes = {"absent": "no such", "text": "not a GeoTIFF", "plain": "where on", "map": "picture"}
    for name, cause in {**causes, "cut": "cut off"}.items():
        with pytest.raises(InputError, match=cause):
            Terrain.open(tmp_path / f"{name}.tif")


def test_footprints(make_terrain):
    outline = np.array([to_local_meters(*xy) for xy in Locator().footprint(DOWN, SIZE)])
    assert (*outline.min(0), *outline.max(0)) == approx((-32, -25.6, 32, 25.6), abs=0.01)
    lower = Locator(make_terrain(lambda north: np.where(north < -100, 600, 500)))
    outline = lower.footprint(replace(DOWN, home=move_north(-200)), SIZE)
    assert to_local_meters(*outline[0]) == approx((-64, 51.2), abs=0.01)

    to_horizon = Locator().footprint(replace(DOWN, pitch_deg=-10), SIZE)
    assert 1000 < max(math.hypot(*to_local_meters(*xy)) for xy in to_horizon) < 1150
    assert Locator().footprint(replace(DOWN, pitch_deg=30), SIZE) is None


def test_project_returns_position_scale_and_angle():
    center, sky = Locator().project(replace(DOWN, pitch_deg=-15), SIZE, np.array([CENTER, (9, 0)]))
    assert (*to_local_meters(*center[:2]), *center[2:]) == approx((0, 373.2, 0.386, 75), abs=0.01)
    assert np.isnan(sky).all()


def test_expected_person_size():
    points = np.array([CENTER, (0, 0)])
    assert person_px(DOWN, SIZE, points) == approx([17, 17])
    near, far = person_px(replace(NORTH, pitch_deg=-30), SIZE, points)
    assert near == approx(8.5) and far < 5
    assert person_px(replace(DOWN, range_m=50), SIZE, points) == approx([34, 34])
    for unknown in (None, replace(DOWN, lens=None), replace(DOWN, height_m=2)):
        assert person_px(unknown, SIZE, points) is None


def test_ground_homography_preserves_ground_points():
    rng, locator = np.random.default_rng(0), Locator()
    for _ in range(20):
        before = replace(DOWN, yaw_deg=rng.uniform(0, 360), pitch_deg=rng.uniform(-90, -40))
        after = replace(
            before,
            latitude=ORIGIN[0] + rng.normal(0, 5e-5),
            longitude=ORIGIN[1] + rng.normal(0, 5e-5),
            height_m=rng.uniform(95, 105),
            yaw_deg=before.yaw_deg + 5,
            lens=Lens(1.3),
        )
        xy = rng.uniform(0, 500, 2)
        moved = transform_points(ground_homography(before, after, SIZE), xy)
        assert (
            compute_distance_m(locator.locate(before, SIZE, xy), locator.locate(after, SIZE, moved))
            < 0.01
        )
    assert ground_homography(DOWN, replace(DOWN, yaw_deg=None), SIZE) is None


def test_terrain_occlusion_limits_usable_distance(make_terrain):
    def get_limit(elevation):
        sample = FrameSample("thermal", 0, NORTH, SIZE, True, None)
        footprint = build_footprint(Locator(make_terrain(elevation)), sample, True)
        return footprint.max_distance_m, footprint.flaw

    distance_m, flaw = get_limit(lambda north: 500 + 30 * np.exp(-(((north - 80) / 6) ** 2)))
    assert flaw == "partly hidden" and 80 < distance_m < 88
    assert get_limit(lambda north: 500 + 0.2 * north)[1] != "partly hidden"
    # This pit is occluded, but outside the image.
    assert get_limit(lambda north: 500 - 40 * (abs(north - 25) < 4))[1] != "partly hidden"


def make_plane(depth_m, std_m=2.0, **changes):
    """A measured plane under DOWN."""
    return replace(GroundPlane(*ORIGIN, 100 - depth_m, None, std_m, radius_m=100), **changes)


@pytest.mark.parametrize("height_m", [-80, 10, 60, 220])
@pytest.mark.parametrize("true_depth_m", [40, 115])
def test_error_covers_unknown_takeoff_height(height_m, true_depth_m):
    position = Locator().locate(replace(NORTH, height_m=height_m, home=None), SIZE, CENTER)
    assert abs(get_offset(position)[1] - true_depth_m) < position.error_m


def test_measured_plane_sets_position_and_person_size():
    pose = replace(NORTH, ground=make_plane(50, slope=(0.25, 0)))
    position = Locator().locate(pose, SIZE, CENTER)
    assert get_offset(position) == approx((0, 40), abs=0.01) and "measured" in position.assumption
    assert position.error_m < 8
    assert person_px(pose, SIZE, np.array([CENTER])) == approx(1700 / (40 * 2**0.5))


def test_slope_is_not_extrapolated_and_error_grows_beyond_measured_area():
    near, far = (
        Locator().locate(
            replace(NORTH, ground=make_plane(50, slope=(-0.2, 0), radius_m=r)), SIZE, CENTER
        )
        for r in (100, 10)
    )
    assert (get_offset(near)[1], get_offset(far)[1]) == approx((62.5, 52), abs=0.01)
    assert far.error_m > 1.5 * near.error_m


def test_measured_compass_error_widens_error():
    pose = replace(NORTH, ground=make_plane(100, yaw_error_deg=15))
    assert Locator().locate(pose, SIZE, CENTER).error_m > 100 * math.radians(15)


@pytest.mark.parametrize("height_error_m", [-150, -20, 60])
def test_measured_plane_corrects_altitude_on_terrain(make_terrain, height_error_m):
    locator, height_m = (
        Locator(make_terrain(lambda north: 500 + 0.25 * north)),
        100 + height_error_m,
    )
    pose = replace(NORTH, height_m=height_m, ground=make_plane(100, height_m=height_error_m))
    position = locator.locate(pose, SIZE, CENTER)
    assert (*get_offset(position), position.ground_m) == approx((0, 80, 520), abs=0.1)


def test_plane_on_canopy_keeps_known_altitude_but_widens_error(make_terrain):
    locator = Locator(make_terrain(lambda north: 500 + 0 * north))
    position = locator.locate(replace(NORTH, ground=make_plane(80)), SIZE, CENTER)
    assert get_offset(position) == approx((0, 100), abs=0.1) and position.error_m > 20


def test_laser_range_locates_pixels_near_axis_at_horizon():
    pose = replace(DOWN, pitch_deg=-4.7, yaw_deg=90, range_m=46)
    position = Locator().locate(pose, SIZE, CENTER)
    assert get_offset(position) == approx((45.85, 0), abs=0.01) and position.error_m < 8
    assert isinstance(Locator().locate(pose, SIZE, (320, 150)), NoPosition)


@pytest.mark.parametrize("coordinates", [(465000000, 82500000), (0, 0)])
def test_invalid_coordinates_raise_input_error(coordinates):
    with pytest.raises(InputError, match="latitude"):
        Locator().locate(Pose(*coordinates, 100, None, 0, -90, 0, LENS), SIZE, CENTER)

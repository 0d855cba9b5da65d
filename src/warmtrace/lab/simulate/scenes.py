"""Predefined flights. `scene("orbit", visible=None, seed=3)` varies one."""

from dataclasses import replace
from typing import Any

import numpy as np

from warmtrace.lab.simulate.environment import HOT_DAY, NIGHT, SMOKE
from warmtrace.lab.simulate.flight import Flight
from warmtrace.lab.simulate.people import (
    Person,
    make_lying_person,
    make_standing_person,
    make_walking_person,
)
from warmtrace.lab.simulate.routes import look_at, make_orbit_route, make_waypoint_route
from warmtrace.lab.simulate.subtitles import REALISTIC


def survey(duration_s: float, people: int, speed_m_s: float = 8.0, seed: int = 0) -> Flight:
    """Return a straight flight north over evenly spaced lying, walking and standing people."""
    rng, length_m = np.random.default_rng(seed), duration_s * speed_m_s
    placed: list[Person] = []
    for index in range(people):
        progress = (index + 0.5) / people
        # Golden-ratio steps keep neighbors apart, however many there are.
        east, north, pass_time_s = (
            36 * (index * 0.618 % 1) - 18,
            progress * length_m,
            progress * duration_s,
        )
        heading = rng.uniform(0, 2 * np.pi)
        right, forward = 5 * np.sin(heading), 5 * np.cos(heading)
        walk = (
            (pass_time_s - 5, east - right, north - forward),
            (pass_time_s + 5, east + right, north + forward),
        )
        variants = (
            make_lying_person(east, north, np.degrees(heading)),
            make_walking_person(*walk),
            make_standing_person(east, north),
        )
        placed.append(variants[index % 3])
    route = make_waypoint_route((0, look_at(0, 0)), (duration_s, look_at(0, length_m)))
    return Flight(route, tuple(placed), duration_s, seed=seed)


def _build_scenes() -> dict[str, Flight]:
    drift = make_waypoint_route((0, look_at(-3, -2)), (8, look_at(3, 4, yaw_deg=8)))
    return {
        "demo": Flight(
            make_waypoint_route(
                (0, look_at(0, 0)), (5, look_at(2, 22, 6)), (10, look_at(9, 46, 18))
            ),
            (
                make_walking_person((0, -9, 14), (10, 3, 19)),
                make_walking_person((0, 3, 13), (10, -9, 21)),
                make_walking_person((0, 12, 27), (10, 12, 40)),
                make_lying_person(-3, 44),
                make_standing_person(16, 57),
            ),
            trees=((12, 34, 1.6),),
            time_offset_s=0.2,
            freezes=((6.0, 6.3),),
            logo=True,
            caption="SIMULATED",
            telemetry=REALISTIC,
        ),
        "survey": survey(12, 6),
        "crossing": Flight(
            drift,
            (
                make_walking_person((0, -5, 0), (8, 5, 0.6)),
                make_walking_person((0, 5, 0), (8, -5, 0.6)),
            ),
            8,
        ),
        "hiding": Flight(
            drift, (make_walking_person((0, -6, 0), (8, 6, 0)),), 8, trees=((0, 0.6, 1.6),)
        ),
        "orbit": Flight(
            make_orbit_route(), (make_lying_person(0, 0),), 8, shake_deg=0.03, logo=True
        ),
        "glimpse": Flight(
            make_waypoint_route(
                (0, look_at(-14, 0)),
                (1, look_at(-12, 0)),
                (2, look_at(0, 0)),
                (3, look_at(-12, 0)),
            ),
            (make_lying_person(21.8, 0, heading_deg=10),),
            4,
            visible=None,
        ),
        "rough": replace(
            survey(8, 4),
            shake_deg=0.6,
            blurs=((2.0, 2.2), (5.5, 5.6)),
            freezes=((3.5, 4.1),),
            logo=True,
        ),
        "empty": replace(survey(6, 0), logo=True),
        "night": replace(survey(12, 6), conditions=((0, NIGHT),)),
        "hot-day": replace(survey(12, 6), conditions=((0, HOT_DAY),)),
        "smoke": replace(survey(12, 6), conditions=((0, SMOKE),)),
        "all-conditions": replace(
            survey(24, 12, speed_m_s=10), conditions=((0, SMOKE), (7.5, HOT_DAY), (15.5, NIGHT))
        ),
        "two-passes": Flight(
            make_waypoint_route(
                (0, look_at(0, -36)),
                (8, look_at(0, 44)),
                (12, look_at(26, 44, 180)),
                (20, look_at(26, -36, 180)),
            ),
            # Neighbors 5 m apart; the first and last pair are seen on one pass only.
            tuple(make_lying_person(east, 4, 7 * east) for east in (-20, -15, 10, 15, 41, 46)),
            20,
            visible=None,
            telemetry=REALISTIC,
        ),
    }


def scene(name: str, **changes: Any) -> Flight:
    return replace(_build_scenes()[name], **changes)

"""Rendering of an articulated human body in a random pose, seen from above."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from warmtrace.core.types import Array

Posture = Literal["standing", "walking", "sitting", "lying"]
PERSON_HEIGHT_M = 1.7
CANVAS_PX = 96
CANVAS_M = 2.4
HEAD, TORSO, ARMS, LEGS, HANDS = range(1, 6)


@dataclass(frozen=True)
class Appearance:
    """The intensity and color of each body part, indexed by `render_body`'s labels."""

    intensities: Array  # (6,), 0 to 1
    colors: Array  # (6, 3), BGR


def sample_appearance(rng: np.random.Generator) -> Appearance:
    torso_intensity, leg_intensity = rng.uniform(0.45, 1), rng.uniform(0.6, 1)
    intensities = np.array(
        [0, rng.uniform(0.8, 1), torso_intensity, min(torso_intensity + 0.1, 1), leg_intensity, 1]
    )
    skin = np.array([130, 160, 210]) * rng.uniform(0.45, 1.05)
    hair = skin * rng.uniform(0.15, 0.8)
    top = rng.uniform(0, 255, 3) if rng.random() < 0.6 else np.full(3, rng.uniform(15, 245))
    bottom = np.array([1.2, 1, 0.9]) * rng.uniform(15, 130) + rng.uniform(-10, 10, 3)
    sleeves = top if rng.random() < 0.7 else skin
    colors = np.array([np.zeros(3), hair, top, sleeves, bottom, skin])
    return Appearance(intensities.astype(np.float32), colors.astype(np.float32))


def render_body(
    rng: np.random.Generator, posture: Posture, heading_rad: float, depression_rad: float
) -> Array:
    """Return a centered image of body part labels, `CANVAS_M` wide; 0 is background."""
    limbs = _sample_limbs(rng, posture)
    endpoints = np.array([(a, b) for a, b, _, _ in limbs])
    if posture == "lying":
        roll = rng.choice([0, np.pi]) + rng.uniform(-1, 1) * rng.choice([0.2, 1.4])
        endpoints = _rotate_about_z(endpoints, roll)[..., [0, 2, 1]]
    x, y, z = np.moveaxis(_rotate_about_z(endpoints, heading_rad), -1, 0)
    sine, cosine = np.sin(depression_rad), np.cos(depression_rad)
    projected = np.stack([x, -(y * sine + z * cosine)], -1)
    projected -= (projected.min((0, 1)) + projected.max((0, 1))) / 2
    scale, girth = CANVAS_PX / CANVAS_M, rng.uniform(0.9, 1.35)
    points = (projected * scale + CANVAS_PX / 2).round().astype(int)
    canvas = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    for index in np.argsort((z * sine - y * cosine).mean(1)):  # far to near
        _, _, thickness_m, part = limbs[index]
        width = round(thickness_m * scale * (1 if part == HEAD else girth))
        cv2.line(canvas, points[index, 0].tolist(), points[index, 1].tolist(), (part,), width)
    return canvas


def _rotate_about_z(points: Array, angle: float) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _sample_limbs(
    rng: np.random.Generator, posture: Posture
) -> list[tuple[Array, Array, float, int]]:
    """Return (start, end, thickness, part) in meters from the hips: x right, y forward, z up."""

    def extend_limb(start: Array, length: float, forward: float, outward: float) -> Array:
        swing = np.cos(outward) * np.array([0, np.sin(forward), -np.cos(forward)])
        return start + length * (swing + np.array([np.sin(outward), 0, 0]))

    is_lying = posture == "lying"
    lean = rng.uniform(-0.1, 0.5 if posture == "sitting" else 0.2)
    spine = np.array([0, np.sin(lean), np.cos(lean)])
    limbs = [(0.68 * spine, 0.72 * spine, 0.2, HEAD)]
    stride = rng.uniform(-0.45, 0.45) * (posture == "walking")
    for side in (-1, 1):
        lateral = np.array([side, 0.0, 0])
        hip, shoulder = 0.09 * lateral, 0.46 * spine + 0.18 * lateral
        thigh = {"sitting": rng.uniform(1.3, 2), "lying": rng.exponential(0.35)}.get(
            posture, side * stride
        )
        splay = side * rng.uniform(0, 0.35 if is_lying else 0.08)
        knee = extend_limb(hip, 0.44, thigh, splay)
        foot = extend_limb(knee, 0.44, thigh - rng.uniform(0, 0.2 + abs(thigh)), splay)
        arm_angle = side * (min(rng.exponential(0.7), 2.6) if is_lying else rng.uniform(0.05, 0.25))
        elbow = extend_limb(shoulder, 0.29, -side * stride, arm_angle)
        hand = extend_limb(
            elbow, 0.3, -side * stride + rng.uniform(0, 1), arm_angle + rng.normal(0, 0.3)
        )
        limbs += [
            (0.7 * hip, 0.44 * spine + 0.09 * lateral, 0.21, TORSO),
            (hip, knee, 0.15, LEGS),
            (knee, foot, 0.11, LEGS),
            (shoulder, elbow, 0.1, ARMS),
            (elbow, hand, 0.08, ARMS),
            (hand, hand, 0.08, HANDS),
        ]
    return limbs

"""An entry as flat properties and as plain sentences, the same in every output."""

import math
from typing import Any

import numpy as np

from warmtrace.locate.geodesy import meters_to_degrees
from warmtrace.locate.position import Position
from warmtrace.results import formatting
from warmtrace.results.people import Person

STATUS_COLORS = {
    "confirmed": "08752d",
    "likely": "b85400",
    "unsure": "7b2fbf",
    "possible": "0b62c4",
    "rejected": "555555",
}
DEGREE_DECIMALS = 7  # about 1 cm
_COMPASS_POINTS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
_CIRCLE_SEGMENT_COUNT = 32


def round_radius_m(position: Position) -> float:
    return math.ceil(position.error_m * 10) / 10


def build_error_circle(position: Position) -> list[tuple[float, float]]:
    """Return the error radius as a closed, counterclockwise ring of longitudes and latitudes."""
    turns = np.arange(_CIRCLE_SEGMENT_COUNT + 1) % _CIRCLE_SEGMENT_COUNT / _CIRCLE_SEGMENT_COUNT
    offsets = position.error_m * np.exp(2j * np.pi * turns)
    degrees = meters_to_degrees(position.latitude, position.longitude, offsets.real, offsets.imag)
    return list(map(tuple, np.stack(degrees[::-1], axis=1).round(DEGREE_DECIMALS).tolist()))


def build_properties(person: Person) -> dict[str, Any]:
    """Return the properties of GeoJSON, CSV and alerts. New ones go last, to keep CSV columns."""
    location, position, coordinates = person.location, person.position, format_coordinates(person)
    drone_latitude, drone_longitude = location.drone or (None, None)
    return {
        "id": person.id,
        "score": _truncate_score(person.score, 4),
        "tier": person.tier,
        "verdict": person.verdict,
        "latitude": _round_optional(person.latitude, DEGREE_DECIMALS),
        "longitude": _round_optional(person.longitude, DEGREE_DECIMALS),
        "error_m": position and round_radius_m(position),
        "degrees_minutes": coordinates.get("Degrees, minutes"),
        "mgrs": coordinates.get("MGRS"),
        "assumption": position and position.assumption,
        "reason": None if position else location.reason,
        "drone_latitude": _round_optional(drone_latitude, DEGREE_DECIMALS),
        "drone_longitude": _round_optional(drone_longitude, DEGREE_DECIMALS),
        "recording": person.recording,
        "first_seen_s": round(person.first_seen_s, 3),
        "last_seen_s": round(person.last_seen_s, 3),
        "first_seen_at": person.first_seen_at,
        "last_seen_at": person.last_seen_at,
        "seen_by": list(person.seen_by),
        "sightings": len(person.tracks),
        "recordings": list(dict.fromkeys(track.recording for track in person.tracks)),
        "speed_m_s": location.speed_m_s,
        "heading_deg": location.heading_deg,
        "linked": list(person.linked),
        "note": person.note,
        "file_name": person.file_name or None,
        "kind": person.kind,
        "color": person.color,
        "peak_temperature_c": _round_optional(person.peak_temperature_c, 1),
        "background_temperature_c": _round_optional(person.background_temperature_c, 1),
        "verdict_by": person.verdict_by or None,
        "disputed": bool(person.conflict),
        "weak": person.is_weak,
    }


def format_coordinates(person: Person) -> dict[str, str]:
    """Return the position in each notation, by the notation's name. Empty without a position."""
    if (position := person.position) is None:
        return {}
    degrees = position.latitude, position.longitude
    return {
        "Decimal degrees": formatting.format_decimal_degrees(*degrees),
        "Degrees, minutes": formatting.format_degrees_minutes(*degrees),
        "MGRS": formatting.format_mgrs(*degrees),
    }


def format_name(person: Person) -> str:
    return f"{person.kind.capitalize()} {person.id}"


def format_title(person: Person) -> str:
    """Return a marker's name, such as "Person 3 likely ±18 m"."""
    color = f" ({person.color})" if person.kind == "clue" else ""
    radius = f" ±{math.ceil(person.position.error_m)} m" if person.position else ""
    return f"{format_name(person)}{color} {'weak' if person.is_weak else person.status}{radius}"


def format_accuracy(person: Person) -> str:
    position, drone = person.position, person.location.drone
    if position is None:
        suffix = f" The drone was at {formatting.format_decimal_degrees(*drone)}." if drone else ""
        return f"No position: {person.location.reason}.{suffix}"
    radius_m = math.ceil(position.error_m)
    if person.placed_by is not None:
        return f"Placed on the map by {person.placed_by or 'a reviewer'}, to within {radius_m} m."
    return f"Within {radius_m} m, 95 times in 100. Assumes {position.assumption}."


def format_movement(person: Person) -> str:
    location = person.location
    if not location.path:
        return ""
    if location.heading_deg is None:
        return "Has moved. The position is where they were last seen."
    point_count = len(_COMPASS_POINTS)
    point = _COMPASS_POINTS[round(location.heading_deg / 360 * point_count) % point_count]
    return (
        f"Moving {point} ({location.heading_deg:.0f}°) at {location.speed_m_s:.1f} m/s. "
        "The position is where they were last seen."
    )


def format_source(person: Person) -> str:
    """Return the file that shows the entry best, with the time in it unless it is a photo."""
    name = person.file_name or person.recording
    if person.views and person.views[0].is_still:
        return name
    first, last = map(formatting.format_media_time, (person.first_seen_s, person.last_seen_s))
    return f"{name} at {first}" + (f" to {last}" if last != first else "")


def format_times(person: Person) -> str:
    text = format_source(person)
    if len(person.tracks) > 1:
        text += f", {len(person.tracks)} sightings"
    if person.last_seen_at:
        text += f". Last seen {formatting.format_clock_time(person.last_seen_at)}"
    return f"{text}."


def format_score(score: float) -> str:
    return f"{_truncate_score(score, 2):.2f}"


def format_detection_summary(person: Person) -> str:
    if all(track.number is None for track in person.tracks):
        return "Added in review."
    cameras = f", found in {' and '.join(person.seen_by)}" if person.seen_by else ""
    return f"Score {format_score(person.score)}{cameras}."


def format_appearance(person: Person) -> str:
    """Return the searched color and the temperature, where they are known."""
    sentences = []
    if person.color:
        is_clue = person.kind == "clue"
        sentences.append(f"A patch of {person.color}." if is_clue else f"Wears {person.color}.")
    peak_c, background_c = person.peak_temperature_c, person.background_temperature_c
    if peak_c is not None and background_c is not None:
        sentences.append(f"{round(peak_c)} °C, on ground of {round(background_c)} °C.")
    return " ".join(sentences)


def format_verdict(person: Person) -> str:
    author = f", by {person.verdict_by}" if person.verdict_by else ""
    text = f"Verdict: {person.verdict or 'not reviewed'}{author}."
    if person.conflict:
        opinions = (f"{name or 'unnamed'}: {verdict}" for name, verdict in person.conflict)
        text += f" Reviewers disagree ({'; '.join(opinions)})."
    if person.is_reopened:
        text += " It was rejected earlier, and has since been seen more clearly."
    return text


def format_description(person: Person) -> list[str]:
    """Return all that a ground team needs, for formats that have only a description field."""
    linked_ids = ", ".join(map(str, person.linked))
    lines = [
        *format_coordinates(person).values(),
        format_accuracy(person),
        format_movement(person),
        format_times(person),
        format_detection_summary(person),
        format_appearance(person),
        format_verdict(person),
        linked_ids and f"May be the same person as {linked_ids}.",
        person.note and f"Note: {person.note}",
    ]
    return [line for line in lines if line]


def format_handover(person: Person, coordinates: str | None = None) -> str:
    """Return the id, position, radius and time on one line, for a radio or a message.

    `coordinates` is one of the notations of `format_coordinates`; the default is decimal degrees.
    """
    if person.position:
        coordinates = coordinates or format_coordinates(person)["Decimal degrees"]
        position = f"{coordinates}, within {math.ceil(person.position.error_m)} m"
    elif drone := person.location.drone:
        position = f"no position (the drone was at {formatting.format_decimal_degrees(*drone)})"
    else:
        position = "no position"
    if person.last_seen_at:
        time = f"last seen {formatting.format_clock_time(person.last_seen_at)}"
    else:
        time = f"seen in {format_source(person)}"
    return f"{format_name(person)}, {position}, {time}"


def _truncate_score(score: float, decimals: int) -> float:
    """Round down, so that a score is never displayed in the tier above its own."""
    return math.floor(round(score * 10**decimals, 6)) / 10**decimals


def _round_optional(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)

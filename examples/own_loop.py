"""Track people in your own loop, with your own detector, and print their positions.

The frames and poses here are simulated; yours would come from a camera and an autopilot.
"""

import cv2

import warmtrace
from warmtrace.lab.simulate.scenes import scene

MIN_CONTRAST = 55  # gray levels above the image's mean
MIN_AREA_PX, MAX_AREA_PX = 12, 200


def detect_hot_spots(gray):
    """Return boxes (left, top, right, bottom) and scores from 0 to 1."""
    mask = cv2.compare(gray, cv2.mean(gray)[0] + MIN_CONTRAST, cv2.CMP_GT)
    boxes = [
        (x - 1, y - 1, x + width + 1, y + height + 1)
        for x, y, width, height, area in cv2.connectedComponentsWithStats(mask)[2][1:]
        if MIN_AREA_PX < area < MAX_AREA_PX
    ]
    return boxes, [0.8] * len(boxes)


pipeline = warmtrace.Pipeline(detector=detect_hot_spots)
announced_ids = set()
for pair in scene("crossing", visible=None, duration_s=2).frames():
    for track in pipeline.update(pair.time_s, thermal=pair.thermal.grey, pose=pair.thermal.pose):
        if track.tier == "likely" and track.latitude is not None and track.id not in announced_ids:
            announced_ids.add(track.id)
            print(
                f"{pair.time_s:.1f} s: person {track.id} at {track.latitude:.6f}, "
                f"{track.longitude:.6f}, within {track.error_m:.0f} m"
            )

"""Small synthetic images, videos and subtitles."""

import struct

import av
import cv2
import numpy as np
from PIL import ExifTags, Image

from warmtrace.footage.video.writer import VideoWriter

_MAX_SEGMENT_BYTES = 60_000


def make_texture(size=(160, 128), seed=0):
    noise = np.random.default_rng(seed).normal(size=size[::-1]).astype(np.float32)
    texture = 4 * cv2.GaussianBlur(noise, (0, 0), 8) + cv2.GaussianBlur(noise, (0, 0), 2)
    return cv2.normalize(texture, None, 10, 245, cv2.NORM_MINMAX, cv2.CV_8U)


def make_color_texture(size=(192, 128), seed=1):
    tints = np.dstack([make_texture(size, seed + channel) for channel in (1, 2, 3)])
    return cv2.addWeighted(np.dstack([make_texture(size, seed)] * 3), 0.6, tints, 0.4, 0)


def compute_correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def write_bytes(path, content=b"text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def truncate_file(path, fraction):
    return write_bytes(path, path.read_bytes()[: int(fraction * path.stat().st_size)])


def write_video(path, image=None, duration_s=1, fps=10):
    image = make_texture() if image is None else image
    with VideoWriter(write_bytes(path), fps) as writer:
        for index in range(round(duration_s * fps)):
            writer.write_frame(np.roll(image, index, axis=0), index / fps)
    return path


def encode_video(path, images, codec="libx264", pix_fmt="yuv420p", source_format="gray", **options):
    """Write at 10 fps with the index last. `rotation` and `audio_s` are not encoder options."""
    rotation, audio_s = options.pop("rotation", 0), options.pop("audio_s", 0)
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none:" + options.get("x265-params", "")
    with av.open(str(write_bytes(path)), "w") as container:
        video = container.add_stream(codec, rate=10, options=options)
        encoder = video.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.thread_count = pix_fmt, 1
        if rotation:
            video.set_display_rotation(rotation)
        audio = container.add_stream("aac", rate=8000, layout="mono") if audio_s else None
        for image in images:
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, source_format)))
        container.mux(video.encode(None))
        if audio:
            noise = np.random.default_rng(0).uniform(-1, 1, (1, int(8000 * audio_s)))
            frame = av.AudioFrame.from_ndarray(noise.astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def write_image(path, image=None, capture_time=None, **tags):
    image = make_texture() if image is None else image
    exif = Image.Exif()
    exif.update({ExifTags.Base[name]: value for name, value in tags.items()})
    if capture_time:
        details = exif.get_ifd(ExifTags.IFD.Exif)
        details[ExifTags.Base.DateTimeOriginal] = f"2025:06:01 {capture_time}"
    options = {"exif": exif} if tags or capture_time else {}
    rgb = image[..., ::-1] if image.ndim == 3 else image
    Image.fromarray(rgb).save(write_bytes(path), quality=92, **options)
    return path


def write_subtitles(path, start_s=0, duration_s=1, latitude=47.5):
    cues = [
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\nFrameCnt: {n}, DiffTime: 33ms\n"
        f"2025-06-01 10:{(start_s + n) // 60:02}:{(start_s + n) % 60:02}.000\n"
        f"[focal_len: 40.00] [latitude: {latitude:.6f}] [longitude: 11.250000] "
        "[rel_alt: 60.000 abs_alt: 700.000] [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]\n"
        for n in range(duration_s + 1)
    ]
    return write_bytes(path, "\n".join(cues).encode())


def insert_jpeg_segments(path, marker, payload, prefix=b""):
    starts = range(0, len(payload), _MAX_SEGMENT_BYTES)
    chunks = [prefix + payload[start : start + _MAX_SEGMENT_BYTES] for start in starts]
    segments = b"".join(struct.pack(">BBH", 255, marker, len(c) + 2) + c for c in chunks)
    path.write_bytes(b"\xff\xd8" + segments + path.read_bytes()[2:])


def insert_flir_counts(path, counts, as_png=False):
    pixels = cv2.imencode(".png", counts.byteswap())[1] if as_png else counts.astype("<u2")
    record = struct.pack("<HHH26x", 2, *counts.shape[::-1]) + pixels.tobytes()
    header = b"FFF\0" + struct.pack(">16xIII32xH10xII12x", 100, 64, 1, 1, 96, len(record))
    insert_jpeg_segments(path, 0xE1, header + record, b"FLIR\0\1\0\0")

"""A failure in one recording is that recording's error, and the rest are searched."""

import sys

import pytest
from footage.synthetic import encode_video
from search.synthetic import render_views, run_search

import warmtrace
from warmtrace.cli.main import main
from warmtrace.footage.video.source import VideoSource
from warmtrace.search import offline


@pytest.fixture
def card(tmp_path):
    for seed, name in enumerate(("a_thermal.mp4", "b_thermal.mp4")):
        encode_video(tmp_path / "card" / name, render_views(seed, range(5), [(90, 50)]))
    return tmp_path / "card"


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (VideoSource, "__init__"),
        (VideoSource, "list_media"),
        (offline, "create_paired_source"),
        (warmtrace.Pipeline, "process_pair"),
    ],
)
def test_an_exception_names_the_file_until_a_rerun_succeeds(
    card, tmp_path, monkeypatch, capsys, owner, name
):
    function, failures = getattr(owner, name), [ZeroDivisionError("a bug")]

    def fail_once(*arguments):
        if failures:
            raise failures.pop()
        return function(*arguments)

    monkeypatch.setattr(owner, name, fail_once)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.setattr("gc.freeze", lambda: None)
    out = tmp_path / "out"
    monkeypatch.setattr(sys, "argv", ["warmtrace", "track", str(card), "--out", str(out)])
    with pytest.raises(SystemExit, match=r"^error: \S*a_thermal\.mp4: .*ZeroDivisionError: a bug$"):
        main()
    assert "Searched 5 frames" in capsys.readouterr().out
    summary = run_search(card, out=out).summary
    assert (summary["frames"], summary["errors"], len(summary["recordings"])) == (10, [], 2)


def test_a_recording_without_the_methods_camera_is_an_error(card, tmp_path):
    (card / "other").mkdir()
    (card / "a_thermal.mp4").rename(card / "other" / "a_visible.mp4")
    search = warmtrace.track(card, out=tmp_path / "out", method="kummerle", threads=1)
    (error,) = search.errors
    assert search.summary["frames"] == 5 and "a_visible.mp4: method kummerle needs thermal" in error
    with pytest.raises(warmtrace.InputError, match="needs thermal"):
        warmtrace.track(card / "other", out=tmp_path / "none", method="kummerle")

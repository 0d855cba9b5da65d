import json

from warmtrace.lab.evaluate.mot import read_mot
from warmtrace.lab.evaluate.search import score_search
from warmtrace.lab.simulate.base import SimulationFiles


def test_demo_finds_all_people_and_is_idempotent(cli, tmp_path):
    result, output_directory = cli("demo", cwd=tmp_path), tmp_path / "demo"
    assert result.returncode == 0 and "simulated" in result.stdout, result.stderr
    scores = score_search(
        read_mot(SimulationFiles(output_directory / "footage").get_truth_path("thermal")),
        output_directory,
    )
    assert (scores.people, scores.found_likely) == (5, 5) and scores.false_likely <= 1
    assert (output_directory / "report.html").exists()

    people = json.loads((output_directory / "people.geojson").read_text())["features"]
    assert all(person["geometry"] for person in people[:5])
    assert cli("demo", "--out", output_directory).returncode == 0
    assert json.loads((output_directory / "people.geojson").read_text())["features"] == people


def test_demo_refuses_directory_with_real_search(cli, tmp_path):
    (tmp_path / "search.sqlite").write_text("someone's search")
    result = cli("demo", "--out", tmp_path)
    assert result.returncode == 1 and "--out" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["search.sqlite"]

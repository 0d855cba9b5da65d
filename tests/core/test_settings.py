import pytest

from warmtrace import InputError, Settings


def test_bom_and_crlf_are_accepted(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(b'\xef\xbb\xbfmethod = "kummerle"\r\n[fused]\r\nmemory_s = 3\r\n')
    settings = Settings.read(path)
    assert (settings.method, settings.fused.memory_s) == ("kummerle", 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[fused]\nmemory = 3", "fused.memory: no such setting"),
        ("[fused]\nmemory_s = -1", "memory_s is -1"),
        ("[fused]\nmemory_s = nan", "memory_s"),
        ("[fused]\nmemory_s = 1,5", "line 2"),
        ('method = "yolo"', "method"),
        ('[subject]\ncolors = ["beige"]', "red, orange.*got 'beige'"),
        ('[subject]\ncolors = ["#f0f0f0"]', "too close to white"),
        ("[subject]\ntemperature_c = [40, 20]", "temperature_c must be"),
    ],
)
def test_invalid_settings_name_the_file_and_the_cause(tmp_path, text, cause):
    path = tmp_path / "settings.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=cause) as caught:
        Settings.read(path)
    assert str(path) in str(caught.value)

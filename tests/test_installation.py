import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest


def test_version_option_prints_the_installed_version(cli):
    assert cli("--version").stdout == f"warmtrace {version('warmtrace')}\n"


@pytest.mark.parametrize(
    ("source", "fails_in_ci"),
    [
        ("import pytest\npytest.importorskip('absent_module')", True),
        ("import pytest\ndef test_tool(): pytest.skip('no tool')", True),
        ("def test_footage(data): raise AssertionError", False),
    ],
)
def test_ci_variable_turns_a_missing_tool_into_a_failure(tmp_path, source, fails_in_ci):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_example.py").write_text(source)
    variables = {"CI": "1", "WARMTRACE_DATA": "absent", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert ("CI=1 allows no skip" in result.stdout) == fails_in_ci
    assert (result.returncode != 0) == fails_in_ci

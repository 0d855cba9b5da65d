import os
import subprocess
import sys
from pathlib import Path

import pytest

MISSING_DATA_REASON = "no real data: set WARMTRACE_DATA"


def fail_skip_in_ci(report):
    """With CI=1, every tool must be installed; only the real data may be absent."""
    if os.environ.get("CI") == "1" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if MISSING_DATA_REASON not in reason:
            report.outcome, report.longrepr = "failed", f"CI=1 allows no skip. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


@pytest.fixture(scope="session")
def data():
    """The directory of real footage; tests that use it skip where it is absent."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("WARMTRACE_DATA", default))
    if not directory.is_dir():
        pytest.skip(MISSING_DATA_REASON)
    return directory


@pytest.fixture(scope="session")
def cli():
    """Run the command in a subprocess."""

    def run_command(*arguments, **options):
        command = [sys.executable, "-m", "warmtrace", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run_command

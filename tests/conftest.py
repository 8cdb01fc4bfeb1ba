import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The directory of published data sets with known answers."""
    directory = os.environ.get("BAYESTWIN_REFERENCE_DATA")
    if not directory:
        pytest.skip("set BAYESTWIN_REFERENCE_DATA to the directory of reference data")
    return Path(directory)


@pytest.fixture(scope="session")
def shipped_data():
    """The directory of sample files that ship with the project."""
    return Path(__file__).parent.parent / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skip means that something is broken."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report

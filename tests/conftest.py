from pathlib import Path

import pytest

MEASUREMENTS = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def shared_data():
    """The folder of real measurements, which belong to others and are not in the project."""
    if not MEASUREMENTS.is_dir():
        pytest.skip("the real measurements are not here")
    return MEASUREMENTS

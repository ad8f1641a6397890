from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def _finder(folder):
    def find(name):
        path = SHARED / folder / name
        if not path.exists():
            pytest.skip(f"{name} is not part of the repository, and is not in ../shared/{folder}")
        return path

    return find


@pytest.fixture(scope="session")
def shared_data():
    return _finder("data")


@pytest.fixture(scope="session")
def shared_reference():
    return _finder("reference")

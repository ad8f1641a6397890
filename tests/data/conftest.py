import pytest

from strategic_usage.data.read import read_population


@pytest.fixture
def read_text(tmp_path):
    """Save text or bytes as t.csv, and read it with the label y and the good value 1."""

    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_population(path, **{"label": "y", "good": 1, "prepare": "standard", **options})

    return read

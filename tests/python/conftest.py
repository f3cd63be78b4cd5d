import pytest


@pytest.fixture(autouse=True)
def cache_file(tmp_path, monkeypatch):
    """Each test starts with an empty cache of its own."""
    path = tmp_path / "cache.db"
    monkeypatch.setenv("KILN_CACHE", str(path))
    return path

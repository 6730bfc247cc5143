import pytest

from tests.support import Workspace


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder that is also the current one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PRESPEC_STORE", raising=False)
    return Workspace(tmp_path)

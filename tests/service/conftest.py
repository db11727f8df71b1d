import pytest
from drives import town, write_log
from live_service import SerialAdapter


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    pytest.importorskip("termios")
    monkeypatch.setenv("CAN_CONFIG", '{"sleep_after_open": 0}')  # python-can waits for real hardware
    adapter = SerialAdapter(tmp_path / "tty")
    yield adapter
    if adapter.path.is_symlink():
        adapter.unplug()


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    """Half an hour in a simulated town."""
    return write_log(tmp_path_factory.mktemp("logs") / "town.log", *town(1800), other_traffic_hz=20)

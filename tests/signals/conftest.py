import pytest
from toy_bus import CAR_DBC, write_dbc


@pytest.fixture(scope="session")
def car(tmp_path_factory):
    """The --dbc option for the toy car."""
    return (write_dbc(tmp_path_factory.mktemp("car"), CAR_DBC),)

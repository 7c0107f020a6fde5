import pytest
from clocks import fake_clock


@pytest.fixture(autouse=True, scope="session")
def no_real_clock():
    """For the whole session, since fixtures of a module's scope train models too."""
    with fake_clock():
        yield

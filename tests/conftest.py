import pytest
from clocks import fake_clock


@pytest.fixture(autouse=True, scope="session")
def no_real_clock():
    """For the whole session, since fixtures of a module's scope train models too."""
    with fake_clock():
        yield


@pytest.fixture(autouse=True)
def no_earlier_tree_work(monkeypatch):
    """Otherwise the tests before this one would decide which code scores its trees."""
    monkeypatch.setattr("tabmill.core.jit._microseconds", 0.0)

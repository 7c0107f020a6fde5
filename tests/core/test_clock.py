from concurrent.futures import ThreadPoolExecutor

import pytest

from tabmill.core import clock


def test_a_replaced_clock_is_read_on_every_thread():
    with clock.replaced_by(lambda: 7.0), ThreadPoolExecutor(1) as pool:
        assert (clock.now(), pool.submit(clock.now).result()) == (7.0, 7.0)


def test_the_earlier_clock_comes_back_even_after_an_error():
    with clock.replaced_by(lambda: 1.0):
        with pytest.raises(KeyError), clock.replaced_by(lambda: 2.0):
            raise KeyError
        assert clock.now() == 1.0

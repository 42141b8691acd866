import numpy as np
import pytest

from benchmark.drawing.plots import COLOURS, draw_plot

BLUE = tuple(bytes.fromhex(COLOURS[0][1:]))


def blue_pixels(values):
    picture = draw_plot("title", "step", {"": (range(len(values)), values)})
    return np.nonzero((np.asarray(picture) == BLUE).all(-1))


@pytest.mark.parametrize("values", [[1, 2, 3], [1e-9, 2e-9], [-5, 0, np.inf, 1e6]])
def test_a_rising_curve_rises(values):
    rows, columns = blue_pixels(values)
    assert rows[columns.argmin()] > rows[columns.argmax()] + 100


@pytest.mark.parametrize("values", [[0], [0, 0], [84.25, 84.25], [1, 1 + 1e-15]])
def test_a_flat_curve_shows(values):
    rows, _ = blue_pixels(values)
    assert np.ptp(rows) < 10


def test_a_curve_of_infinities_is_left_out():
    assert not blue_pixels([np.inf, np.inf])[0].size

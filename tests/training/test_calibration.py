import numpy as np
import pytest

from informer_hf.training.calibration import factor_that_covers


@pytest.mark.parametrize("tied_share", [0.0, 0.1, 0.3, 0.6])
@pytest.mark.parametrize("error_size", [0.3, 1.3, 3.0])
def test_of_all_factors_that_cover_the_nearest_to_one_is_taken(tied_share, error_size):
    def coverage_at(factor):  # uniform errors, beside values that always lie on an end, as an idle server's do
        strictly_inside = (1 - tied_share) * min(0.8 * factor / error_size, 1)
        return strictly_inside, strictly_inside + tied_share

    grid = np.geomspace(1 / 16, 16, 2001)
    covering = [factor for factor in grid if coverage_at(factor)[0] <= 0.803 and coverage_at(factor)[1] >= 0.797]
    nearest = min(covering, key=lambda factor: abs(np.log(factor)))
    assert factor_that_covers(coverage_at) == pytest.approx(nearest, rel=0.025)

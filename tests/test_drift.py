import numpy as np
import pytest
from scipy.stats import chi2_contingency
from support import blobs

from vqtools import InputError, OptionError, check_drift


@pytest.mark.parametrize(("reference", "current"), [(80, 20), (400, 1000), (3000, 100)])
def test_false_alarms_are_rare(reference, current):
    rng = np.random.default_rng(0)
    alarms = [
        check_drift(rng.normal(size=(reference, 6)), rng.normal(size=(current, 6))).drift
        for _ in range(150)
    ]
    assert np.mean(alarms) <= 0.08


def test_a_change_of_mix_is_found_and_measured():
    x, truth = blobs(30_000, 4, 3)
    current = x[15_000:][(truth[15_000:] != 0) | (np.arange(15_000) % 2 == 0)]
    result = check_drift(x[:15_000], current, k=6)
    assert result.drift is True
    assert result.moved == pytest.approx(1 / 3 - 1 / 5, abs=0.02)
    assert sum(shift.current_rows for shift in result.clusters) == len(current)


def test_the_p_value_is_a_two_sample_chi_squared():
    x = np.random.default_rng(0).normal(size=(6000, 4))
    result = check_drift(x[:4000], x[4000:] + np.array([0.2, 0, 0, 0]))
    counts = [(shift.reference_rows, shift.current_rows) for shift in result.clusters]
    assert result.p_value == pytest.approx(2 * chi2_contingency(counts).pvalue)


def test_rows_that_spread_out_but_keep_their_cluster_are_drift():
    result = check_drift(blobs(4000, 8, 1)[0], blobs(4000, 8, 1, spread=1.3)[0], k=1)
    assert (result.drift, result.moved) == (True, 0)
    assert result.unfamiliar > 0.1


def test_the_holdout_is_the_last_rows():
    x = np.random.default_rng(1).normal(size=(2000, 3))
    assert not check_drift(x).drift
    x[-400:] += 1
    result = check_drift(x)
    assert (result.drift, result.rows) == (True, 400)


def test_a_trivial_change_in_many_rows_is_no_alarm():
    x = np.random.default_rng(0).normal(size=(1_000_000, 2))
    result = check_drift(x[:500_000], x[500_000:] + np.array([0.015, 0]))
    assert result.p_value < 0.001
    assert not result.drift


def test_bad_input_is_explained():
    x = blobs(500, 3, 2)[0]
    with pytest.raises(InputError, match="too few rows"):
        check_drift(x, x[:5])
    with pytest.raises(OptionError, match="holds no rows"):
        check_drift(check_drift(x).model)
    x[450, 0] = np.nan
    with pytest.raises(InputError, match="row 450, column 0"):
        check_drift(x)

import pickle

import numpy as np
import pandas as pd
import pytest

import bnpsim as bs
from bnpsim import data as data_module
from bnpsim.data import merge_ties


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": []}, "no rows"),
        ({"time": 3.0}, "must be a list"),
        ({"time": np.ones((2, 2))}, "one dimension"),
        ({"time": [1, "soon"]}, "'soon', which is not a number: row 2"),
        ({"time": [True, False]}, "boolean"),
        ({"time": pd.to_datetime(["2020-01-01"])}, "dates"),
        ({"time": pd.to_timedelta([1], unit="D")}, "durations"),
        ({"time": np.ma.masked_equal([1.0, 99.0], 99)}, "missing.*row 2"),
        ({"time": pd.array([1, None], dtype="Int64")}, "missing.*row 2"),
        ({"time": [1, 2], "event": [1]}, "time has 2 rows, but event has 1"),
        ({"time": [1, 2], "event": [0.5, 1]}, "codes 0.5, 1"),
        ({"time": [1, 2], "event_value": 2}, "needs an event column"),
        ({"time": [1, 2], "event": ["dead", "alive"], "event_value": "daed"}, "daed.*alive"),
        ({"time": [1, 2], "entry": [0, -1]}, "entry is negative: row 2"),
        ({"time": [1, 2], "covariates": [[1.0], [np.inf]]}, "x1 is not finite: row 2"),
        ({"time": [1, 2], "covariates": pd.DataFrame([[1, 2]] * 2, columns=["a", "a"])}, "distinct names"),
        ({"time": pd.Series([1, 2]), "event": pd.Series([1, 0], index=[1, 0])}, "different orders"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(bs.InputError, match=message):
        bs.SurvivalData(**arguments)


def test_the_size_limit_gives_both_numbers(monkeypatch):
    monkeypatch.setattr(data_module, "MAX_ROWS", 3)
    with pytest.raises(bs.InputError, match="4 rows; the limit is 3"):
        bs.SurvivalData([1, 2, 3, 4])


def test_data_cannot_change():
    time = np.array([1.0, 2.0])
    data = bs.SurvivalData(time, [1, 0], [0, 0], [[1.0], [2.0]])
    time[0] = 9
    assert data.time[0] == 1
    for each in (data, data[[1, 0]], pickle.loads(pickle.dumps(data))):
        assert not any(a.flags.writeable for a in (each.time, each.event, each.entry, each.covariate_matrix))
    with pytest.raises(AttributeError):
        data.time = time


def test_a_selection_still_names_the_first_rows():
    part = bs.SurvivalData([5, 6, 7, 8])[[3, 1]]
    with pytest.raises(bs.InputError, match="too late: row 4 "):
        part.refuse_rows(part.time == 8, "too late")


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e13])
def test_only_rounding_is_merged(scale):
    rng = np.random.default_rng(1)
    exact = rng.integers(1, 50, 500) * 0.1 * scale
    blurred = exact * (1 + 1e-13 * rng.standard_normal(500))
    merged = merge_ties(blurred)
    assert np.array_equal(np.unique(merged, return_inverse=True)[1], np.unique(exact, return_inverse=True)[1])
    assert np.array_equal(merge_ties(merged), merged)
    fine_clock = scale * (1 + 3e-11 * np.arange(100))
    assert np.array_equal(merge_ties(fine_clock), fine_clock)


def test_gaps_are_the_times_with_nobody_at_risk():
    rng = np.random.default_rng(2)
    for _ in range(30):
        entry = rng.integers(0, 20, 6)
        data = bs.SurvivalData(entry + rng.integers(1, 4, 6), entry=entry)
        for time in np.arange(0.5, data.time.max()):
            nobody = not ((data.entry < time) & (time <= data.time)).any()
            assert nobody == any(start < time <= end for start, end in data.gaps)


def test_categories_become_indicators_and_encode_a_subject():
    table = pd.DataFrame({"stage": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"]), "age": [5, 6, 7]})
    data = bs.SurvivalData([1, 2, 3], covariates=table)
    assert data.covariate_names == ("stage[mid]", "stage[high]", "age")
    assert data.covariate_matrix.tolist() == [[0, 0, 5], [0, 1, 6], [1, 0, 7]]
    for subject in ({"age": 9, "stage": "high"}, [0, 1, 9], {"age": 9, "stage[high]": 1, "stage[mid]": 0}):
        assert data.encode(subject).tolist() == [0, 1, 9]
    with pytest.raises(bs.InputError, match="no level 'top'"):
        data.encode({"age": 9, "stage": "top"})

import numpy as np
import pandas as pd
import pytest

import bnpsim as bs

TABLE = pd.DataFrame(
    {"time": [1, 2, 3, 4], "Age": [40, 50, 60, 70], "wt loss": [1, 0, 2, 5], "arm": list("baab"), "stage": [1, 2, 3, 1]}
)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("~ age, `wt loss`", {"age": [40, 50, 60, 70], "wt loss": [1, 0, 2, 5]}),
        (["wt loss"], {"wt loss": [1, 0, 2, 5]}),
        ("factor(stage)", {"C(stage)[2]": [0, 1, 0, 0], "C(stage)[3]": [0, 0, 1, 0]}),
        ("arm * stage", {"arm[b]": [1, 0, 0, 1], "stage": [1, 2, 3, 1], "arm[b]:stage": [1, 0, 0, 1]}),
        ("C(arm, Treatment('b'))", {"C(arm, Treatment('b'))[a]": [0, 1, 1, 0]}),
        ("I(Age / 1e1) + np.sqrt(I(stage ** 2))", {"I(Age / 10.0)": [4, 5, 6, 7], "sqrt(I(stage ** 2))": [1, 2, 3, 1]}),
    ],
)
def test_formulas(formula, expected):
    assert bs.read_data(TABLE, covariates=formula).covariates.to_dict("list") == expected


def test_a_new_subject_uses_the_datas_own_centre_and_levels():
    data = bs.read_data(TABLE, covariates="center(Age) + C(stage)")
    assert np.array_equal(data.encode({"Age": 65, "stage": "3"}), [10, 0, 1])
    assert data.design.references == {"C(stage)": "1"}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("time ~ Age", "cannot have '~'"),
        ("arm - 1", "intercept"),
        ("strata(arm)", "cannot use strata"),
        ("I(print(Age))", "cannot use print"),
        ("I((Age).size)", "cannot have '.'"),
        ("Age + time", "both time and a covariate"),
        ("Age +", "cannot use the formula"),
        ("log(`wt loss`)", "not finite: row 2"),
        ("height", "no column 'height'"),
        ("", "names no column"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(bs.InputError, match=message):
        bs.read_data(TABLE, covariates=formula)

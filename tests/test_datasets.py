import pytest

import bnpsim as bs
from bnpsim.estimators import kaplan_meier


def test_the_bundled_data_give_the_answers_of_r_survival():
    groups = bs.datasets.load("leukaemia", group="treatment")
    assert kaplan_meier(groups["6-MP"]).restricted_mean(23)[0] == pytest.approx(17.909243697479)
    assert kaplan_meier(groups["control"]).restricted_mean(23)[0] == pytest.approx(8.6666666666667)
    assert kaplan_meier(bs.datasets.load("kaplan_meier")).restricted_mean(10)[0] == pytest.approx(6.6275)
    assert str(bs.datasets.load("strikes", covariates="production")) == "62 rows, 62 events, 0 censored"
    with pytest.raises(bs.InputError, match="choose from leukaemia"):
        bs.datasets.load("lung")

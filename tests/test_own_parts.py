"""A user's own hazard, kernel and estimator, named in a study file."""

import re

import numpy as np
import pytest

import bnpsim as bs
from bnpsim import specs
from bnpsim.errors import InputError
from bnpsim.experiments.samples import true_distribution
from bnpsim.models.mixture_hazard import exact
from tests.study.studies import PARTS, own, plan_run, run_here, small_study

KERNELS = """
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

import bnpsim as bs


@dataclass(frozen=True)
class Bell(bs.kernels.SmoothKernel):
    width: float
    support = (0.0, 3.0)

    def value(self, t, x):
        return np.exp(-0.5 * ((t - x) / self.width) ** 2) / (self.width * np.sqrt(2 * np.pi))

    def integral(self, t, x):
        return ndtr((t - x) / self.width) - ndtr(-x / self.width)


class Step(bs.kernels.SmoothKernel):
    support = (0.0, 3.0)

    def value(self, t, x):
        return np.where(t >= x, 1.0, 0.0)

    def integral(self, t, x):
        return np.maximum(t - x, 0)


def tilt(x):
    return 1.3 + x
"""


def with_kernel(folder, kernel, **measure):
    (folder / "kernels.py").write_text(KERNELS)
    study = small_study(models=["mine"], n=[10], replicates=1)
    study["models"] = {"mine": {"type": "mixture_hazard", "kernel": kernel, "measure": {"sigma": 0.3, **measure}}}
    return study


def test_a_hazard_function_gives_the_exact_distribution(tmp_path):
    study = small_study()
    study["truths"]["rising"] = own("rising", slope=3)
    times = np.array([0.1, 1, 2.5])
    truth = specs.build("truths", plan_run(tmp_path, study).plan.catalogue.truths["rising"])
    np.testing.assert_allclose(truth.survival(times), np.exp(-1.5 * times**2), rtol=1e-7)


def test_an_annotation_may_name_a_type_that_is_not_imported(tmp_path):
    (tmp_path / "typed.py").write_text("def rising(t: NDArray, slope: float) -> NDArray:\n    return slope * t\n")
    study = small_study()
    study["truths"]["rising"] = own("rising", "typed.py", slope=3)
    assert specs.build("truths", plan_run(tmp_path, study).plan.catalogue.truths["rising"]).hazard(np.ones(1)) == 3


def test_a_long_lived_process_sees_an_edit(tmp_path):
    study = small_study()
    study["truths"]["rising"] = own("rising", slope=3)
    for factor in (1, 2):
        (tmp_path / "parts.py").write_text(PARTS.replace("slope * t", f"{factor} * slope * t"))
        spec = plan_run(tmp_path, study).plan.catalogue.truths["rising"]
        assert true_distribution(spec).hazard(np.ones(1)) == 3 * factor


def test_an_estimator_sees_the_same_data_as_the_others(tmp_path):
    rows = bs.load_study(run_here(tmp_path, small_study("empirical", n=[10])).folder).replicates("growth")
    errors = rows[rows["metric"] == "estimate_distance"].pivot(index="replicate", columns="model", values="value")
    # Without censoring, Kaplan-Meier is the empirical survival function.
    np.testing.assert_allclose(errors["mine"], errors["kaplan_meier"])


def test_a_smooth_kernel_with_a_varying_gamma_matches_the_exact_posterior(tmp_path):
    study = with_kernel(tmp_path, own("Bell", "kernels.py", width=0.6), gamma=own("tilt", "kernels.py"))
    model = specs.build("models", plan_run(tmp_path, study).plan.catalogue.models["mine"]["mine"])
    data, times = bs.SurvivalData([0.3, 0.5, 0.9, 1.2, 1.4, 2.0], [1, 1, 0, 1, 1, 0]), [0.4, 1.0, 1.8]
    found = model.fit(data, draws=1000, seed=1).summary(times, ["survival"])
    expected = exact.moments(model, data, times).query("quantity == 'survival'")["mean"].to_numpy()
    assert (abs(found["mean"] - expected) < 4 * found["sd"] / np.sqrt(found["ess"])).all()


def test_a_kernel_that_is_not_smooth_is_refused_before_any_job(tmp_path):
    with pytest.raises(InputError, match=r"models\.mine: .*smooth"):
        plan_run(tmp_path, with_kernel(tmp_path, own("Step", "kernels.py")))


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("", own("f", "absent.py"), "file: absent.py cannot be read"),
        ("def f(t:\n", own("f"), "file: parts.py cannot be read"),
        ("\nimport no_such_module", own("f"), "No module named 'no_such_module' (parts.py, line 2)"),
        ("def g(t): return t", own("f"), "truths.rising: name: parts.py defines no 'f'"),
        ("def f(t, a): return t", own("f"), "missing a required argument: 'a'"),
        ("def f(t): return t", own("f", a=1), "unexpected keyword argument 'a'"),
        ("def f(t): return -t", own("f"), "the hazard must be finite and not negative"),
        ("class f: pass", own("f"), "must subclass"),
        ("", {"type": "python"}, "needs a file"),
    ],
)
def test_a_faulty_part_is_refused_with_the_reason(tmp_path, source, spec, message):
    (tmp_path / "parts.py").write_text(source)
    with pytest.raises(InputError, match=re.escape(message)):
        plan_run(tmp_path, small_study() | {"truths": {"rising": spec}})

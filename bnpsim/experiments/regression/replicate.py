"""One fit's estimates of the coefficients."""

from typing import Any

import numpy as np
import pandas as pd

from bnpsim.data import SurvivalData
from bnpsim.experiments.contract import Outcome, Spec, Streams
from bnpsim.experiments.outcomes import fit_model, interval_parts, normal_interval, target_rows
from bnpsim.models.partial_likelihood import fit_cox


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    true_values = spec["data"]["coefficients"]
    names = [f"z{j + 1}" for j in range(len(true_values))]
    data = SurvivalData(dataset["time"], dataset["event"], covariates=pd.DataFrame({z: dataset[z] for z in names}))
    if "model" in spec:
        posterior: Any = fit_model(spec, data, streams)
        parts, converged = interval_parts(posterior.coefficients.values.reshape(-1, len(names))), posterior.converged
    else:
        cox = fit_cox(data, spec["ties"])
        # A partial likelihood with no maximum has no estimate.
        estimate, se = np.where(cox.converged, [cox.coefficients, cox.standard_errors], np.nan)
        parts, converged = normal_interval(estimate, se), bool(cox.converged)
    return Outcome(target_rows("coefficient", parts, true_values, covariate=names), converged)

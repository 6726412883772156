"""Fitting one model to every group."""

import hashlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.data import SurvivalData
from bnpsim.errors import ConvergenceWarning
from bnpsim.experiments.contract import Outcome, Spec, Streams
from bnpsim.experiments.real_data.generate import COVARIATE
from bnpsim.exports import in_words
from bnpsim.fitting.analysis import analyse
from bnpsim.fitting.arms import choose_window
from bnpsim.specs import build, describe

STATISTICS = ["estimate", "mcse", "sd", "lower", "upper", "kaplan_meier", "extrapolated"]


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    """Rows of the metrics `estimates`, `curves` and `counts`: one for each `statistic` of each `quantity`.

    The `quantity` of a count is the group's prior, with its defaults filled in.
    """
    model, groups = build("models", spec["model"]), _groups(pd.DataFrame(dict(dataset)))
    posteriors, seen = {}, []
    for label, data in groups.items():
        # The times key the stream, not the file's name or the group's. Equal groups still need independent draws.
        seen.append(hashlib.sha256(data.time.tobytes() + data.event.tobytes()).hexdigest())
        seed = streams("fit", spec["model"], seen[-1] * seen.count(seen[-1]))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            posteriors[label] = model.fit(data, spec["draws"], spec["chains"], seed)
    found = analyse(posteriors, choose_window(list(groups.values()), **spec["window"]))
    priors = {label: in_words(describe(posterior.model), digits=4) for label, posterior in posteriors.items()}
    counts = pd.DataFrame(
        {"group": label, "quantity": priors[label], "time": np.nan, "rows": len(data), "events": data.event.sum()}
        for label, data in groups.items()
    )
    rows = [
        *_long("estimates", found.estimates, STATISTICS),
        *_long("curves", found.curves.rename(columns={"curve": "quantity"}), ["estimate", "lower", "upper"]),
        *_long("counts", counts, ["rows", "events"]),
    ]
    return Outcome(rows, all(posterior.converged for posterior in posteriors.values()))


def _groups(frame: pd.DataFrame) -> dict[str, SurvivalData]:
    names = {name: name.removeprefix(COVARIATE) for name in frame if name.startswith(COVARIATE)}
    return {
        str(label): SurvivalData(
            rows["time"], rows["event"], rows.get("entry"), rows[list(names)].rename(columns=names) if names else None
        )
        for label, rows in frame.groupby("group", sort=False)
    }


def _long(metric: str, table: pd.DataFrame, statistics: list[str]) -> Iterator[dict[str, Any]]:
    for line, row in enumerate(table.to_dict("records")):
        keys = {"line": line, **{key: row[key] for key in ("group", "quantity", "time")}, "metric": metric}
        yield from ({**keys, "statistic": name, "value": float(row[name])} for name in statistics)

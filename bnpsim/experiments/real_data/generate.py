"""Reading the data, as the columns that the pipeline stores."""

from pathlib import Path

import numpy as np

from bnpsim import datasets
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.experiments.contract import Spec, Streams
from bnpsim.reading import file_digest
from bnpsim.reading.survival import read_data

COVARIATE = "covariate "


def read_groups(spec: Spec) -> dict[str, SurvivalData]:
    path = datasets.describe(spec["dataset"]).file if "dataset" in spec else Path(spec["path"])
    if file_digest(path) != spec["sha256"]:
        raise InputError(f"{path} has changed since the study was planned; run the study again")
    data = read_data(path, **spec["reading"])
    return data if isinstance(data, dict) else {"all": data}


def simulate(spec: Spec, streams: Streams) -> dict[str, np.ndarray]:
    """`group`, `time`, `event`, any `entry`, and any covariates under their names after `COVARIATE`."""
    parts = []
    for label, data in read_groups(spec).items():
        part = {"group": np.full(len(data), label), "time": data.time, "event": data.event}
        if data.entry is not None:
            part["entry"] = data.entry
        if data.covariate_matrix is not None:
            part |= {COVARIATE + name: data.covariate_matrix[:, at] for at, name in enumerate(data.covariate_names)}
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

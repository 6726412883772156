"""Posteriors as netCDF files.

The groups `posterior`, `observed_data` and `log_likelihood` are for ArviZ. The group `bnpsim` holds the arrays that
the draws are a function of, with the model as JSON in an attribute. Loading runs no code from the file.
"""

import dataclasses
import json
import warnings
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from bnpsim import __version__, specs
from bnpsim.data import SurvivalData
from bnpsim.errors import InputError
from bnpsim.files import write_atomically
from bnpsim.formula import Design, Formula
from bnpsim.inference_data import Group, arviz_groups
from bnpsim.mcmc import Convergence
from bnpsim.posterior import Posterior
from bnpsim.truths.base import ScipyTruth

FORMAT = 1


def save(posterior: Posterior, path: str | Path, times: ArrayLike | None = None, overwrite: bool = False) -> Path:
    path = Path(path).expanduser()
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; give another name, or pass overwrite=True")
    write_atomically(path, as_netcdf(posterior, times))
    return path


def as_netcdf(posterior: Posterior, times: ArrayLike | None = None) -> bytes:
    unstored: list[str] = []
    model = _describe(posterior.model, "model", unstored)
    if unstored:
        warnings.warn(
            f"the draws are saved, but not the Python code in {', '.join(unstored)}. ArviZ can read the file as it "
            "is; to compute new curves, reopen it with bs.load(path, model=your_model)",
            stacklevel=4,
        )
    arrays = {f"draws_{name}": np.asarray(values) for name, values in posterior.arrays.items()}
    covariates = _describe_covariates(posterior.data, arrays)
    about = {
        "model": model,
        "unstored": unstored,
        "chains": posterior.chains,
        "draws": posterior.draws,
        "convergence": posterior.convergence and dataclasses.asdict(posterior.convergence),
        "notes": posterior.notes,
        "covariates": covariates,
    }
    groups = arviz_groups(posterior, times, log_likelihood=None)
    groups["bnpsim"] = {name: (tuple(f"{name}_{axis}" for axis in range(v.ndim)), v) for name, v in arrays.items()}
    content = BytesIO()
    # Not through xarray, whose writer imports Dask: that takes longer than a small fit.
    with h5netcdf.File(content, "w") as file:
        for name, group in groups.items():
            _write_group(file.create_group(name), group)
        file["bnpsim"].attrs.update(
            format=FORMAT, version=__version__, about=json.dumps(about, default=np.generic.item)
        )
    return content.getvalue()


def _write_group(target: h5netcdf.Group, group: Group) -> None:
    target.dimensions = {
        axis: size for axes, values in group.values() for axis, size in zip(axes, values.shape, strict=True)
    }
    for name, (axes, values) in group.items():
        if values.dtype == bool:  # netCDF has no such type, and this is how xarray marks it
            target.create_variable(name, axes, data=values.astype(np.int8)).attrs["dtype"] = "bool"
        elif values.dtype.kind in "UO":
            target.create_variable(name, axes, h5py.string_dtype(), data=values.astype(object))
        else:
            target.create_variable(name, axes, data=values)


def load(path: str | Path, model: Any = None) -> Any:
    """Reopen a saved posterior, with all its methods. `model` is needed only if the model held your own code."""
    path = Path(path).expanduser()
    try:
        with xr.open_datatree(BytesIO(path.read_bytes()), engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged, or is not a netCDF file"
        raise InputError(f"cannot read {path}: {reason}") from None
    if "bnpsim" not in tree.children:
        raise InputError(f"{path} was not saved by bnpsim")
    state = tree["bnpsim"]
    if state.attrs.get("format") != FORMAT:
        raise InputError(f"{path} has format {state.attrs.get('format')}, and this bnpsim reads format {FORMAT}")
    about = json.loads(state.attrs["about"])
    if about["unstored"] and model is None:
        raise InputError(
            f"{path} cannot hold the Python code in {', '.join(about['unstored'])}; reopen it with "
            "bs.load(path, model=your_model). ArviZ reads its stored curves without that"
        )
    arrays = {str(name): variable.to_numpy() for name, variable in state.data_vars.items()}
    data = _restore_data(tree["observed_data"], about["covariates"], arrays) if "observed_data" in tree else None
    fitted = specs.build("models", _restore(about["model"])) if model is None else model.with_defaults(data)
    if _describe(fitted, "model", []) != about["model"]:
        raise InputError(f"{path} was fitted with another model: {about['model']}")
    posterior = fitted.posterior_class(
        model=fitted,
        data=data,
        chains=about["chains"],
        draws=about["draws"],
        arrays={name.removeprefix("draws_"): values for name, values in arrays.items() if name.startswith("draws_")},
        convergence=about["convergence"] and Convergence(**about["convergence"]),
        notes=tuple(about["notes"]),
    )
    stored = tree["prior" if data is None else "posterior"]["survival"]
    # A last digit can differ between processors, and turn a rare rejection in a random path.
    if np.isclose(posterior.values("survival", stored["time"]), stored, rtol=1e-6, atol=1e-12).mean() < 0.99:
        cause = "the model's code is not the same" if model else f"it was saved by bnpsim {state.attrs['version']}"
        raise InputError(f"the draws in {path} no longer give the curves stored beside them: {cause}")
    return posterior


def _describe(part: Any, place: str, unstored: list[str]) -> Any:
    """`specs.describe`, as JSON. The place of each part that is the user's own code is added to `unstored`."""
    if isinstance(part, ScipyTruth):
        part = part.distribution
    if dataclasses.is_dataclass(part) and type(part).__module__.startswith("bnpsim."):
        described = specs.describe(part)
        own = {key: _describe(getattr(part, key), f"{place}.{key}", unstored) for key in described if key != "type"}
        return described | own
    if hasattr(part, "dist") and type(part.dist) is type(_scipy_family(part.dist.name)):
        keywords = {key: float(value) for key, value in part.kwds.items()}
        return {"scipy": part.dist.name, "arguments": [float(value) for value in part.args], "keywords": keywords}
    if part is None or isinstance(part, str | int | float | np.generic | np.ndarray | tuple | list):
        return specs.describe(part)
    unstored.append(place)
    return {"unstored": True}


def _scipy_family(name: str) -> Any:
    from scipy import stats

    family = getattr(stats, name, None)
    return family if isinstance(family, stats.rv_continuous) else None


def _restore(spec: Any) -> Any:
    if not isinstance(spec, Mapping):
        return spec
    if spec.get("type") == "python" or ("scipy" in spec and _scipy_family(spec["scipy"]) is None):
        raise InputError("a stored posterior may not name code to run")
    if "scipy" in spec:
        return _scipy_family(spec["scipy"])(*spec["arguments"], **spec["keywords"])
    return {key: _restore(value) for key, value in spec.items()}


def _describe_covariates(data: SurvivalData | None, arrays: dict[str, Any]) -> dict[str, Any] | None:
    """The JSON part. The numbers are added to `arrays`."""
    if data is None or data.covariate_matrix is None:
        return None
    arrays["covariates"] = data.covariate_matrix
    if data.design is None:
        return {"names": data.covariate_names, "formula": None}
    levels = []
    for index, (_, column) in enumerate(data.design.table.items()):
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        arrays[f"column_{index}"] = (column.cat.codes if categorical else column).to_numpy()
        levels.append(column.cat.categories.tolist() if categorical else None)
    return {"names": data.covariate_names, "formula": data.design.formula.text, "levels": levels}


def _restore_data(observed: Any, covariates: dict[str, Any] | None, arrays: dict[str, Any]) -> SurvivalData:
    columns = [observed[name].to_numpy() if name in observed else None for name in ("time", "event", "entry")]
    table = design = None
    if covariates is not None:
        table = pd.DataFrame(arrays["covariates"], columns=covariates["names"])
    if covariates is not None and covariates["formula"] is not None:
        formula, source = Formula(covariates["formula"]), {}
        for index, (name, levels) in enumerate(zip(formula.columns, covariates["levels"], strict=True)):
            values = arrays[f"column_{index}"]
            source[name] = values if levels is None else pd.Categorical.from_codes(values, levels)
        design = Design(formula, pd.DataFrame(source))
    time: Any = columns[0]
    return SurvivalData(time, columns[1], columns[2], table, design=design)

"""Three small published data sets: `bs.datasets.load("leukaemia", group="treatment")`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnpsim.errors import InputError


@dataclass(frozen=True)
class Dataset:
    file: Path
    time: str
    event: str | None
    about: str
    credit: str


_FOLDER = Path(__file__).parent
DATASETS = {
    "leukaemia": Dataset(
        _FOLDER / "leukaemia.csv",
        time="weeks",
        event="relapsed",
        about="Weeks of remission in leukaemia, by treatment: 6-MP or control",
        credit="Gehan (1965), Biometrika 52, as given by Cox and Oakes (1984)",
    ),
    "kaplan_meier": Dataset(
        _FOLDER / "kaplan_meier.csv",
        time="time",
        event="died",
        about="The example that introduced the product-limit estimate",
        credit="Kaplan and Meier (1958), Table 464",
    ),
    "strikes": Dataset(
        _FOLDER / "strikes.csv",
        time="days",
        event=None,
        about="Days that strikes lasted in US manufacturing, with a measure of industrial production",
        credit="Kennan (1985), from the Bureau of Labor Statistics; public domain",
    ),
}


def describe(name: str) -> Dataset:
    if name not in DATASETS:
        raise InputError(f"there is no data set {name!r}; choose from {', '.join(DATASETS)}")
    return DATASETS[name]


def load(name: str, **options: Any) -> Any:
    """What `read_data` gives for this data set. `options`, such as `group` or `covariates`, go to it."""
    from bnpsim.reading.survival import read_data

    found = describe(name)
    return read_data(found.file, found.time, found.event, **options)

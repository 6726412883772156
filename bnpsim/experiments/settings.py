"""Settings that the simulation experiments share."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bnpsim.errors import InputError
from bnpsim.experiments.contract import Catalogue, ExperimentSettings, Key, Spec

# Sorted, so that the order of a study file changes no result.
Names = Annotated[list[str], Field(min_length=1), AfterValidator(sorted)]
Sizes = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1), AfterValidator(sorted)]
Replicates = Annotated[int, Field(ge=1)]


class CensoringSetting(ExperimentSettings):
    type: Literal["exponential", "uniform", "fixed_time"] = "exponential"
    fraction: Annotated[float, Field(ge=0, le=0.99)] | None = None
    time: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.fraction is None) == (self.time is None) or (self.time and self.type != "fixed_time"):
            raise ValueError("give the censored `fraction`, or for fixed_time either that or a `time`")
        return self

    @property
    def spec(self) -> Spec | None:
        return None if self.fraction == 0 else self.model_dump(exclude_none=True)

    def keys_for(self, truth: Spec) -> dict[str, Key]:
        """`censoring` is the expected censored fraction."""
        if self.fraction is not None:
            return {"censoring": float(self.fraction), "scheme": self.type if self.fraction else "none"}
        from bnpsim.specs import build

        fraction = float(build("truths", truth).survival(self.time))
        return {"censoring": float(f"{fraction:.4g}"), "scheme": f"fixed_time={self.time:.12g}"}


def _from_fraction(value: Any) -> Any:
    return value if isinstance(value, dict | CensoringSetting) else {"fraction": value}


Censorings = Annotated[list[Annotated[CensoringSetting, BeforeValidator(_from_fraction)]], Field(min_length=1)]


class SimulationSettings(ExperimentSettings):
    """Every truth meets every model, at every size and under every scheme. `draws` is for each chain."""

    truths: Names
    models: Names
    n: Sizes
    censoring: Censorings = Field(default_factory=lambda: [CensoringSetting(fraction=0)])
    replicates: Replicates = 20
    draws: Annotated[int, Field(ge=10, le=2500)] = 250


def labelled_models(names: Iterable[str], catalogue: Catalogue, taken: Iterable[str]) -> Iterator[tuple[str, Spec]]:
    """Every combination of these models, with its label. `taken` are the labels of the built-in competitors."""
    for name in names:
        if name in taken:
            raise InputError(f"models: {name!r} is the name of a built-in estimator; rename the model")
        yield from catalogue.models[name].items()

"""The methods of a study in prose, made from its frozen config."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bnpsim.exports import in_words
from bnpsim.mcmc import TARGET_ESS, TARGET_R_HAT

CAVEAT = "Simulation supports a limit theorem; it does not prove it."

Settings = Mapping[str, Any]


def methods(study: Mapping[str, Any], provenance: Mapping[str, Any]) -> list[str]:
    """Paragraphs of plain text."""
    versions = provenance["versions"]
    opening = [
        f"The study was run with bnpsim {versions['bnpsim']} on Python {versions['python']}, from the seed "
        f"{study['seed']}. Random streams are keyed by the seed, the setting and the replicate, so the methods that "
        "are compared in a setting see the same data sets."
    ]
    if truths := [f"{name}: {in_words(study['truths'][name])}" for name in _used(study, "truths")]:
        opening.append(f"The true distributions were {'; '.join(truths)}.")
    models = [item for name in _used(study, "models") for item in study["models"][name].items()]
    if models:
        opening.append(f"The priors were {'; '.join(f'{label}: {in_words(spec)}' for label, spec in models)}.")
    experiments = [
        f"The experiment {name} {_SENTENCES.get(settings['type'], _any_experiment)(settings)}"
        for name, settings in study["experiments"].items()
    ]
    planned, failed, unconverged = (total(provenance, key) for key in ("planned", "failed", "unconverged"))
    closing = (
        f"Markov chains ran until the bulk effective sample size was at least {TARGET_ESS} and the rank-normalised "
        f"R-hat at most {TARGET_R_HAT} for every monitored quantity, or until a cap. Of {planned:,} fits, {failed:,} "
        f"failed and {unconverged:,} reached the cap. Failed fits were not redrawn, and unconverged fits stay in the "
        "estimates. Monte Carlo standard errors are taken over data sets, or over draws where an experiment has a "
        f"single data set. {CAVEAT}"
    )
    return [" ".join(opening), *experiments, closing]


def total(provenance: Mapping[str, Any], count: str) -> int:
    return sum(fits[count] for fits in provenance["fits"].values())


def _used(study: Mapping[str, Any], family: str) -> list[str]:
    blocks = [block for entry in study["experiments"].values() for block in (entry, *entry.get("also", ()))]
    return [name for name in study[family] if any(name in block.get(family, ()) for block in blocks)]


def _and(items: Iterable[Any]) -> str:
    *most, last = [f"{item:g}" if isinstance(item, float) else str(item) for item in items]
    return f"{', '.join(most)} and {last}" if most else last


def _censoring(setting: Settings) -> str:
    if setting.get("time"):
        return f"censoring at time {setting['time']:g}"
    share, scheme = setting["fraction"], setting["type"].replace("_", "-")
    return f"{100 * share:g}% {scheme} censoring" if share else "no censoring"


def _samples(settings: Settings) -> str:
    return (
        f"fitted {_and(settings['models'])} to data from {_and(settings['truths'])}, at n = {_and(settings['n'])}, "
        f"with {_and(map(_censoring, settings['censoring']))}"
    )


def _effort(settings: Settings) -> str:
    return f"Each setting had {settings['replicates']:,} replicates, and each fit {settings['draws']:,} draws a chain."


def _consistency(settings: Settings) -> str:
    blocks = [settings, *({**settings, **{key: v for key, v in block.items() if v}} for block in settings["also"])]
    rivals = ["Kaplan-Meier", "a Weibull fit", *(set(settings["estimators"]) - {"kaplan_meier", "weibull"})]
    return (
        f"{'. It also '.join(map(_samples, blocks))}. Samples were nested in n. It recorded the posterior probability "
        f"that the survival curve is further than {_and(settings['epsilon'])} from the truth in the supremum norm, and "
        f"compared estimates with {_and([*rivals[:2], *sorted(rivals[2:])])}. {_effort(settings)}"
    )


def _clt(settings: Settings) -> str:
    return (
        f"took {settings['draws']:,} draws of the hazard under {_and(settings['models'])}, given one data set from "
        f"{_and(settings['truths'])} at each of n = {_and(settings['n'])}{' (0 is the prior)' * (0 in settings['n'])}. "
        f"Their functionals up to the horizons {_and(settings['horizons'])} were standardized by theoretical "
        "constants, never by sample moments."
    )


def _regression(settings: Settings) -> str:
    steps = [step for step in settings["rounding"] if step]
    ties = f" Ties came from rounding times to multiples of {_and(steps)}." if steps else ""
    return (
        f"{_samples(settings)}, under proportional hazards with the coefficients {_and(settings['coefficients'])}, "
        f"and compared them with Cox's partial likelihood.{ties} {_effort(settings)}"
    )


def _heterogeneity(settings: Settings) -> str:
    return f"{_samples(settings)}, beside a Weibull fit that ignores the hidden groups. {_effort(settings)}"


def _calibration(settings: Settings) -> str:
    return (
        f"checked {_and(settings['models'])} by simulation-based calibration: {settings['replicates']:,} times at "
        f"n = {_and(settings['n'])}, it drew a distribution from the prior, simulated censored data from it, and "
        "ranked the truth among the posterior draws."
    )


def _spot_checks(settings: Settings) -> str:
    return f"checked {len(settings['checks'])} single statements, with draws set to {settings['draws']:,}."


def _real_data(settings: Settings) -> str:
    source = f"the {settings['dataset']} data" if settings["dataset"] else f"the data in {settings['file']}"
    split = f", apart for each value of {settings['group']}" if settings["group"] else ""
    formula = f", with the covariates {settings['covariates']}" if settings["covariates"] else ""
    dropped = [kind for kind in ("incomplete", "invalid") if settings[f"drop_{kind}"]]
    without = f", leaving out {_and(dropped)} rows" if dropped else ""
    return (
        f"fitted {_and(settings['models'])} to {source}{split}{formula}{without}. "
        "Parameters of the priors that are not given above were set from the data, and are tabulated with the results."
    )


def _any_experiment(settings: Settings) -> str:
    return f"was {in_words(settings)}."


_SENTENCES: dict[str, Callable[[Settings], str]] = {
    "consistency": _consistency,
    "clt": _clt,
    "regression": _regression,
    "heterogeneity": _heterogeneity,
    "calibration": _calibration,
    "spot_checks": _spot_checks,
    "real_data": _real_data,
}

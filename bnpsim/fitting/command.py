"""`bnpsim fit` once its flags are read: fit, print, and write the folder."""

import sys
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnpsim import __version__, specs
from bnpsim.data import SurvivalData
from bnpsim.errors import ConvergenceWarning, InputError
from bnpsim.exports import as_csv, figure_files
from bnpsim.fitting import text
from bnpsim.fitting.analysis import analyse
from bnpsim.fitting.arms import Window
from bnpsim.fitting.estimates import SUMMARY_COLUMNS
from bnpsim.fitting.figure import draw_fit
from bnpsim.fitting.folder import check_folder, posterior_names, write_folder
from bnpsim.inference_data import require_loo
from bnpsim.posterior import Posterior
from bnpsim.reading import file_digest
from bnpsim.storage import as_netcdf

_FILES = ("summary.csv", "estimates.csv", "summary.txt", "figure.png", "figure.pdf", "figure.csv")
_QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Request:
    """`groups` has the one label "" for data without groups. `roles` says what each column was read as."""

    file: Path
    groups: Mapping[str, SurvivalData]
    roles: Mapping[str, str | None]
    model: Any
    model_notes: Sequence[str]
    window: Window
    subjects: Sequence[Mapping[str, str]]
    draws: int
    chains: int
    seed: int
    loo: bool
    out: Path


def run(request: Request) -> bool:
    """Return whether every fit converged."""
    lines = _show(text.data_lines(request.file.name, request.groups, request.roles))
    stored = posterior_names(request.groups)
    _check(request, [*_FILES, *stored.values()])
    progress = _Progress()
    posteriors = _fit(request, progress)
    progress("summarizing", 0.0)
    window = request.window
    table, drawn, misfits = analyse(posteriors, window, request.subjects)
    remarks = [text.named(label, sentence) for label, sentence in misfits.items()]
    if request.loo:
        progress("leaving one out", 0.0)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            remarks += [text.loo_line(label, posterior.loo()) for label, posterior in posteriors.items()]
    progress.clear()
    lines += _show(["", *text.model_lines(posteriors, request.seed), *(f"  {note}" for note in request.model_notes)])
    lines += _show(text.estimate_lines(table, window))
    lines += _show(["", *text.diagnostic_lines(posteriors, table, remarks)])

    files = _tables(table) | {"summary.txt": "\n".join([*lines, ""]).encode(), "figure.csv": as_csv(drawn)}
    title = f"By {request.roles['group']}" if request.roles["group"] else ""
    # A label in a script that the font lacks is drawn as boxes, which needs no page of warnings.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = draw_fit(drawn, str(request.roles["time"]), window.level, title)
        files |= {f"figure.{suffix}": content for suffix, content in figure_files(figure).items()}
    probes = window.times[:: -(-len(window.times) // 20)]
    files |= {stored[label]: as_netcdf(posterior, probes) for label, posterior in posteriors.items()}
    kept = write_folder(request.out, files, _record(request, posteriors, stored))
    _show(["", f"Wrote {request.out}: {', '.join(files)}", *([f"The earlier fit is now in {kept}"] if kept else [])])
    return all(posterior.converged for posterior in posteriors.values())


def _check(request: Request, names: list[str]) -> None:
    """Everything that could refuse the request once the fitting is done."""
    check_folder(request.out, names)
    for data in request.groups.values():
        request.model.check_data(data)
        if request.loo:
            require_loo(request.model, request.chains * request.draws * len(data))
        if request.subjects and data.covariate_matrix is None:
            raise InputError("--subject needs --covariates")
        for subject in request.subjects:
            data.encode(subject)


def _fit(request: Request, progress: _Progress) -> dict[str, Posterior]:
    posteriors = {}
    # One data set gets the seed itself, so that Python's fit(seed=...) gives the same draws.
    streams = np.random.SeedSequence(request.seed).spawn(len(request.groups))
    for (label, data), stream in zip(request.groups.items(), streams, strict=True):
        progress.label = label
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            seed = stream if label else request.seed
            posteriors[label] = request.model.fit(data, request.draws, request.chains, seed, progress)
    progress.label = ""
    return posteriors


def _tables(table: pd.DataFrame) -> dict[str, bytes]:
    group = ["group"] if (table["group"] != "").any() else []
    shown = ["quantity", "time", "estimate", "mcse", "lower", "upper", "above_zero", "kaplan_meier", "extrapolated"]
    return {"summary.csv": as_csv(table[group + SUMMARY_COLUMNS]), "estimates.csv": as_csv(table[group + shown])}


def _record(request: Request, posteriors: Mapping[str, Posterior], stored: Mapping[str, str]) -> dict[str, Any]:
    digest = file_digest(request.file)
    fits = [
        {"group": label, "file": stored[label], "model": specs.describe(fit.model), "converged": fit.converged}
        for label, fit in posteriors.items()
    ]
    window = request.window
    settings = {"seed": request.seed, "start": window.start, "horizon": window.horizon, "level": window.level}
    return {"bnpsim": __version__, "arguments": sys.argv[1:], "data_sha256": digest, **settings, "fits": fits}


def _show(lines: Iterable[str]) -> list[str]:
    shown = [text.printable(line) for line in lines]
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(shown).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return shown


class _Progress:
    """Silent for a quick fit. Then one changing line on a terminal, or a line now and then in a log."""

    def __init__(self) -> None:
        self.label = ""
        self.began = time.monotonic()
        self.due = self.began + _QUIET_SECONDS
        self.terminal = sys.stderr.isatty()

    def __call__(self, task: str, share: float) -> None:
        now = time.monotonic()
        if now < self.due:
            return
        self.due = now + (0.1 if self.terminal else 5.0)
        done = f" {share:.0%}" if share else ""
        line = text.printable(text.named(self.label, f"{task}{done} ({now - self.began:.0f} s)"))
        print(f"\r\033[K{line}" if self.terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

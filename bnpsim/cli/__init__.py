"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import gc
import sys

import typer

from bnpsim.cli import fit, results, study
from bnpsim.errors import InputError

app = typer.Typer(
    help="Exact Bayesian nonparametric survival models, and reproducible simulation studies of them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    fit.fit,
    study.init,
    study.run,
    results.status,
    results.replay,
    results.compare,
    results.keep,
    results.clean,
):
    app.command()(command)


def main() -> None:
    # At the usual threshold, sweeping the objects that imports make takes a tenth of a small fit.
    gc.set_threshold(50_000)
    try:
        app(prog_name="bnpsim")
    except (InputError, OSError) as error:
        print(f"bnpsim: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # and so does sweeping them again on the way out

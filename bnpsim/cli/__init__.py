"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import sys
from importlib.util import find_spec

import typer

from bnpsim.cli import results, study
from bnpsim.errors import InputError

app = typer.Typer(
    help="Exact Bayesian nonparametric survival models, and reproducible simulation studies of them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
if find_spec("bnpsim.cli.fit"):
    from bnpsim.cli.fit import fit

    app.command()(fit)
for command in (study.init, study.run, results.status, results.replay, results.compare, results.keep, results.clean):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="bnpsim")
    except (InputError, OSError) as error:
        print(f"bnpsim: {error}", file=sys.stderr)
        sys.exit(1)

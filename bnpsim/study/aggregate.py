"""The last step of a study: claims, failures, provenance and the report."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import bnpsim
from bnpsim.claims import evaluate
from bnpsim.documents import write_json
from bnpsim.experiments.tables import COUNTS
from bnpsim.exports import as_csv
from bnpsim.files import write_atomically
from bnpsim.report import write_report
from bnpsim.study.fingerprints import checksum, digest
from bnpsim.study.plan import Plan
from bnpsim.study.publish import read_tables
from bnpsim.study.status import read_status, replay_command

_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "pandas", "pyarrow", "matplotlib", "dask", "snakemake")


def aggregate(plan: Plan, folder: Path) -> list[Path]:
    """Write the study-wide files, and list them."""
    status = read_status(plan, folder)
    name = Path(plan.file).name
    commands = [replay_command(name, fit.cell, fit.replicate) for fit in status.failures.itertuples()]
    cells = [
        {"experiment": experiment, "cell": cell.id, "folder": cell.folder, "replicates": cell.replicates, **cell.keys}
        for experiment, planned in plan.cells.items()
        for cell in planned
    ]
    tables = {
        "tables/failures.csv": status.failures.assign(replay=commands),
        "store/cells.csv": pd.DataFrame(cells, dtype=object),
    }
    results = {name: (plan.kind(name), read_tables(folder, name)) for name in plan.cells}
    tables["tables/claims.csv"] = evaluate(results, plan.catalogue)
    documents = {"study.json": plan.study, "provenance.json": _provenance(plan, status.counts)}
    for path, table in tables.items():
        write_atomically(folder / path, as_csv(table))
    for path, document in documents.items():
        write_json(folder / path, document)
    return [*(folder / path for path in [*tables, *documents]), *write_report(folder)]


def _provenance(plan: Plan, counts: pd.DataFrame) -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    versions = {"bnpsim": bnpsim.__version__, "python": platform.python_version()}
    return {
        "name": plan.study["name"],
        "seed": plan.seed,
        "config_hash": digest(plan.study),
        "code_hash": digest(plan.package),
        "own_files": {file: checksum(text.encode()) for file, text in sorted(plan.own_files.texts.items())},
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "platform": f"{platform.system()} {platform.machine()}",
        "cpu": get_host_cpu_name(),
        "fits": counts[COUNTS].to_dict("index"),
    }

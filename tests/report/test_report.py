import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.figure import Figure

import bnpsim as bs
from bnpsim.experiments.consistency.design import Settings
from bnpsim.exports import as_csv
from bnpsim.report import write_report
from bnpsim.report.layout import as_blocks, with_error

AWKWARD = "=<script>[a]&b_1^2 50% #$~{\\input{x}}--\u03c3\u0394\u00e9\u0126\u4ece"
COUNTS = {"planned": 20, "completed": 20, "failed": 0, "unconverged": 0}
TABLE = pd.DataFrame(
    [
        {"truth": "007", "model": "dl", "n": 30, "metric": "distance", "estimate": 0.12345, "mcse": 0.0123, **COUNTS},
        {"truth": "007", "model": "dl", "n": 1000, "metric": "distance", "estimate": -0.02, "mcse": 0.00104, **COUNTS},
        {"truth": "007", "model": AWKWARD, "n": 30, "metric": "distance", **COUNTS, "completed": 0, "failed": 20},
    ]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    settings = Settings(truths=["007"], models=["dl"], n=[30, 1000], censoring=[0, 0.3]).model_dump(mode="json")
    documents = {
        "study": {
            "truths": {"007": {"type": "weibull", "shape": 2.5}},
            "models": {"dl": {AWKWARD: {"type": "dirichlet_process", "n0": 3}}},
            "estimators": {},
            "experiments": {"a": {"type": "consistency", **settings}, "a-b": {"type": "novel", "size": 3}},
        },
        "provenance": {
            "versions": {"bnpsim": "0.1.0", "python": "3.11"},
            "code_hash": "c0ffee",
            "fits": {"a": {"planned": 60, "completed": 40, "failed": 20, "unconverged": 1}},
        },
    }
    for name, content in documents.items():
        (folder / f"{name}.json").write_text(json.dumps({"format": 1, "name": "trial", "seed": 11, **content}))
    claim = {"claim": AWKWARD, "source": "a paper", "experiment": "a", "evidence": "far off " * 30, "verdict": "failed"}
    failure = {"experiment": "a", "setting": "n=30", "replicate": 3, "status": "failed", "message": AWKWARD}
    tables = {"a": TABLE, "a-b": TABLE[:1], "a-empty": TABLE[:0], "claims": [claim], "failures": [failure]}
    for name in ("tables", "figures"):
        (folder / name).mkdir()
    for name, table in tables.items():
        (folder / f"tables/{name}.csv").write_bytes(as_csv(pd.DataFrame(table)))
    Figure(figsize=(1, 1)).savefig(folder / "figures/a-curve.png")
    (folder / "figures/a-curve.txt").write_text("A caption.\n")
    written = write_report(folder)
    assert set(written) == {folder / "report.html", *(folder / "latex").iterdir()}
    return folder


def test_the_page_is_complete_and_self_contained(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "<script" not in page
    assert ">=&lt;script&gt;" in page
    assert page.count("Table a-b ") == page.count("A caption.") == 1
    expected = ["does not prove it", "A claim failed", "20 failed and 1 did not converge", "c0ffee", "0.123 (0.012)"]
    expected += ["weibull(shape=2.5)", "n = 30 and 1000, with no censoring and 30% exponential censoring", "seed 11"]
    assert [text for text in expected if text not in page] == []


def test_sizes_run_across_and_lost_replicates_are_marked(folder):
    (block,) = as_blocks(pd.read_csv(folder / "tables/a.csv", dtype=str, keep_default_na=False))
    assert block.header == ["model", "n = 30", "n = 1,000"]
    assert [row[1:] for row in block.rows] == [["0.123 (0.012)", "-0.0200 (0.0010)"], ["\u2013 [0/20]\u2020", ""]]
    assert block.note.startswith("truth = 007; 20 replicates")


@pytest.mark.parametrize(
    ("estimate", "error", "shown"),
    [(1234.56, 12.3, "1235 (12)"), (0, 0, "0 (0)"), (1.23456e-9, 2e-11, "1.235e-09 (2e-11)"), (float("inf"), 1, "inf")],
)
def test_digits_follow_the_error(estimate, error, shown):
    assert with_error(estimate, error) == shown


def test_every_table_is_booktabs_with_its_text_escaped(folder):
    names = {path.name for path in (folder / "latex").iterdir()}
    assert names == {"a.tex", "a-b.tex", "a-empty.tex", "claims.tex", "failures.tex", "report.tex"}
    text = (folder / "latex/claims.tex").read_text(encoding="utf-8")
    assert all(part in text for part in (r"\toprule", r"\bottomrule", r"50\% \#\$", r"$\sigma$"))
    assert r"\input" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(folder, tmp_path):
    copy = shutil.copytree(folder / "latex", tmp_path / "latex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    result = subprocess.run(command, cwd=copy, capture_output=True, check=False)
    assert result.returncode == 0, result.stdout[-1000:]


def test_a_folder_without_a_study(tmp_path):
    with pytest.raises(bs.InputError, match=r"study\.json is missing"):
        write_report(tmp_path)

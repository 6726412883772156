"""One experiment through the real pipeline, in this process."""

from bnpsim.study.plan import stage
from bnpsim.study.publish import read_tables
from bnpsim.study.rows import read_rows
from tests.study.studies import run_here


class SmallRun:
    def __init__(self, folder, experiment, **parts):
        self.plan = run_here(folder, {"name": "small", "seed": 3, **parts, "experiments": {"e": experiment}}).plan
        self.folder = folder / "results" / "small"
        self.tables = read_tables(self.folder, "e")

    def rows(self, metrics=None):
        return read_rows(self.folder / "store", self.plan.cells["e"], metrics)

    def find(self, suffix="", **keys):
        table = self.tables[suffix]
        for key, value in keys.items():
            table = table[table[key] == value]
        return table

    def one(self, suffix="", **keys):
        (row,) = self.find(suffix, **keys).itertuples()
        return row

    def figures(self):
        """Each figure has its numbers, a caption, and both axes labelled."""
        module = stage(self.plan.kind("e"), "figures")
        rows = self.rows(getattr(module, "METRICS", None))
        plots = module.draw(self.plan.settings("e"), self.plan.catalogue, self.tables, rows)
        for plot in plots.values():
            assert len(plot.data) and plot.caption
            assert plot.figure.axes[0].get_ylabel() and plot.figure.axes[-1].get_xlabel()
        return set(plots)

"""report.html: no script, and nothing fetched. The template escapes every value."""

import base64
import struct
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bnpsim.experiments.tables import COUNTS
from bnpsim.exports import in_words
from bnpsim.report.contents import Contents
from bnpsim.report.layout import plain_block
from bnpsim.report.methods import CAVEAT, methods, total

MOST_ROWS = 1000
_HEADLINES = ("mass_outside", "variance_ratio", "coverage", "restricted_mean")
_VERDICTS = ("failed", "corrected", "confirmed")
# Figures are saved at 150 dots an inch, and their small type reads well at this size on a screen.
_SCREEN_SCALE = 0.75


def render(contents: Contents) -> str:
    environment = Environment(
        loader=PackageLoader("bnpsim.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"in_words": in_words, "embedded": _embedded, "count": "{:,}".format}
    claims = contents.claims.to_dict("records")
    failures = contents.failures.drop(columns="cell", errors="ignore")
    return environment.get_template("page.html").render(
        study=contents.study,
        provenance=contents.provenance,
        experiments=contents.experiments,
        claims=sorted(claims, key=lambda claim: claim["verdict"] != "failed"),
        verdicts={name: sum(claim["verdict"] == name for claim in claims) for name in _VERDICTS},
        failures=plain_block(failures) if len(failures) else None,
        totals={name: total(contents.provenance, name) for name in COUNTS},
        methods=methods(contents.study, contents.provenance),
        caveat=CAVEAT,
        headlines=_HEADLINES,
        most_rows=MOST_ROWS,
    )


def _embedded(png: Path) -> dict[str, object]:
    content = png.read_bytes()
    width, height = (round(_SCREEN_SCALE * pixels) for pixels in struct.unpack(">II", content[16:24]))
    return {"src": f"data:image/png;base64,{base64.b64encode(content).decode()}", "width": width, "height": height}

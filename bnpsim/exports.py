"""Tables, figures and specs in the forms that people open."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PNG_DPI = 150
_NUMBER = r"[-+](?:[0-9.]*(?:[eE][-+]?[0-9]+)?|inf)"


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    guarded = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind == "O":
            text = column.astype(str)
            live = text.str.match("[-+=@\t\r]", na=False) & ~text.str.fullmatch(_NUMBER, na=False)
            guarded[name] = column.astype(object).mask(live, "'" + text) if live.any() else column
    return guarded.to_csv(index=False, lineterminator="\n").encode()


def read_csv(path: Path, **options: Any) -> pd.DataFrame:
    """What `as_csv` wrote, less its apostrophes. No word counts as missing, since a truth may be named "None"."""
    return pd.read_csv(path, keep_default_na=False, **options).replace(r"^'([-+=@\t\r])", r"\1", regex=True)


def in_words(spec: object, digits: int = 12) -> str:
    """`{type: weibull, shape: 2}` as `weibull(shape=2)`."""
    if isinstance(spec, dict):
        given = {key: value for key, value in spec.items() if key != "type" and value is not None}
        values = ", ".join(f"{key}={in_words(value, digits)}" for key, value in given.items())
        return f"{spec.get('type', '')}({values})" if values else str(spec.get("type", "()"))
    if isinstance(spec, list | tuple):
        return f"[{', '.join(in_words(item, digits) for item in spec)}]"
    return f"{spec:.{digits}g}" if isinstance(spec, float) else str(spec)


def figure_files(figure: Figure) -> dict[str, bytes]:
    """The content of the `png` and the `pdf`. No date is stored, so equal runs give equal files."""
    png, pdf = BytesIO(), BytesIO()
    # Laid out once: while a figure has a layout engine, each save draws it twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=_PNG_DPI)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}

"""A finished study as one page that opens offline, and its tables as LaTeX."""

from pathlib import Path

from bnpsim.files import write_atomically
from bnpsim.report import latex, page
from bnpsim.report.contents import read_contents


def write_report(study_folder: str | Path) -> list[Path]:
    """Write report.html and latex/*.tex from the files in the folder, and list them."""
    folder = Path(study_folder)
    contents = read_contents(folder)
    files = {folder / "report.html": page.render(contents)}
    files |= {folder / "latex" / name: text for name, text in latex.render(contents).items()}
    for path, text in files.items():
        write_atomically(path, text.encode())
    return list(files)

"""Tables as booktabs LaTeX. Each file can be \\input, given the packages that report.tex loads."""

import re
import unicodedata
from collections.abc import Iterator

from bnpsim.report.contents import Contents
from bnpsim.report.layout import Block, plain_block
from bnpsim.report.methods import methods

_PACKAGES = r"\usepackage{array,booktabs,longtable}"
# Characters of footnote size on a portrait page. A wider table gets columns that wrap.
_CHARACTERS_IN_A_LINE = 85
_ESCAPES = {character: f"\\{character}" for character in "#$%&{}"} | {
    "\\": r"\textbackslash{}",
    "_": r"\_\allowbreak{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "\N{DAGGER}": r"\dag{}",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{LESS-THAN OR EQUAL TO}": r"$\le$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\ge$",
}
_LATIN_WITHOUT_GLYPH = "ĦħĸĿŀŉŦŧ\u017f"
_GREEK_WITH_CAPITAL = ("gamma", "delta", "theta", "lambda", "xi", "pi", "sigma", "phi", "psi", "omega")
_SPECIAL = re.compile(r"[^ -~]|[#$%&{}\\_^~<>|\[*`]|-(?=-)|,(?=\S\D)")


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: _escaped(found[0]), unicodedata.normalize("NFC", text))


def _escaped(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character in "-,":
        return "-{}" if character == "-" else r",\allowbreak{}"
    if not character.isprintable():
        return " "
    if "\u00a1" <= character <= "\u017f" and character not in _LATIN_WITHOUT_GLYPH:
        return character
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    letter = greek[2].lower().replace("lamda", "lambda") if greek else ""
    if greek and "\u03b1" <= character <= "\u03c9" and letter != "omicron":
        return f"$\\{letter}$"
    if greek and letter in _GREEK_WITH_CAPITAL:
        return f"$\\{letter.title()}$"
    # XeLaTeX and LuaLaTeX can set any character; pdfLaTeX would stop.
    return rf"\ifdefined\Umathchar {character}\else{{[}}U+{ord(character):04X}]\fi{{}}"


def render(contents: Contents) -> dict[str, str]:
    """By file name: one for each table, and report.tex, which has the methods and takes them all in."""
    tables = {name: blocks for experiment in contents.experiments for name, blocks in experiment.tables.items()}
    listed = {
        "claims": contents.claims.filter(["claim", "source", "evidence", "verdict"]),
        "failures": contents.failures.filter(["experiment", "setting", "replicate", "status", "message"]),
    }
    tables = {name: [plain_block(table)] if len(table) else [] for name, table in listed.items()} | tables
    files, inputs = {}, []
    for name, blocks in tables.items():
        # TeX cannot be trusted with other characters in a file name.
        stem = re.sub("[^A-Za-z0-9_-]", lambda found: f"u{ord(found[0]):x}", name)
        stem += "-table" * (stem.lower() == "report")
        lines = [line for block in blocks for line in _table(name, block)] or ["% This table has no rows."]
        files[f"{stem}.tex"] = "\n".join([f"% Needs {_PACKAGES}", *lines, ""])
        inputs.append(rf"\input{{{stem}.tex}}")
    document = [
        r"\documentclass{article}",
        r"\usepackage[T1]{fontenc}",
        r"\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}",
        r"\usepackage[a4paper,landscape,margin=18mm]{geometry}",
        _PACKAGES,
        r"\begin{document}\sloppy",
        rf"\section*{{{escape(contents.study['name'])}: methods}}",
        "\n\n".join(map(escape, methods(contents.study, contents.provenance))),
        r"\section*{Tables}",
        *inputs,
        r"\end{document}",
    ]
    return files | {"report.tex": "\n".join([*document, ""])}


def _table(name: str, block: Block) -> Iterator[str]:
    caption = f"{name}: {block.title}" if block.title else name
    if block.title:
        caption += ". Monte Carlo standard errors are in parentheses" + (f"; {block.note}" if block.note else "")
    head = rf"\toprule {_row(block.header, [False] * len(block.header))} \midrule"
    yield r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\LTcapwidth}{\linewidth}"
    yield rf"\begin{{longtable}}{{{_columns(block)}}}"
    yield rf"\caption{{{escape(caption)}.}}\\"
    yield from (rf"{head} \endfirsthead", rf"{head} \endhead", r"\bottomrule \endfoot")
    yield from (_row(row, block.numeric) for row in block.rows)
    yield "\\end{longtable}\\endgroup\n"


def _row(cells: list[str], numeric: list[bool]) -> str:
    texts = (escape(cell[:2000]) for cell in cells)
    signed = (re.sub("^-", "$-$", text) if number else text for text, number in zip(texts, numeric, strict=True))
    return " & ".join(signed) + r" \\"


def _columns(block: Block) -> str:
    lengths = [max(map(len, column)) for column in zip(block.header, *block.rows, strict=True)]
    if sum(lengths) + 2 * len(lengths) <= _CHARACTERS_IN_A_LINE:
        return "".join("r" if numeric else "l" for numeric in block.numeric)
    # Long text wraps well, so it gets less than its share.
    needs = [3 + min(length, 18) + max(length - 18, 0) ** 0.75 for length in lengths]
    return "".join(
        rf">{{\ragged{'left' if numeric else 'right'}\arraybackslash}}"
        rf"p{{\dimexpr {0.999 * need / sum(needs):.4f}\linewidth-2\tabcolsep}}"
        for need, numeric in zip(needs, block.numeric, strict=True)
    )

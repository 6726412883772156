"""Which code a result depends on, found by reading imports and never by running them."""

import ast
import hashlib
import json
import posixpath
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from bnpsim import own_parts
from bnpsim.errors import InputError

PACKAGE = Path(__file__).parents[1]
# These show or save numbers and make none, so an edit to them refits nothing.
PRESENTATION = ("bnpsim.plotting", "bnpsim.exports", "bnpsim.storage", "bnpsim.report", "bnpsim.cli", "bnpsim.study")
_FAMILIES = ("models", "kernels", "truths")
_FAMILY_UNDER = {"model": "models", "baseline": "models", "kernel": "kernels", "truth": "truths", "guess": "truths"}


def digest(*content: Any, length: int = 16) -> str:
    """A hash of JSON content."""
    return checksum(json.dumps(content, sort_keys=True).encode(), length)


def checksum(content: bytes, length: int = 16) -> str:
    return hashlib.sha256(content).hexdigest()[:length]


def read_package() -> dict[str, str]:
    """The checksum of every source file as it is now, by module name."""
    return {_module_name(path): checksum(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))}


def _module_name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


# A long-lived worker runs the code that it first imported, whatever is on disk later.
PACKAGE_AT_IMPORT = read_package()


def find_module(name: str) -> Path | None:
    if name not in PACKAGE_AT_IMPORT:
        return None
    base = PACKAGE.parent.joinpath(*name.split("."))
    return base / "__init__.py" if (base / "__init__.py").exists() else base.with_suffix(".py")


def require_same_code(expected: Mapping[str, str], where: str) -> None:
    now = read_package()
    differing = [name for name, value in expected.items() if not now.get(name) == PACKAGE_AT_IMPORT.get(name) == value]
    if differing:
        raise InputError(f"{where} has other code than the run was planned with: {', '.join(differing[:3])} differs")


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Every node that can run."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            pending.extend(node.orelse)
        else:
            yield node
            pending.extend(ast.iter_child_nodes(node))


@cache
def _named_in(source: str, package: str) -> frozenset[str]:
    """The dotted names that a source imports, reaches through an imported module, or spells out as text."""
    names: set[str] = set()
    aliases: dict[str, str] = {}
    attributes: set[tuple[str, str]] = set()
    for node in _nodes(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
            aliases.update({alias.asname or "bnpsim": "bnpsim" for alias in node.names if alias.name == "bnpsim"})
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names.update(f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            attributes.add((node.value.id, node.attr))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in PACKAGE_AT_IMPORT:
            names.add(node.value)
    return frozenset(names | {f"bnpsim.{attribute}" for owner, attribute in attributes if owner in aliases})


def _module_of(name: str) -> str | None:
    """The package's module that defines a dotted name. The top level only passes names on."""
    home = vars(__import__("bnpsim"))["_HOMES"].get(name.removeprefix("bnpsim."))
    for candidate in (f"bnpsim.{home}", name, name.rpartition(".")[0]):
        if candidate in PACKAGE_AT_IMPORT and candidate != "bnpsim":
            return candidate
    return None


@cache
def _imports(module: str) -> set[str]:
    path = find_module(module)
    assert path is not None
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    return {found for name in _named_in(path.read_text("utf-8"), package) if (found := _module_of(name))}


def closure(roots: Iterable[str], leave_out: tuple[str, ...] = ()) -> dict[str, str]:
    """The checksums of these modules and of all that they import from the package."""
    found: dict[str, str] = {}
    pending = [root for root in roots if root in PACKAGE_AT_IMPORT]
    while pending:
        module = pending.pop()
        if module not in found and not f"{module}.".startswith(tuple(f"{name}." for name in leave_out)):
            found[module] = PACKAGE_AT_IMPORT[module]
            pending.extend(_imports(module))
    return found


def typed_parts(spec: Any, key: str = "") -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each mapping with a `type`, at any depth, with the key that it stands under."""
    if isinstance(spec, Mapping):
        if isinstance(spec.get("type"), str):
            yield key, spec
        for name, value in spec.items():
            yield from typed_parts(value, name)
    elif isinstance(spec, list | tuple):
        for value in spec:
            yield from typed_parts(value, key)


@dataclass(frozen=True)
class OwnFiles:
    """A study's Python files by their path from `folder`, and for each the files beside it that it imports."""

    folder: str
    texts: dict[str, str]
    imported: dict[str, list[str]]

    def use(self) -> None:
        own_parts.use(Path(self.folder), self.texts, self.imported)

    def with_imports(self, files: Iterable[str]) -> set[str]:
        found = set(files)
        while more := {other for file in found for other in self.imported[file]} - found:
            found |= more
        return found


def read_own_files(folder: Path, document: Any) -> OwnFiles:
    files = OwnFiles(str(folder), {}, {})
    pending = [(key, spec.get("file")) for key, spec in typed_parts(document) if own_parts.is_own(spec)]
    while pending:
        key, file = pending.pop()
        if not isinstance(file, str) or file in files.texts:
            continue
        try:
            with tokenize.open(folder / file) as stream:
                files.texts[file] = stream.read()
            names = {name.partition(".")[0] for name in _named_in(files.texts[file], "")}
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"{key}: file: {file} cannot be read: {error}") from None
        beside = (posixpath.join(posixpath.dirname(file), f"{name}.py") for name in sorted(names))
        files.imported[file] = [other for other in beside if other != file and (folder / other).is_file()]
        pending.extend((key, other) for other in files.imported[file])
    by_name: dict[str, str] = {}
    for file in sorted({other for others in files.imported.values() for other in others}):
        if (first := by_name.setdefault(posixpath.basename(file), file)) != file:
            raise InputError(f"{first} and {file} are both imported under one name; rename one of them")
    return files


def code_behind(roots: Iterable[str], specs: Any, own_files: OwnFiles) -> dict[str, str]:
    """The checksums of the code that `roots` run when given `specs`, which name more code by its type."""
    modules, files = set(roots), set()
    for key, spec in typed_parts(specs):
        if own_parts.is_own(spec):
            files.add(spec["file"])
        name = "hazard_function" if own_parts.is_own(spec) else spec["type"]
        families = [_FAMILY_UNDER[key]] if key in _FAMILY_UNDER else _FAMILIES
        modules.update(f"bnpsim.{family}.{name}" for family in families)
    texts = {file: own_files.texts[file] for file in own_files.with_imports(files)}
    modules.update(found for text in texts.values() for name in _named_in(text, "") if (found := _module_of(name)))
    return closure(modules, PRESENTATION) | {f"./{file}": checksum(text.encode()) for file, text in texts.items()}

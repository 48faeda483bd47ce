"""Finds the source of Python packages that were installed with `pip install -e` from outside the workspace.

Commands see only the importable packages of such a project. They can write the virtual environment, and so could
name any folder there: one that first appears during a command is distrusted for good. Everything here blocks.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from synapse.cartridges.coding import toolchains
from synapse.policy.scope import Scope, inside

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
#: An absolute path on a line of a `.pth` file, or quoted in the import hook that a build backend wrote.
_PATH = re.compile(r"""^(/.*?)\s*$|['"](/[^'"\n]+)['"]""", re.MULTILINE)
_MAX_PROJECT_DEPTH = 4


def trusted_sources(scope: Scope) -> list[str]:
    """Return the packages and modules that commands may read."""
    return [path for path in named_sources(scope) if not _distrust_mark(scope, path).exists()]


def distrust_new_sources(scope: Scope, known: Collection[str]) -> None:
    """Distrust the sources that are named now, and were not among `known`."""
    for path in {*named_sources(scope)} - {*known}:
        mark = _distrust_mark(scope, path)
        mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.touch()


def _distrust_mark(scope: Scope, path: str) -> Path:
    name = hashlib.sha256(os.fsencode(f"{scope.workspace.root}\0{path}")).hexdigest()[:16]
    return scope.settings.config_home / "trusted" / f"not-editable-{name}"


def named_sources(scope: Scope) -> list[str]:
    """Return the real paths of the packages and modules that the project's environment names."""
    variables = toolchains.project_variables(scope, scope.workspace.cwd)
    environment = (
        variables.get("VIRTUAL_ENV") or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    )
    own = (*scope.roots, scope.workspace.root)
    found: set[str] = set()
    for path in _named_paths(Path(environment)) if environment else ():
        if not inside(path, own) and not inside(Path.home(), [path]) and _is_in_project(path):
            found.update(str(each) for each in _importable(path) if not each.is_symlink())
    return sorted(
        path
        for path in found
        if not (inside(path, own) or inside(own[-1], [path]) or scope.concealment(path))
    )


def _named_paths(environment: Path) -> Iterator[Path]:
    for packages in environment.glob("lib/python*/site-packages"):
        for name in os.listdir(packages):
            if name.endswith(".pth") or (
                name.endswith(".py") and name.startswith(("__editable__", "_editable"))
            ):
                with contextlib.suppress(OSError, ValueError):
                    text = (
                        (packages / name).read_text(errors="replace") if (packages / name).is_file() else ""
                    )
                    yield from (Path(line or quoted).resolve() for line, quoted in _PATH.findall(text))


def _is_in_project(path: Path) -> bool:
    folders = [path, *path.parents][:_MAX_PROJECT_DEPTH]
    return any(os.path.isfile(f / name) for f in folders if f != Path.home() for name in _PROJECT_FILES)


def _importable(path: Path) -> list[Path]:
    """Return the path if it is a package or a module, and otherwise the packages and modules in it."""
    if (path / "__init__.py").is_file() or (path.suffix == ".py" and path.is_file()):
        return [path]
    if not path.is_dir():
        return [module] if (module := path.with_name(f"{path.name}.py")).is_file() else []
    inits = [*path.glob("[!.]*/__init__.py"), *path.glob("[!.]*/[!.]*/__init__.py")]
    packages = [init.parent for init in inits if not (init.parent.parent / "__init__.py").exists()]
    return [each for each in (*packages, *path.glob("[!.]*.py")) if each.resolve() == each]

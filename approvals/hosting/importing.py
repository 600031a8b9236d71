"""Importing the object that a `langgraph.json` names."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from approvals.hosting.project import Project


def import_target(project: Project, target: str) -> Any:
    """Import `./some/file.py:name` or `some.module:name`."""
    source, colon, name = target.rpartition(":")
    if not (colon and name.isidentifier()):
        raise ImportError(f"{target!r} must look like ./file.py:variable or module:variable.")
    if source.endswith(".py") or "/" in source:
        module = _import_file(project, (project.folder / source).resolve())
    else:
        module = importlib.import_module(source)
    if not hasattr(module, name):
        raise ImportError(f"{source} has no variable named {name!r}.")
    return getattr(module, name)


def _import_file(project: Project, file: Path) -> ModuleType:
    """Import under the name that the project's own imports use, so that it is loaded once."""
    if not file.is_file():
        raise ImportError(f"There is no file {os.path.relpath(file, project.folder)}.")
    if not (file.parent / "__init__.py").exists() and str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # A script imports its neighbours by their bare names.
    roots = [root for root in project.import_roots() if file.is_relative_to(root)]
    # From inside a package, relative imports would break. Otherwise the nearest root is best.
    for root in sorted(roots, key=lambda r: ((r / "__init__.py").exists(), -len(r.parts))):
        name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        if "." not in file.stem and _leads_to(name, file):
            return importlib.import_module(name)
    return _import_apart(project, file)


def _leads_to(name: str, file: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == file)


def _import_apart(project: Project, file: Path) -> ModuleType:
    """Import a file whose name is taken, such as `email.py`, inside a package made for it."""
    top = file.parent
    while (top / "__init__.py").exists() and top.name.isidentifier():
        top = top.parent
    # Checkpoints name the modules of their types, so this name must be the same on every start.
    label = hashlib.sha256(os.path.relpath(top, project.folder).encode()).hexdigest()[:8]
    package = sys.modules.setdefault(f"_sayso_{label}", ModuleType(f"_sayso_{label}"))
    package.__path__ = [str(top)]
    parts = file.relative_to(top).with_suffix("").parts
    name = ".".join([package.__name__, *(part.replace(".", "_") for part in parts)])
    if "." not in file.stem or name in sys.modules:
        return importlib.import_module(name)
    # A dot in a file's name would be taken for a package, so it is loaded by its path.
    importlib.import_module(name.rpartition(".")[0])
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module

"""Each package imports only from those before it, and no modules import each other."""

import ast
import subprocess
import sys
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["analytic", "models", "validation", "reports", "estimators", "cli"]
ANALYTIC_SUBPACKAGES = [
    "inputs",
    "numerics",
    "integration",
    "bases",
    "hierarchical",
    "spectra",
    "selection",
    "group_comparison",
    "serialization",
]
MODULES = {
    ".".join(["bayestwin", *path.relative_to(ROOT).with_suffix("").parts]): path
    for package in PACKAGES
    for path in (ROOT / package).rglob("*.py")
}


def iter_imports(module):
    """Yield the imported modules, those inside functions and under TYPE_CHECKING included."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for name in (f"{source}.{alias.name}" for alias in node.names):
                candidates = name, f"{name}.__init__", f"{source}.__init__"
                yield next((candidate for candidate in candidates if candidate in MODULES), source)


IMPORTS = {module: set(iter_imports(module)) for module in MODULES}


def list_imports(prefix):
    return {name for module in IMPORTS if module.startswith(prefix) for name in IMPORTS[module]}


def find_later_imports(prefix, order, name):
    later = tuple(f"{prefix}{other}." for other in order[order.index(name) + 1 :])
    return {module for module in list_imports(f"{prefix}{name}.") if module.startswith(later)}


@pytest.mark.parametrize("package", PACKAGES)
def test_package_imports_only_earlier_packages(package):
    assert find_later_imports("bayestwin.", PACKAGES, package) == set()


@pytest.mark.parametrize("subpackage", ANALYTIC_SUBPACKAGES)
def test_analytic_subpackage_imports_only_earlier_subpackages(subpackage):
    assert find_later_imports("bayestwin.analytic.", ANALYTIC_SUBPACKAGES, subpackage) == set()


def test_order_check_rejects_reversed_order():
    assert find_later_imports("bayestwin.", PACKAGES[::-1], "models")


@pytest.mark.parametrize("subpackage", ["inputs", "numerics", "integration"])
def test_low_level_subpackage_imports_no_model(subpackage):
    own = {name for name in list_imports(f"bayestwin.analytic.{subpackage}.") if name in MODULES}
    allowed = {"errors", "formatting", "inputs", "numerics", "integration"}
    assert {name.split(".")[2] for name in own} <= allowed


def test_no_import_cycle():
    TopologicalSorter(IMPORTS).prepare()
    cyclic = IMPORTS | {"bayestwin.analytic.errors": {"bayestwin.analytic.coin"}}
    with pytest.raises(CycleError):
        TopologicalSorter(cyclic).prepare()


def test_analytic_never_imports_pymc_or_matplotlib():
    used = {name.split(".")[0] for name in list_imports("bayestwin.analytic.")}
    assert not used & {"pymc", "pytensor", "nutpie", "matplotlib", "arviz", "sklearn", "jax"}


def test_importing_the_packages_loads_no_heavy_library():
    code = (
        "import sys, bayestwin.analytic, bayestwin.models, bayestwin.validation, bayestwin.reports;"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"pymc", "matplotlib", "pandas", "xarray", "dask", "jax", "scipy.stats"}


def test_pyproject_lists_every_subpackage():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {name.removesuffix(".__init__") for name in MODULES if name.endswith(".__init__")}
    assert set(listed) == found
    assert {name.split(".")[2] for name in found if name.startswith("bayestwin.analytic.")} == set(
        ANALYTIC_SUBPACKAGES
    )

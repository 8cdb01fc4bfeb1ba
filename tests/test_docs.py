"""Every example in the manual and in a docstring runs, and the API page matches the code."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from bayestwin.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = ["analytic", "models", "validation", "reports", "estimators"]


def extract_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, tmp_path, monkeypatch, shipped_data):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shipped_data, "data")
    namespace = {"__name__": "__main__"}
    for code in extract_blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)
    for script in extract_blocks(page, "sh"):
        for line in script.replace("\\\n", " ").splitlines():
            if line.startswith("bayestwin "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_page_links_resolve(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_docstring_examples_pass():
    results = []
    for name in (f"bayestwin.{package}" for package in [*PACKAGES, "cli"]):
        modules = pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}.")
        results += [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) >= 10
    assert not any(result.failed for result in results)


def test_api_page_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_api.py"))
    expected = generator["generate_page"]()
    assert generator["PATH"].read_text(encoding="utf-8") == expected, "run `make api`"


@pytest.mark.parametrize("package", PACKAGES)
def test_exported_functions_document_their_parameters(package):
    module = importlib.import_module(f"bayestwin.{package}")
    functions = filter(inspect.isfunction, (getattr(module, name) for name in module.__all__))
    functions = [f for f in functions if f.__code__.co_argcount]
    assert [f.__name__ for f in functions if "Parameters\n---" not in inspect.getdoc(f)] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_exported_signatures_can_be_inspected(package):
    """Annotations name libraries that are imported lazily, which must not break help."""
    module = importlib.import_module(f"bayestwin.{package}")
    values = [getattr(module, name) for name in module.__all__]
    methods = [item for value in values if inspect.isclass(value) for item in vars(value).values()]
    for function in filter(inspect.isfunction, values + methods):
        if not function.__name__.startswith("_"):
            assert isinstance(inspect.signature(function), inspect.Signature)

"""The manual's code runs, its links lead somewhere, and its generated tables are current."""

import doctest
import importlib
import pkgutil
import re
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest

import topi
from docs import support_tables
from tests.support.cases import ROOT
from tests.support.catalogue import OPERATORS
from tests.support.onnx_models import DATA, small

PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *support_tables.pages()]}
SKELETON = ["Definition", "Arguments", "Types", "Layouts", "Limits", "Example", "Support"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def headings(page, level="#+"):
    return re.findall(rf"^{level} (.*)", re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL), re.MULTILINE)


def test_docstrings():
    names = set()
    # Without symbolic links, the last two are not inside topi's folder.
    for package in (topi, topi.strategy, topi.schedules):
        names.add(package.__name__)
        names.update(module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."))
    modules = [importlib.import_module(name) for name in sorted(names) if name != "topi.__main__"]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_python_runs(page, monkeypatch, tmp_path):
    monkeypatch.setenv("TOPI_RECORDS", str(tmp_path / "records.json"))
    names = {}
    for block in blocks(page, "python"):
        if "import torch" in block:
            pytest.importorskip("torch")
        exec(block, names)
    assert "topi" in names


@pytest.mark.slow
def test_the_commands_run(clean_environment, tmp_path):
    onnx.save(small(), tmp_path / "model.onnx")
    np.save(tmp_path / "input.npy", DATA)
    (tmp_path / "layers.csv").write_text(*blocks(ROOT / "docs/command_line.md", "csv"))
    environment = clean_environment | {"TOPI_CACHE_DIR": str(tmp_path), "TOPI_RECORDS": str(tmp_path / "records")}
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in re.findall("(?m)^topi .*", block)]
    assert lines
    for line in lines:
        subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=tmp_path, env=environment, check=True)


def test_every_link_leads_somewhere():
    links = [(page, *link) for page, text in PAGES.items() for link in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", text)]
    assert any(anchor for _, _, anchor in links)
    for page, path, anchor in links:
        linked = (page.parent / path).resolve() if path else page
        assert linked.exists(), f"{page.name}: {path}"
        if anchor:
            assert anchor in [re.sub(r"[^\w-]", "", x.lower().replace(" ", "-")) for x in headings(linked)], page


def test_every_operator_has_a_current_support_table():
    stale = [page.name for page, text in PAGES.items() if support_tables.refreshed(text) != text]
    assert not stale, "run docs/support_tables.py"
    listed = [op for text in PAGES.values() for block in support_tables.BLOCK.finditer(text) for op in block[2].split()]
    assert sorted(listed) == sorted([*OPERATORS, "needs"])


def test_the_operators_pages_share_one_skeleton():
    others = [page.stem for page in PAGES if page.parent.name == "operators" and headings(page, "##") != SKELETON]
    assert sorted(others) == ["README", "direct"]

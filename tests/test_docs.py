"""The manual's examples and the notebooks run."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def examples_in(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_page(page, folder, afterwards=""):
    (folder / "page.py").write_text("\n".join([*examples_in(page), afterwards]), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples_in(p) and p.name != "extending.md"], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run(page, tmp_path):
    run_page(page, tmp_path)


def test_a_family_from_outside_the_package_by_the_manual_s_recipe(tmp_path):
    checks = """
means = fit.summary().set_index("parameter")["mean"]
assert fit.converged and abs(means["d_prime"] - 1.5) < 0.25 and abs(means["criterion"] - 0.2) < 0.2
assert fit.check().verdict == "fits" and fit.loo().reliable
best = model.fit_ml().iloc[0]
rates = trials[trials["participant"] == 1].groupby("stimulus")["response"].mean()
assert abs(best["d_prime"] - (ndtri(rates[1]) - ndtri(rates[0]))) < 1e-3
fit.save("fit.nc")
assert bm.load("fit.nc").summary().equals(fit.summary())
trials.to_csv("trials.csv", index=False)
assert main(["fit", "yes-no", "trials.csv", "--out", "results"]) == 0
"""
    imports = "from scipy.special import ndtri\nfrom bayesmeta.cli import main"
    run_page(ROOT / "docs" / "extending.md", tmp_path, imports + checks)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_at_a_small_size(path, tmp_path, monkeypatch, request):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("BAYESMETA_SMALL", "1")
    if "BAYESMETA_HU2021" in path.read_text(encoding="utf-8"):
        monkeypatch.setenv("BAYESMETA_HU2021", str(request.getfixturevalue("shared") / "data/hu2021/original"))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)

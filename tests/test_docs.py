"""The manual's examples and the notebooks run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import bayesmeta as bm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def examples_in(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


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


def test_the_example_in_r_runs_with_data_frames_both_ways(tmp_path):
    if not (rscript := shutil.which("Rscript")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Rscript is not on PATH")
    checks = """
stopifnot(is.data.frame(trials), is.data.frame(estimates), is.character(estimates$cell), fit$converged)
stopifnot(identical(shown$cell, c("immediate", "delayed")), abs(shown$mean - c(0.5, 0.65)) < 0.1)
stopifnot(fit$model$data$n_trials == nrow(trials) - 1, found$verdict == "supported")
write.csv(trials, "trials.csv")
stopifnot(is.character(bm$BIM("trials.csv", scale = c(1, 7), within = "condition")$fit_ml()$cell))
"""
    (tmp_path / "page.R").write_text("\n".join([*examples_in(ROOT / "docs/r.md", "r"), checks]), encoding="utf-8")
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable}
    done = subprocess.run([rscript, "page.R"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "experience was higher for delayed JOLs" in done.stdout
    assert all((tmp_path / name).stat().st_size for name in ("estimates.pdf", "p_exp.pdf", "draft.docx"))


def test_the_citation_has_the_current_version():
    assert f"version: {bm.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_at_a_small_size(path, tmp_path, monkeypatch, request):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("BAYESMETA_SMALL", "1")
    if "BAYESMETA_HU2021" in path.read_text(encoding="utf-8"):
        monkeypatch.setenv("BAYESMETA_HU2021", str(request.getfixturevalue("shared") / "data/hu2021/original"))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)

"""The report: its words against the truth behind simulated data, and the page in a browser."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import examples
import numpy as np
import pytest
from bs4 import BeautifulSoup

import bayesmeta as bm
from bayesmeta.critical_test.verdict import conditional_evidence
from bayesmeta.evidence.analysis import Analysis
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.prose.methods import methods
from bayesmeta.report import render_report
from bayesmeta.results.estimates import all_contrasts
from bayesmeta.results.names import Names

SCRIPT = "<script>document.title='ran'</script>"
LABELS = ["=1+1", SCRIPT, "a/b", "$x$", "李"]
# The pictures that each family gets besides those that all get.
EXTRA = {
    "bim": {"Type 2 ROC"},
    "sdrm": {"Type 2 ROC"},
    "recognition-bim": {"ROC", "Type 2 ROC"},
    "meta-d": {"ROC", "Type 2 ROC"},
    "sdt": {"ROC"},
    "2ht": {"ROC"},
    "mpt": {"The model's trees"},
    "critical-test": {"The group's deltas", "SDT or 2HT"},
    "ranking-test": {"The group's deltas", "SDT or 2HT"},
}
PROBE = """<script>addEventListener("load", () => {
  document.querySelectorAll("details").forEach(part => part.open = true);
  const all = selector => [...document.querySelectorAll(selector)], page = document.documentElement;
  document.body.dataset.found = JSON.stringify({
    title: document.title, scripts: document.scripts.length, text: document.body.innerText,
    drawn: all("img").map(image => image.naturalWidth > 0),
    tooWide: [page, ...all(".scroll")].filter(part => part.scrollWidth > part.clientWidth).length,
  });
});</script>"""


def parsed(text):
    return BeautifulSoup(text, "html.parser")


def section(page, name):
    parts = page.find(id=name).find_next_siblings()
    end = next((k for k, part in enumerate(parts) if part.name == "h2"), None)
    return " ".join(part.get_text() for part in parts[:end])


def picture_texts(page):
    pictures = (base64.b64decode(image["src"].partition(",")[2]) for image in page.find_all("img"))
    return [[node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")] for svg in pictures]


@pytest.fixture(scope="module")
def fit():
    """Detection is far better in the group 李 than in the others."""
    truth = {"Dn": dict.fromkeys(LABELS, 0.3) | {"李": 0.85}, "g": 0.5}
    frame = examples.recognition(20, 200, truth=truth, sd=0.1, between={"<b>group": LABELS})
    frame["participant"] = frame["participant"].astype(str).replace({"1": "<img src=x>"})
    found = bm.MPT(frame, between="<b>group", **examples.TWO_HT).fit(7)
    assert found.converged
    return found


@pytest.fixture(scope="module")
def path(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    fit.report(path, ["g > 0.4"])
    return path


@pytest.fixture(scope="module")
def page(path):
    return parsed(path.read_text(encoding="utf-8"))


def test_it_leads_with_the_answer_and_then_whether_to_trust_it(page):
    order = ["answer", "trust", "results", "evidence", "data", "estimates", "checks", "priors", "methods"]
    assert [heading["id"] for heading in page.find_all("h2")] == order
    answer = section(page, "answer")
    assert "Parameter g was above 0.4." in answer and page.find(id="answer").find_next_sibling().name == "figure"
    assert set(re.findall("higher for (.*?) than for (.*?), by", answer)) >= {("李", other) for other in LABELS[:4]}
    assert "than for 李" not in answer
    assert section(page, "trust").strip().startswith("Yes")
    assert "NOT CONVERGED" not in page.get_text()


def test_methods_state_the_run_and_cite_every_reference(fit, page):
    text = section(page, "methods")
    draws = f"4 chains of {fit.draws.sd.shape[1]:,} draws"
    for fact in "seed 7", draws, "No-U-Turn", "normal(0, 1)", "Klauer", *map(" ".join, fit.versions.items()):
        assert fact in text
    cited = {n for numbers in re.findall(r"\[[\d, ]+\]", text) for n in json.loads(numbers)}
    assert cited == set(range(1, len(page.select("ol li")) + 1))


def test_labels_stay_text_and_nothing_is_fetched(page):
    assert not page.select("script, link, iframe, object, td *")
    assert all(part["src"].startswith("data:") for part in page.select("[src]"))
    assert all(part["href"].startswith("#") for part in page.select("[href]"))
    assert {cell.get_text() for cell in page.find_all("td")} >= {*LABELS, "<img src=x>"}
    assert {text for texts in picture_texts(page) for text in texts} >= set(LABELS)


def test_an_unconverged_fit_says_so_first_and_on_every_picture(fit):
    analysis = Analysis.of(replace(fit, convergence=Convergence(2, 30, 1.4)))
    page = parsed(render_report(analysis))
    assert page.body.get_text().strip().startswith("NOT CONVERGED")
    assert section(page, "trust").strip().startswith("No.")
    assert "DID NOT MEET" in section(page, "methods")
    assert all(any("NOT CONVERGED" in text for text in texts) for texts in picture_texts(page))


def test_misfit_and_missing_checks_call_for_caution(fit):
    frame = examples.recognition(8, 200, truth={"Dn": 0.4, "g": 0.8})
    wrong = bm.MPT(frame, equations="2ht", restrict=["Dn=Do", "g=.5"]).fit(1)
    for analysis in Analysis.of(wrong), Analysis.of(fit, posterior_only=True):
        assert section(parsed(render_report(analysis)), "trust").strip().startswith("With caution")


def test_a_misfit_is_named_in_the_data_s_terms():
    frame = examples.recognition(8, 200, truth={"Dn": 0.4, "g": 0.8})
    alarms = frame.query("category in ['fa', 'cr']")["category"].eq("fa").mean()
    check = bm.MPT(frame, equations="2ht", restrict=["Dn=Do", "g=.5"]).fit(1).check()
    assert f"“fa” for new ({alarms:.1%} of trials" in check.where and check.where in check.sentence

    frame = examples.recognition(30, 200, sd={"Dn": 0.1, "g": 0.8})
    check = bm.MPT(frame, common="g", **examples.TWO_HT).fit(1).check()
    assert check.t2_p < 0.05 and re.search("differ more than it predicts|often give “", check.where)


def test_an_overridden_guard_calls_for_caution_and_an_idle_accept_does_not():
    frame = examples.recognition(8, 200)
    named = frame.assign(participant=frame["participant"].astype(str).replace("8", "Total"))
    for data, lead in (named, "With caution"), (frame, "Yes"):
        fit = bm.MPT(data, accept="totals", **examples.TWO_HT).fit(1)
        assert fit.check().verdict == "fits"
        assert section(parsed(render_report(Analysis.of(fit))), "trust").strip().startswith(lead)


def test_an_unreliable_figure_in_the_answer_calls_for_caution(fit):
    analysis = Analysis.of(fit, ["g > 0.4"])
    doubtful = replace(analysis.hypotheses[0], values={**analysis.hypotheses[0].values, "reliable": False})
    page = parsed(render_report(replace(analysis, hypotheses=(doubtful,))))
    assert section(page, "trust").strip().startswith("With caution") and "(unreliable)" in section(page, "answer")


@pytest.mark.parametrize("name", EXTRA)
def test_each_family_gets_the_pictures_that_apply(name):
    model = examples.model(name, examples.trials(name, participants=4), check_coding=False)
    fit = model.fit(1, draws=30, max_draws=30, attempts=1)
    evidence = conditional_evidence(model.family, model.data) if name.endswith("test") else None
    page = parsed(render_report(Analysis(fit, all_contrasts(fit), fit.check(20), evidence=evidence)))
    captions = {re.split("[,.:]", caption.get_text())[0] for caption in page.find_all("figcaption")}
    assert captions & set().union(*EXTRA.values()) == EXTRA[name]
    assert len(captions) == 4 + len(EXTRA[name])
    assert not re.search(r"\b(nan|None|inf)\b(?! correlate)", page.get_text(" "))


def test_it_needs_neither_arviz_nor_pymc_nor_pyplot():
    code = "import sys, bayesmeta.report; print({'arviz', 'pymc', 'matplotlib.pyplot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_in_a_browser(path, tmp_path):
    """The page's security policy is taken out, so that the probe runs, as any script from a label would."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    probed = tmp_path / "probed.html"
    probed.write_text(re.sub("<meta http-equiv.*", PROBE, path.read_text(encoding="utf-8")), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [chromium, *flags, "--window-size=1000,800", "--dump-dom", probed.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    found = json.loads(parsed(shown).body["data-found"])
    assert found["title"].startswith("Multinomial") and found["scripts"] == 1
    assert all(label in found["text"] for label in LABELS)
    assert len(found["drawn"]) == 8 and all(found["drawn"])
    assert found["tooWide"] == 0


def test_the_methods_credit_their_sources_and_give_the_prior_of_an_sd_as_folded():
    frame = examples.trials("ranking-test", 4).assign(item=lambda rows: np.arange(len(rows)) % 3)
    model = examples.model("ranking-test", frame, formulas={"theta_12": "(1 | item)"})
    fit = model.fit(1, draws=20, max_draws=20, attempts=1)
    text = " ".join(itertools.chain(*methods(Analysis.of(fit, posterior_only=True), Names(), False)))
    assert all(words in text for words in ("Klauer, K. C. (2014)", "Seyboldt", "item effects, halfnormal(1)"))
    assert "Snodgrass" in examples.family("2ht").citation

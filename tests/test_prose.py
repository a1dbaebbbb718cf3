"""The results and methods as text: every number against the fit's tables, and the words against the truth."""

import re
import zipfile
from dataclasses import replace

import docx
import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.data.where import in_words
from bayesmeta.evidence import apa
from bayesmeta.evidence.figures import Figure
from bayesmeta.posterior.convergence import Convergence

NUMBER = re.compile(r"(?<![\w.])−?(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+)(?![\w%])")
LABELS = {"Dn": "detection", "g": "guessing", "age": "age (years)", "study_time.long": "the long list"}


def assert_numbers(text, expected):
    """Each number in the text is the next expected one, as rounded. A Bayes factor has two significant digits."""
    shown = NUMBER.findall(text)
    assert len(shown) == len(expected), text
    for digits, value in zip(shown, expected, strict=True):
        unit = (
            10.0 ** -len(digits.partition(".")[2])
            if "." in digits
            else 10.0 ** max(len(digits.replace(",", "")) - 2, 0)
        )
        assert abs(float(digits.replace("−", "-").replace(",", "")) - value) <= 0.501 * unit, (digits, text)


def size(row):
    return [row["mean"], row["lower"], row["upper"]]


def sentences(text):
    return re.split(r"(?<!vs)\.\s+(?=[A-Z])", text)


def ratio(fit, equality):
    return np.exp(-fit.hypothesis(equality, runs=0).log_bf_verdict)


@pytest.fixture(scope="module")
def fit():
    """Detection is much better after long study. Nothing else has an effect."""
    truth = {"Dn": {"short": 0.3, "long": 0.7}, "g": 0.5}
    frame = examples.recognition(24, 200, truth=truth, within={"study_time": ["short", "long"]}, seed=3)
    frame["age"] = np.random.default_rng(1).integers(18, 70, 25)[frame["participant"]]
    return bm.MPT(frame, within="study_time", formulas={"g": "study_time + age"}, **examples.TWO_HT).fit(1)


def test_each_number_of_the_default_paragraph_is_in_the_fit_s_tables(fit):
    check, means = fit.check(), fit.summary().set_index(["parameter", "cell"])["mean"]
    gaps, slope = fit.contrast("study_time").set_index("parameter"), fit.effects().set_index("term").loc["age"]
    guesses = size(gaps.loc["g"]) if gaps.loc["g", "mean"] > 0 else [-size(gaps.loc["g"])[k] for k in (0, 2, 1)]
    expected = [check.t1_p, check.t2_p, means["Dn", "long"], means["Dn", "short"], *size(gaps.loc["Dn"]), 100]
    expected += [*sorted(means["g"], reverse=True), *guesses, ratio(fit, "g[long] = g[short]")]
    assert_numbers(text := fit.paragraph(labels=LABELS), [*expected, *size(slope), ratio(fit, "g[age] = 0")])
    assert "Detection was higher for the long list than for short" in text and "BF10 > 100" in text
    assert re.search(r"with age \(years\): b = .* per unit on the probit scale", text)
    assert fit.hypothesis("Dn[long] = Dn[short]").log_bf_verdict < -np.log(100)


def test_each_number_on_a_hypothesis_is_in_the_fit_s_tables(fit):
    asked = ["g[long] > g[short]", "g[age] = 0", "Dn[short] * g > 0.1", "correlation(Dn[short], Dn[long]) > 0"]
    found = [fit.hypothesis(text) for text in asked]
    table = fit.derive("g[long]", "g[short]", "g[long] - g[short]", "g[age]", "Dn[short] * g", asked[3][:-4])
    rows = [size(row) for _, row in table.iterrows()]
    ratios = [min(np.exp(each.log_bf_null or -each.log_bf_verdict), 10_000) for each in found]
    expected = [[rows[0][0], rows[1][0], *rows[2]], rows[3], [0.1, *rows[4]], rows[5]]
    for sentence, numbers, last in zip(sentences(fit.paragraph(asked))[2:], expected, ratios, strict=True):
        assert_numbers(sentence, [*numbers, last])


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("Dn[short] < Dn[long]", "Detection was higher for the long list than for short:"),
        ("Dn[short] = Dn[long]", "Detection was higher for the long list than for short:"),
        ("Dn[short] > Dn[long]", "Contrary to the hypothesis, detection was higher for the long list than for short:"),
        ("0.2 < g < 0.8", "Guessing was between 0.2 and 0.8:"),
        ("Dn[long] - Dn[short] > 0.1", "Detection for the long list minus that for short was above 0.1:"),
        ("g[age] = 0", "guessing did not change with age (years):"),
        ("g < 0.8 and Dn[long] > 0.5", "Guessing was below 0.8 and detection for the long list was above 0.5:"),
    ],
)
def test_a_hypothesis_is_put_in_words(fit, asked, words):
    assert words in fit.paragraph(asked, labels=LABELS)


def test_three_groups_an_interaction_and_ratings_in_their_own_units():
    truth = {"p_exp": 0.5, "m_conf": {"a": 0.3, "b": 0.5, "c": 0.7}, "mu_m": 0, "rho": 0.3}
    frame = bm.simulate(
        bm.BIM, truth, participants=30, trials=10, sd=0.2, between={"group": list("abc")}, scale=(50, 100), seed=1
    )
    fit = bm.BIM(frame, scale=(50, 100), between="group").fit(1)
    rows = fit.summary().query("parameter == 'm_conf'")
    expected = [number for _, row in rows.iterrows() for number in (*size(row), 50 + 50 * row["mean"])]
    sentence = sentences(fit.paragraph(parameters="m_conf"))[-1]
    assert sentence.startswith("Mean confidence differed by group")
    assert_numbers(sentence.partition("BF10")[0], expected)

    design = {"within": {"phase": ["pre", "post"]}, "between": {"group": ["x", "y"]}}
    fit = bm.MPT(examples.recognition(16, 100, **design), within="phase", between="group", **examples.TWO_HT).fit(1)
    sentence, row = sentences(fit.paragraph(parameters="g"))[-1], fit.contrast("phase", "group").iloc[1]
    assert "(post − pre) × (y − x)" in sentence
    assert_numbers(sentence, [*size(row), ratio(fit, "g[post, y] - g[pre, y] = g[post, x] - g[pre, x]")])


def test_a_critical_test_s_numbers():
    frame = bm.simulate("ranking-test", {"theta_12": 0.6, "delta_12": 0.8}, participants=10, trials=80, sd=0.2, seed=1)
    fit = bm.RankingTest(frame, screen=False, against="gaussian").fit(1)
    found, check = fit.evidence(), fit.check()
    odds, ratios = found.odds_ratios.iloc[0, 1:], np.exp([-found.log_bf_2ht_over_sdt, -found.log_bf_equation_4])
    assert_numbers(fit.paragraph(), [check.t1_p, check.t2_p, *odds, ratios[0], 4, 2015, ratios[1]])


def test_an_unconverged_fit_says_so_first(fit):
    assert replace(fit, convergence=Convergence(2, 30, 1.4)).paragraph().startswith("NOT CONVERGED")


@given(st.floats(-9, 9))
def test_a_bayes_factor_keeps_two_digits(log_bf):
    shown = apa.bayes_factor(Figure(log_bf, 0.0)).removeprefix("BF10 = ")
    assert float(shown.replace(",", "")) == pytest.approx(np.exp(log_bf), rel=0.05)


def test_bounds_and_rough_figures_are_marked():
    assert apa.bayes_factor(Figure(np.log(20), 0.1, "lower")) == "BF10 > 20"
    assert apa.bayes_factor(Figure(-12, 0.1)) == "BF10 < 0.0001"
    assert apa.bayes_factor(Figure(1, 0.4)) == "BF10 = 2.7 (unreliable)"
    assert apa.bayes_factor(Figure(-1, 0.1, "lower")) == "BF10 not estimated"


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ('JOL <= 100 and Block == "B 2"', "JOL was at most 100 and Block was B 2"),
        ("group in (young, 'old') | `list no` != 1", "group was young or old or list no was not 1"),
        ("id not in [3, 17] and RT is not missing", "id was not 3 or 17 and RT was not missing"),
        ("not (a > 1 or b = in)", "it was not so that (a was above 1 or b was in)"),
    ],
)
def test_a_condition_in_words(condition, words):
    assert in_words(condition) == words


def test_word_gets_the_methods_results_and_tables(fit, tmp_path):
    fit.report(path := tmp_path / "draft.docx", labels=LABELS)
    document = docx.Document(path)
    assert fit.paragraph(labels=LABELS).split("\n\n")[1] in [paragraph.text for paragraph in document.paragraphs]
    rows = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert rows[2][:2] == ["Detection", "the long list"]
    assert [float(row[2]) for row in rows[1:]] == pytest.approx(list(fit.summary()["mean"]), abs=5e-4)


def test_only_a_document_that_nobody_has_edited_is_replaced(tmp_path):
    table, path = pd.DataFrame({"a": [1]}), tmp_path / "tables.docx"
    for _ in range(2):
        bm.write_tables(table, path)
    docx.Document(path).save(path)
    assert not zipfile.ZipFile(path).comment
    with pytest.raises(bm.InputError, match="no document that bayesmeta wrote"):
        bm.write_tables(table, path)
    with pytest.raises(bm.InputError, match=r"\.docx or a \.tex"):
        bm.write_tables(table, tmp_path / "tables.pdf")


def test_labels_stay_text_in_both_formats(tmp_path):
    table = pd.DataFrame({"a_b": ["\\input{x} 5% & $y$", "[1] <w:t>\x01"], "n": [-1.5, 2]})
    bm.write_tables({"50% of #1": table}, tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\} 5\% \& \$y\$ & $-$1.500" in text and r"\caption{50\% of \#1}" in text
    bm.write_tables(table, tmp_path / "t.docx")
    assert docx.Document(tmp_path / "t.docx").tables[0].cell(2, 0).text == "[1] <w:t> "


def test_the_command_line_takes_labels_and_states_selections_and_exclusions_in_words(tmp_path):
    examples.recognition(8).eval("block = participant % 4").to_csv(tmp_path / "trials.csv", index=False)
    flags = ["--equations", "2ht", "--restrict", "Dn=Do", "--where", "block != 0", "--exclude", "participant in (1, 2)"]
    flags += ["--labels", "Dn=detection", "--documents", "tex", "docx", "--seed", "1", "--out", str(tmp_path / "out")]
    assert main(["fit", "mpt", str(tmp_path / "trials.csv"), *flags]) == 0
    text = (tmp_path / "out/draft.tex").read_text(encoding="utf-8")
    assert "Of 480 rows, the 360 in which block was not 0 were kept." in text and "Detection was ." in text
    assert "We excluded 2 of 6 participants, for whom the id was 1 or 2." in text
    assert docx.Document(tmp_path / "out/draft.docx").tables

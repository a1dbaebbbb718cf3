"""Defaults that must not turn into a confident, wrong answer."""

from dataclasses import replace

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.evidence.analysis import Analysis, describe_analysis
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.posterior.maximum_likelihood import natural_ranges, summarise_maxima
from bayesmeta.prose.results import Results
from bayesmeta.report.answers import answers
from bayesmeta.results.estimates import all_contrasts

SHORT = {"seed": 1, "draws": 50, "max_draws": 50, "attempts": 1}
TREE = ["--equations", "2ht", "--restrict", "Dn=Do"]
TWO_BY_TWO = {"within": {"related": ["no", "yes"]}, "between": {"group": ["a", "b"]}}


@pytest.mark.parametrize(
    ("options", "main_effect", "interaction"),
    [
        ({}, "Dn g", "Dn g"),
        ({"formulas": {"Dn": "group + related"}}, "Dn g", "g"),
        ({"formulas": {"Dn": "group * related", "g": "group"}}, "Dn", "Dn"),
        ({"shared": "g"}, "Dn", "Dn"),
        ({"affects": "g"}, "g", "g"),
        ({"fixed": {"g": 0.5}}, "Dn", "Dn"),
    ],
)
def test_a_contrast_that_the_model_fixes_is_never_shown(options, main_effect, interaction):
    frame = examples.recognition(8, truth={"Dn": {"no": 0.2, "yes": 0.8}, "g": 0.5}, **TWO_BY_TWO)
    fit = bm.MPT(frame, within="related", between="group", **examples.TWO_HT, **options).fit(**SHORT)
    shown = all_contrasts(fit).groupby("factor")["parameter"].agg(" ".join)
    assert (shown["related"], shown["related × group"]) == (main_effect, interaction)
    assert " ".join(fit.contrast("related", "group")["parameter"]) == interaction
    printed = describe_analysis(Analysis.of(fit, posterior_only=True)).text()
    assert ("allows no interaction" in printed) == (interaction != "Dn g" and "fixed" not in options)


def test_nor_is_that_of_a_quantity_derived_from_fixed_ones():
    frame, additive = (
        examples.trials("meta-d", 6, **TWO_BY_TWO),
        dict.fromkeys(["d_prime", "m_ratio"], "group + related"),
    )
    fit = examples.model("meta-d", frame, within="related", between="group", formulas=additive).fit(**SHORT)
    assert "meta_d" in set(fit.contrast("group")["parameter"]) - set(fit.contrast("related", "group")["parameter"])


def test_the_additive_model_of_real_judgments_shows_no_interaction(shared):
    formulas = dict.fromkeys(["m_conf", "mu_m"], "group + related")
    options = {"scale": (0, 100), "levels": 7, "within": "related", "between": "group", "formulas": formulas}
    fit = bm.BIM(shared / "faults/jol_small.csv", **options).fit(**SHORT)
    assert set(fit.contrast("related", "group")["parameter"]) == {"p_exp", "rho"}


def test_the_headline_allows_for_the_number_of_comparisons():
    fit = examples.model("meta-d", examples.trials("meta-d", 4, within={"c": ["a", "b"]}), within="c").fit(**SHORT)
    table, rng, results = all_contrasts(fit), np.random.default_rng(1), Results(fit, None, None, (), None)

    def claims(z):
        shifted = table.assign(mean=z, sd=1.0, lower=z - 1.96, upper=z + 1.96)
        return answers(Analysis(fit, shifted), results)[0].lead.startswith("The conditions differ")

    assert len(table) == 10 and np.mean([claims(rng.normal(size=10)) for _ in range(300)]) < 0.08
    assert claims(np.eye(10)[2] * 3)


def test_the_headline_leaves_out_what_must_not_be_interpreted():
    frame = examples.trials("recognition-bim", 3, within={"c": ["a", "b"]})
    fit = examples.model("recognition-bim", frame, within="c").fit(**SHORT)
    table = all_contrasts(fit)
    z = (table["parameter"] == "rho") * 9.0
    analysis = Analysis(fit, table.assign(mean=z, sd=1.0, lower=z - 2, upper=z + 2))
    assert "No parameter" in answers(analysis, Results.of(analysis, None))[0].lead


def counts(*people):
    return pd.DataFrame(people, columns=["hit", "miss", "fa", "cr"])


@given(st.integers(1, 27), st.integers(3, 30))
def test_a_ridge_leaves_every_value_on_it_empty(alarms, rejections):
    found = bm.MPT(counts([0, 0, alarms, rejections], [20, 5, 4, 21]), **examples.TWO_HT).fit_ml()
    assert found.loc[0, ["Dn", "g"]].isna().all() and found.loc[0, "at_bound"] == ""
    assert found.loc[1, ["Dn", "g"]].tolist() == pytest.approx([0.64, 4 / 9], abs=1e-4)


def test_a_finite_bound_is_an_estimate_and_what_it_cuts_off_is_not():
    found = bm.MPT(counts([15, 5, 0, 20], [20, 0, 0, 20]), **examples.TWO_HT).fit_ml()
    assert found[["Dn", "g"]].to_numpy().ravel() == pytest.approx([0.75, 0, 1, np.nan], abs=1e-4, nan_ok=True)


def test_a_bound_that_stands_for_infinity_enters_no_mean():
    people = pd.DataFrame({"participant": [1, 2, 3], "old_1": [40, 50, 50], "old_0": [10, 0, 0]})
    people = people.assign(new_1=[10, 0, 5], new_0=[40, 50, 45])
    model = bm.SDT(people, wide="{strength}_{rating}", scale=(0, 1))
    table = model.fit_ml()
    summary = summarise_maxima(table, model.family).set_index("parameter")
    assert summary.loc["d_old", ["mean", "n", "left_out"]].tolist() == pytest.approx([2 * ndtri(0.8), 1, 2], abs=1e-4)
    assert table["criteria_1"].tolist() == pytest.approx([ndtri(0.8), np.nan, ndtri(0.9)], abs=1e-4, nan_ok=True)


@pytest.mark.parametrize(
    ("arguments", "parameter", "mean", "left_out"),
    [
        (["mpt", "empty_tree.csv", *TREE], "g", 0.416, 1),
        (["sdt", "unused_rating.csv", "--scale", "1", "6"], "criteria_1", -0.689, 1),
        (["sdt", "yesno_ceiling.csv", "--scale", "0", "1"], "d_old", 1.683, 2),
    ],
)
def test_means_of_files_with_empty_cells(shared, tmp_path, capsys, arguments, parameter, mean, left_out):
    name, file, *flags = arguments
    assert main(["fit", name, str(shared / "faults" / file), *flags, "--ml", "--out", str(tmp_path)]) == 0
    row = pd.read_csv(tmp_path / "summary.csv").set_index("parameter").loc[parameter]
    assert [row["mean"], row["left_out"]] == pytest.approx([mean, left_out], abs=1e-3)
    assert "no finite value" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"restrict": ["Dn=Do", "g=FE"]}, {"common": "g"}])
def test_maximum_likelihood_refuses_a_value_common_to_all(options):
    with pytest.raises(bm.InputError, match="all one g"):
        bm.MPT(examples.recognition(3), **examples.TWO_HT | options).fit_ml()
    assert len(bm.MPT(examples.recognition(1), **examples.TWO_HT | options).fit_ml()) == 1


def test_a_few_data_sets_are_printed_one_by_one_and_intervals_stay_in_range(shared, tmp_path, capsys):
    files = [str(shared / "data/mpt" / name) for name in ("EA1GR.MDT", "EA1GR.EQN")]
    assert main(["fit", "mpt", files[0], "--equations", files[1], "--ml", "--out", str(tmp_path)]) == 0
    assert "0.440 0.511 0.250" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "summary.csv")[["lower", "upper"]].stack().between(0, 1).all()


def test_natural_ranges():
    ranges = pd.concat([natural_ranges(examples.family(case)) for case in ("bim", "meta-d", "sdt", "ranking-test")])
    expected = {"rho": [-1, 1], "c2_strong": [0, 1], "sigma_weak": [0, np.inf], "criteria_s1_2": [0, np.inf]}
    expected |= {name: [-np.inf, np.inf] for name in ("meta_d", "criteria_1", "mu_m")}
    assert {name: ranges.loc[name].tolist() for name in expected} == expected


@pytest.mark.parametrize(
    ("case", "options"),
    [("bim-continuous", {"levels": 7}), ("recognition-bim-continuous", {"levels": 3}), ("meta-d", {"levels": 2})],
)
def test_descriptives_are_of_the_ratings_as_given(case, options):
    frame = examples.trials(case)
    plain, binned = (examples.model(case, frame, **own).describe()["measures"] for own in ({}, options))
    pd.testing.assert_frame_equal(plain.filter(regex="conf|gamma|auroc"), binned.filter(regex="conf|gamma|auroc"))
    assert binned["mean_confidence"].tolist() == pytest.approx(
        frame.groupby("participant")["confidence"].mean().tolist()
    )


def test_real_descriptives_ignore_bins_and_need_both_outcomes(shared):
    options = {"scale": (0, 100), "within": "related"}
    plain, binned = (
        bm.BIM(shared / "faults/jol_small.csv", **options, levels=n).describe()["measures"] for n in (None, 7)
    )
    pd.testing.assert_frame_equal(plain, binned)
    assert plain.query("cell == 'unrelated'")["gamma"].mean() == pytest.approx(0.314, abs=1e-3)
    assert plain["auroc"].isna().any() and plain["auroc"].isna().equals(plain["accuracy"].isin([0, 1]))


def judged(draws, **statistics):
    rng, shape = np.random.default_rng(0), draws.shape[:2]
    usual = {"diverging": np.zeros(shape), "depth": np.full(shape, 3), "energy": rng.normal(size=shape)}
    return Convergence.assessed(["sound", "sticky"], draws, usual | statistics)[0]


def test_a_sticky_tail_is_not_converged_and_is_named():
    import arviz as az

    draws = np.random.default_rng(1).normal(size=(4, 400, 2))
    assert judged(draws).converged
    for chain in draws[..., 1]:
        lowest = np.argsort(chain)[:20]
        places = np.arange(20) % 10 + np.repeat([50, 250], 10)
        chain[:] = np.insert(np.delete(chain, lowest), places - np.arange(20), chain[lowest])
    found = judged(draws)
    assert float(az.ess(draws[..., 1])) > 400 and not found.converged and "worst for sticky" in str(found)
    assert found.worst_ess == pytest.approx(float(az.ess(draws[..., 1], method="tail", prob=(0.05, 0.95))), rel=0.01)


def test_deep_trees_and_a_low_energy_fraction_are_reported():
    draws = np.random.default_rng(1).normal(size=(4, 400, 2))
    found = judged(
        draws, depth=np.where(np.arange(1600).reshape(4, 400) < 7, 10, 3), energy=draws[..., 0].cumsum(axis=1)
    )
    assert found.converged and "in 7 draws" in str(found) and "E-BFMI" in str(found)
    assert not judged(draws).remarks


def test_a_failing_figure_never_looks_like_its_limit():
    assert "R-hat 1.011, worst ESS 399" in str(Convergence(0, 399.7, 1.0102))
    assert "R-hat 1.010, worst ESS 400" in str(Convergence(0, 400, 1.01))


def test_correlations_are_monitored_and_the_worst_quantity_is_on_everything():
    model = bm.MPT(examples.recognition(), **examples.TWO_HT)
    fit = model.fit(seed=1)
    assert fit.converged and fit.convergence.least_bfmi > 0.3
    stuck = replace(fit.draws, correlation=fit.draws.correlation + np.arange(4)[:, None, None] / 10)
    fit = replace(fit, convergence=Convergence.assessed(*model.groups.monitored(stuck), fit.statistics)[0])
    name = "the correlation Dn ~ g"
    assert set(fit.summary()["worst_quantity"]) == {name} and name in fit.hypothesis("g > .5", runs=0).sentence
    assert name in " ".join(" ".join(text.get_text() for text in bm.plots.estimates(fit).texts).split())

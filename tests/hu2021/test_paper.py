"""The published figures. Run with -s to see ours beside them."""

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm

# By condition, in the paper's order: mean JOL, recall and AUROC; then p_exp, m_conf, mu_m and rho.
TABLE_3 = {
    "study1": [[46.61, 0.51, 0.56], [41.97, 0.53, 0.53]],
    "study2_exp1": [[51.22, 0.46, 0.55], [47.01, 0.46, 0.80]],
    "study2_exp2": [[52.23, 0.47, 0.57], [41.53, 0.41, 0.83]],
    "study2_exp3": [[61.60, 0.45, 0.52], [40.56, 0.36, 0.82]],
    "study3": [[65.14, 0.30, 0.50], [70.05, 0.30, 0.47]],
}
TABLE_4 = {
    "study1": [[0.30, 0.47, 0.02, 0.22], [0.24, 0.42, 0.01, 0.00]],
    "study2_exp1": [[0.46, 0.51, -0.14, 0.21], [0.68, 0.48, -0.12, 0.80]],
    "study2_exp2": [[0.51, 0.52, -0.07, 0.32], [0.78, 0.41, -0.26, 0.84]],
    "study2_exp3": [[0.45, 0.61, -0.17, 0.17], [0.86, 0.40, -0.49, 0.85]],
    "study3": [[0.38, 0.65, -0.55, 0.07], [0.40, 0.70, -0.55, 0.01]],
}
CELL = ["participant", "phase", "material"]


def means_match(table, columns, published, tolerance):
    ours = table.groupby("cell", sort=False)[columns].mean()
    print(f"\n{ours.round(3)}\nlargest difference {np.abs(ours.to_numpy() - published).max():.4f}")
    return ours.to_numpy() == pytest.approx(np.array(published), abs=tolerance)


def test_table_3(jol_set, jol_model):
    measures = jol_model(jol_set).describe()["measures"]
    assert means_match(measures, ["mean_confidence", "accuracy", "auroc"], TABLE_3[jol_set], 0.01)


def test_table_4(jol_set, jol_model):
    exact = jol_model(jol_set, step=0).fit_ml()
    assert means_match(exact, ["p_exp", "m_conf", "mu_m", "rho"], TABLE_4[jol_set], 0.025)


def test_what_rounding_does(jol_set, jol_model):
    model = jol_model(jol_set)
    rounded, exact = (own.fit_ml().groupby("cell")["p_exp"].mean() for own in (model, jol_model(jol_set, step=0)))
    print(f"\n{jol_set}: {model.family.notes(model.data)}\n{pd.concat([exact, rounded], axis=1).round(3)}")
    assert (exact == rounded).all() if jol_set == "study1" else (exact - rounded).between(0.01, 0.06).all()


def test_bim_on_seven_bins_is_nowhere_below_the_authors(jol_set, jol_model, authors_log_likelihoods):
    ours = jol_model(jol_set, levels=7).fit_ml().groupby("participant")["log_likelihood"].sum()
    gain = ours - authors_log_likelihoods.loc[jol_set, "BIM"]
    print(f"\n{jol_set}: least gain {gain.min():.4f}; higher for {(gain > 0.01).sum()} of {len(gain)}")
    assert (gain > -0.01).all()


@pytest.fixture(scope="module")
def study_4(study, folder):
    """Our estimates and the authors', each with its log-likelihood."""
    trials = study("study4")
    model = bm.RecognitionBIM(trials, scale=(1, 4), within=["phase", "material"], between="group")
    ours = model.fit_ml().set_index(CELL)
    theirs = pd.read_csv(folder / "authors_study4_estimates.csv").set_index(CELL).loc[ours.index]
    by_trial = trials[CELL].astype("str").join(theirs, on=CELL)
    by_trial["log_likelihood"] = model.log_likelihood(**{name: by_trial[name] for name in model.family.elements})
    return model, ours, theirs.join(by_trial.groupby(CELL)["log_likelihood"].sum())


def test_study_4_is_nowhere_below_the_authors(study_4):
    _, ours, theirs = study_4
    gain, apart = ours["log_likelihood"] - theirs["log_likelihood"], (ours["p_exp"] - theirs["p_exp"]).abs()
    print(f"\ngain: least {gain.min():.4f}, upper quartile {gain.quantile(0.75):.2f}, most {gain.max():.1f}")
    print(f"p_exp: median difference {apart.median():.4f}; within .02 in {(apart < 0.02).mean():.0%}")
    print(f"rho beyond .98: {(ours['rho'].abs() > 0.98).mean():.0%}, theirs {(theirs['rho'].abs() > 0.98).mean():.0%}")
    assert len(gain) == 244 and (gain > -0.01).all() and apart.median() < 0.005
    for name in ("d_prime", "criterion"):
        assert ours[name].to_numpy() == pytest.approx(theirs[name], abs=1e-4)


def test_the_largest_gains_in_study_4_are_real(study_4, study, oracle):
    _, ours, theirs = study_4
    for cell in (ours["log_likelihood"] - theirs["log_likelihood"]).nlargest(3).index:
        trials = study("study4")[(study("study4")[CELL] == list(cell)).all(axis=1)]
        own, total = ours.loc[cell], 0
        for (s, r), ratings in trials.groupby(["stimulus", "response"])["confidence"]:
            values = own[["p_exp", f"m_conf_s{s + 1}_r{r + 1}", "rho", "d_prime", "criterion"]]
            total += oracle.recognition_discrete(4, s, r, *values)[ratings - 1].sum()
        assert own["log_likelihood"] == pytest.approx(total, abs=1e-3)


def test_study_4_correlations(study_4):
    """The authors' estimates give the paper's. Ours differ where their search stopped short."""
    pairs = [
        (("pre", "words"), ("pre", "shapes")),
        (("post", "words"), ("post", "shapes")),
        (("pre", "words"), ("post", "words")),
        (("pre", "shapes"), ("post", "shapes")),
    ]
    for group, paper in {"experimental": [0.615, 0.421, 0.096, 0.055], "control": [0.492, 0.754, 0.472, 0.513]}.items():
        tables = (own.loc[own["group"] == group, "p_exp"].unstack(CELL[1:]).corr() for own in study_4[1:])
        ours, theirs = ([table.loc[pair] for pair in pairs] for table in tables)
        print(f"\n{group}: ours {np.round(ours, 3)}, paper {paper}")
        assert theirs == pytest.approx(paper, abs=0.001)


@pytest.mark.study
def test_more_starts_find_nothing_higher(study_4, jol_model, seven_bins):
    recall = [model for name in TABLE_4 for model in (jol_model(name), *seven_bins(name).values())]
    for model in [study_4[0], *recall]:
        usual, more = model.fit_ml(), model.fit_ml(starts=60)
        assert (more["log_likelihood"] - usual["log_likelihood"]).groupby(usual["participant"]).sum().max() < 0.01

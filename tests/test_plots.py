"""The plots: what they draw, against the data and closed forms, and whether a reader can read them."""

import io
import itertools
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import examples
import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import stats

import bayesmeta as bm
from bayesmeta.drawing import diagram, style
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.results import curves

LABELS = ["=1+1", "<script>", "a/b", "$x$", "李", "_a $\\frac$ and a label so long that it needs several lines"]
QUICK = {"draws": 60, "max_draws": 60, "attempts": 1}


def with_convergence(fit, converged):
    return replace(fit, convergence=Convergence(0, 900, 1.0) if converged else Convergence(3, 20, 1.3))


@cache
def fitted(case):
    """A short fit and its trials. For meta-d′ the groups have awkward labels."""
    design = {"between": {"group": LABELS}} if case == "meta-d" else {}
    frame = examples.trials(case, participants=12 if design else 5, trials=200, **design)
    model = examples.model(case, frame, check_coding=False, **{role: list(own) for role, own in design.items()})
    return model.fit(1, **QUICK), frame


@cache
def sloped():
    frame = examples.recognition(12, 100, within={"list": ["1", "2"]}).eval("age = 20 + 3 * participant")
    return bm.MPT(frame, within="list", formulas={"Dn": "list * age"}, **examples.TWO_HT).fit(1, **QUICK)


def finding(warned, values=(), **tables):
    flag = {"warning": "NOT CONVERGED"} if warned else {}
    return bm.Finding("Study", "", "", dict(values), {k: pd.DataFrame(t).assign(**flag) for k, t in tables.items()})


def of_fit(plot, case):
    return lambda converged: plot(with_convergence(fitted(case)[0], converged))


def recovered(converged):
    size = {"participants": 20, "trials": 50}
    rng, pairs = np.random.default_rng(0), list(itertools.product(LABELS[:4], ["hierarchical", "$ml$"]))
    rows = [(name, x, x + rng.normal(0, 0.1), method) for name, method in pairs for x in rng.random(20)]
    estimates = pd.DataFrame(rows, columns=["parameter", "true", "estimate", "method"]).assign(**size)
    summary = pd.DataFrame(pairs, columns=["parameter", "method"]).assign(r=0.9, **size)
    return bm.plots.recovery(finding(not converged, estimates=estimates, summary=summary))


def powered(converged):
    cases = itertools.product([10, 20, 40], [30, 60], ["sdt", "2ht", "inconclusive"])
    table = pd.DataFrame(cases, columns=["participants", "trials", "verdict"]).assign(share=np.linspace(0.1, 0.9, 18))
    return bm.plots.power(
        finding(
            not converged,
            summary=table.eval("lower = share - 0.1\nupper = share + 0.1\nfalse_positive_rate = share / 20"),
        )
    )


def compared(converged):
    fit = with_convergence(fitted("mpt")[0], converged)
    other = examples.model("mpt", fitted("mpt")[1], restrict=["D1=D2=D3", "d1=d2", "a=g=.5"]).fit(1, **QUICK)
    return bm.plots.comparison(bm.compare({"$x$": fit, "<script>": with_convergence(other, True)}))


RANKS = {"quantity": LABELS[:5] * 40, "rank": np.random.default_rng(0).random(200)}
REPLICATES = {"truth": ["sdt", "2ht"] * 20, "log_bf_2ht_over_sdt": np.random.default_rng(0).normal([-4, 1] * 20)}
PLOTS = {
    "estimates": of_fit(bm.plots.estimates, "meta-d"),
    "slopes": lambda converged: bm.plots.slopes(with_convergence(sloped(), converged)),
    "contrasts": of_fit(lambda fit: bm.plots.contrasts(fit, parameters=["d_prime", "m_ratio"]), "meta-d"),
    "prior_posterior": of_fit(bm.plots.prior_posterior, "meta-d"),
    "responses": of_fit(lambda fit: bm.plots.responses(fit.check(20)), "meta-d"),
    "discrepancies": of_fit(bm.plots.discrepancies, "mpt"),
    "roc": of_fit(bm.plots.roc, "meta-d"),
    "zroc": of_fit(bm.plots.zroc, "sdt"),
    "type2_roc": of_fit(bm.plots.type2_roc, "bim-continuous"),
    "calibration_curve": of_fit(bm.plots.calibration_curve, "bim-continuous"),
    "critical_test": of_fit(bm.plots.critical_test, "critical-test"),
    "bayes_factor": of_fit(lambda fit: bm.plots.bayes_factor(fit.hypothesis("b > 0.6", runs=0)), "mpt"),
    "tree": of_fit(bm.plots.tree, "mpt"),
    "comparison": compared,
    "recovery": recovered,
    "power": powered,
    "calibration": lambda converged: bm.plots.calibration(finding(not converged, ranks=RANKS)),
    "robustness": lambda converged: bm.plots.robustness(
        finding(not converged, {"log_bf_2ht_over_sdt": -3.0}, replicates=REPLICATES)
    ),
}


def svg_texts(figure):
    return [node.text for node in ElementTree.fromstring(figure.to_svg()).iterfind(".//{*}text")]


def test_every_plot_has_a_case():
    assert set(PLOTS) == set(bm.plots.__all__)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", PLOTS)
def test_plot_warns_only_when_unconverged_and_nothing_is_clipped_or_covered(name):
    settings = dict(dict.items(matplotlib.rcParams))
    sound, warned = PLOTS[name](True), PLOTS[name](False)
    assert dict(dict.items(matplotlib.rcParams)) == settings
    assert isinstance(sound, Figure) and sound.canvas.manager is None
    assert not any("NOT CONVERGED" in text.get_text() for text in sound.texts)
    assert any("NOT CONVERGED" in text for text in svg_texts(warned))

    renderer, page = FigureCanvasAgg(warned).get_renderer(), warned.bbox.padded(1)
    boxes = [part.get_tightbbox(renderer) for part in (*warned.axes, *warned.legends, *warned.texts)]
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["estimates", "prior_posterior", "responses", "roc", "calibration"])
def test_labels_stay_text(name):
    figure = PLOTS[name](True)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert {text.removeprefix("Posterior: ") for text in svg_texts(figure)} >= set(LABELS[:5])


def test_series_differ_without_colour():
    looks = [style.series(k) for k in range(35)]
    assert len({(look["marker"], look["linestyle"]) for look in looks}) == len(looks)


@given(st.text("aW $\\_李\n\x01", max_size=120), st.floats(0.5, 3))
def test_wrapped_text_fits(text, inches):
    with style.styled():
        wrapped = style.wrap(text, inches)
        assert style.width_of([wrapped]) <= inches and style.lines_of([wrapped]) <= 3


def test_estimates_draw_the_summary_and_each_cells_own_participants():
    fit = fitted("meta-d")[0]
    people, means = bm.plots.estimates(fit, "d_prime").axes[0].lines
    assert means.get_xdata() == pytest.approx(fit.summary().query("parameter == 'd_prime'")["mean"].to_numpy())
    cells = list(fit.summary().query("parameter == 'd_prime'")["cell"])
    drawn = {(cells[round(y)], x) for x, y in people.get_xydata()}
    assert drawn == set(fit.participants()[["cell", "d_prime"]].itertuples(index=False, name=None))


def test_lines_join_each_participant_s_conditions_under_the_user_s_labels():
    axes = bm.plots.estimates(sloped(), "Dn", labels={"Dn": "detection rate", "list.2": "second"}).axes[0]
    own = sloped().participants().groupby("participant", sort=False)["Dn"].agg(list)
    assert np.array([path[:, 0] for path in axes.collections[0].get_segments()]) == pytest.approx(np.array(list(own)))
    assert axes.get_title("left") == "Detection rate"
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["list 1", "second"]


def test_a_slope_s_curve_is_the_group_value_at_the_mean_and_follows_its_coefficients():
    fit = sloped()
    curve = curves.slope_curves(fit, "Dn", "age").query("cell == '1'")
    assert list(curve["x"].iloc[[0, -1]]) == [23, 56]
    assert curve["mean"].iloc[20] == pytest.approx(fit.summary()["mean"][0])
    effects = fit.effects().set_index("term")["mean"]
    slope = effects["age"] - effects["list (2 - 1):age"] / 2
    assert np.diff(stats.norm.ppf(curve["mean"].iloc[[0, -1]]))[0] / 33 == pytest.approx(slope, abs=5e-4)


@pytest.mark.parametrize(
    ("options", "ticks"),
    [
        ({"scale": (0, 3)}, ["0", "1", "2", "3"]),
        ({"scale": (0, 3), "reverse": True}, ["3", "2", "1", "0"]),
        ({"scale": (50, 100), "levels": 2}, ["50–75", "75–100"]),
        ({"scale": (0, 100), "edges": [90], "reverse": True}, ["90–100", "0–90"]),
        ({"scale": (-3, 3), "bipolar": True}, ["-1", "-2", "-3", "1", "2", "3"]),
    ],
)
def test_a_rating_axis_shows_the_ratings_that_were_given(options, ticks):
    family = bm.MetaD.family_type(**options)
    frame = bm.simulate(bm.MetaD, examples.values(family, family.centres + 0.5), trials=300, seed=1, **options)
    check = bm.MetaD(frame, check_coding=False, accept="unused-end", **options).prior_check(10)
    assert [tick.get_text() for tick in bm.plots.responses(check).axes[0].get_xticklabels()][: len(ticks)] == ticks
    if "–" not in ticks[0]:
        said = frame.query("stimulus == 0" + " and response == 0" * ("response" in frame))["confidence"]
        assert check.responses["observed"][0] == pytest.approx((said == int(ticks[0])).sum() / 150)


def test_with_continuous_ratings_the_data_s_misfit_stands_in_a_histogram_of_the_replicates():
    check = fitted("bim-continuous")[0].check()
    axes = bm.plots.discrepancies(check).axes[0]
    assert axes.patches and axes.lines[0].get_xdata()[0] == pytest.approx(check.statistics["observed"][0])


def test_a_pdf_has_no_type_3_fonts():
    bm.plots.tree("2ht").savefig(buffer := io.BytesIO(), format="pdf")
    assert b"/Type3" not in buffer.getvalue() and b"/CIDFontType2" in buffer.getvalue()


def test_studies_are_drawn_as_they_report_themselves():
    truth, running = {"Dn": 0.5, "g": 0.5}, {"sd": 0.4, "replicates": 2, "workers": 1, "seed": 1}
    study = bm.studies.recovery(
        "mpt", truth, participants=8, trials=[20, 80], methods="ml", **running, **examples.TWO_HT
    )
    for trials, asked in (80, {}), (20, {"trials": 20}):
        axes = bm.plots.recovery(study, **asked).axes[0]
        r = np.corrcoef(*axes.lines[0].get_data())[0, 1]
        assert r == pytest.approx(study.summary.query(f"trials == {trials}")["r"].iloc[0])
        assert axes.texts[0].get_text() == f"Maximum likelihood: r = {r:.2f}"
    with pytest.raises(bm.InputError, match="only 20, 80"):
        bm.plots.recovery(study, trials=50)

    study = bm.studies.power(
        "ranking-test", {"theta_12": 0.6, "delta_12": 0.7}, participants=[4, 12], trials=60, **running
    )
    drawn = [share for axes in bm.plots.power(study).axes for share in axes.lines[0].get_ydata()]
    assert sorted(drawn) == sorted(study.summary["share"])


def at_least(values, levels):
    return [np.mean(values >= level) for level in levels]


def test_rating_roc_is_the_raw_rates_and_the_gaussian_prediction():
    fit, frame = fitted("sdt")
    points, rating = curves.roc_points(fit).query("curve == 'strong'"), frame.groupby("strength")["rating"]
    assert list(points["x"]) == pytest.approx(at_least(rating.get_group("new"), range(6, 1, -1)))
    assert list(points["y"]) == pytest.approx(at_least(rating.get_group("strong"), range(6, 1, -1)))
    alarms = stats.norm.sf(fit.participants().filter(like="criteria")).mean(axis=0)[::-1]
    assert list(points["x_predicted"]) == pytest.approx(alarms, abs=0.015)
    assert ((points["x_lower"] < alarms) & (alarms < points["x_upper"])).all()


def test_two_choice_rocs_are_the_raw_rates():
    fit, frame = fitted("meta-d")
    own, points = frame[frame["group"] == "李"], curves.roc_points(fit, 10).query("cell == '李'")
    signed, first = own["confidence"] * (2 * own["response"] - 1), points.query("type == 1")
    for axis, stimulus in ("x", 0), ("y", 1):
        assert list(first[axis]) == pytest.approx(
            at_least(signed[own["stimulus"] == stimulus], [4, 3, 2, 1, -1, -2, -3])
        )
    right, second = own["stimulus"] == own["response"], points.query("type == 2")
    assert list(second["x"]) == pytest.approx(at_least(own["confidence"][~right], [4, 3, 2]))
    assert list(second["y"]) == pytest.approx(at_least(own["confidence"][right], [4, 3, 2]))


def test_prior_histogram_of_a_probit_is_flat_and_of_d_prime_is_normal():
    heights, edges = curves.densities(fitted("mpt")[0])["prior"].iloc[0]
    assert heights.min() > 0.8 and edges[[0, -1]] == pytest.approx([0, 1], abs=0.01)
    heights, edges = curves.densities(fitted("meta-d")[0]).query("parameter == 'd_prime'")["prior"].iloc[0]
    z = (edges[1:] + edges[:-1]) / edges[-1] / 2 * stats.norm.ppf(0.998)
    assert heights == pytest.approx(np.exp(-(z**2) / 2), abs=0.07)


def test_rank_band_holds_uniform_ranks_95_times_in_100():
    _, _, limit = curves.rank_excess(np.random.default_rng(0).random(400))
    assert stats.kstwo.cdf(limit, 400) == pytest.approx(0.95, abs=0.005)
    grid, excess, _ = curves.rank_excess(np.linspace(0, 1, 1001) ** 2)
    assert excess == pytest.approx(np.sqrt(grid) - grid, abs=0.002)


@pytest.mark.parametrize("name", bm.trees.library())
def test_diagram_has_a_leaf_per_branch_and_its_paths_give_the_models_probabilities(name):
    text = bm.trees.read_equations(name)
    tree = bm.trees.build_tree(text)
    theta = dict(zip(tree.parameters, np.random.default_rng(0).random(len(tree.parameters)), strict=True))
    totals = dict.fromkeys(tree.categories, 0.0)

    def walk(node, root, p):
        if node.label:
            p *= theta[node.label] if node.label in theta else 1 - theta[node.label.removeprefix("1 − ")]
        if node.response:
            label, _, weight = node.response.removesuffix(")").partition("  (× ")
            totals[root, label] += p * float(weight or 1)
        for child in node.children:
            walk(child, root, p)

    for root, branches in diagram.branches_of(text).items():
        nodes = []
        walk(diagram._grow("", branches, 0, 0, nodes), root, 1.0)
        assert [node.row for node in nodes if node.response] == list(range(len(branches)))
    assert list(totals.values()) == pytest.approx(tree.probabilities(list(theta.values())))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (bm.plots.roc, "two kinds of stimulus"),
        (bm.plots.type2_roc, "right and wrong"),
        (bm.plots.contrasts, "within or a between"),
        (bm.plots.slopes, "covariate in a formula"),
        (bm.plots.critical_test, "critical or ranking"),
        (bm.plots.comparison, "bayesmeta.compare"),
        (bm.plots.power, "not a Fit"),
        (lambda fit: bm.plots.bayes_factor(fit.loo()), "fit.evidence"),
        (lambda fit: bm.plots.estimates(fit, "rho"), "rho"),
        (lambda _: bm.plots.tree(fitted("sdt")[0]), "no model file"),
    ],
)
def test_a_plot_that_does_not_apply_says_what_it_takes(call, message):
    with pytest.raises(bm.InputError, match=message):
        call(fitted("mpt")[0])

"""From model and data files to a fitted tree."""

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm

EQN = "old hit d+(1-d)*g\nold miss (1-d)*(1-g)\nnew fa (1-d)*g\nnew cr d+(1-d)*(1-g)\n"
EASY = "d+(1-d)*g\n(1-d)*(1-g)\n\n(1-d)*g\nd+(1-d)*(1-g)\n"
REPEATED = "old yes d+(1-d)*g\nold no (1-d)*(1-g)\nnew yes (1-d)*g\nnew no d+(1-d)*(1-g)\n"
LABELS, COUNTS = ["hit", "miss", "fa", "cr"], [[16, 4, 6, 14], [18, 2, 0, 20]]
WIDE = pd.DataFrame(COUNTS, columns=LABELS).assign(participant=["1", "2"])
LONG = WIDE.melt("participant", var_name="category", value_name="count")


def counts(model):
    return model.data.tally[:, :-1].tolist()


def test_every_layout_gives_the_same_observations(tmp_path):
    blocks = [f"{k + 1}\n" + "".join(f"{label} {row[label]}\n" for label in LABELS[::-1]) for k, row in WIDE.iterrows()]
    (tmp_path / "data.mdt").write_text("===\n".join(blocks))
    (tmp_path / "model.eqn").write_text("4\r\n" + EQN)
    (tmp_path / "easy.model").write_text(EASY)
    WIDE.to_csv(tmp_path / "wide.csv", index=False)
    trials = LONG.loc[LONG.index.repeat(LONG["count"])].drop(columns="count").sample(frac=1, random_state=0)
    unnamed = WIDE.rename(columns=dict(zip(LABELS, "wxyz", strict=True)))
    models = [
        bm.MPT(tmp_path / "wide.csv", equations=tmp_path / "model.eqn"),
        bm.MPT(WIDE.iloc[:, ::-1], equations=EQN),
        bm.MPT(WIDE[LABELS], equations=EQN),
        bm.MPT(LONG, equations=EQN),
        bm.MPT(trials.rename(columns={"category": "said"}), equations=EQN, category="said"),
        bm.MPT(tmp_path / "data.mdt", equations=str(tmp_path / "model.eqn")),
        bm.MPT(unnamed, equations=tmp_path / "easy.model"),
        bm.MPT(unnamed.iloc[:, ::-1], equations=EQN, counts=list("wxyz"), accept="count-order"),
        bm.MPT(unnamed, equations=EQN, counts=dict(zip(LABELS, "wxyz", strict=True))),
    ]
    expected = np.sum(COUNTS * np.log([0.7, 0.3, 0.2, 0.8]))
    for model in models:
        assert counts(model) == COUNTS
        assert model.log_likelihood(d=0.5, g=0.4).sum() == pytest.approx(expected)


def test_one_label_in_two_trees_is_kept_apart():
    names = dict(zip(LABELS, ["old_yes", "old_no", "new_yes", "new_no"], strict=True))
    parts = LONG["category"].map(names).str.split("_", expand=True)
    long = LONG.assign(tree=parts[0], category=parts[1])
    assert counts(bm.MPT(WIDE.rename(columns=names), equations=REPEATED)) == COUNTS
    assert counts(bm.MPT(long, equations=REPEATED)) == COUNTS
    assert counts(bm.MPT(long.rename(columns={"tree": "item"}), equations=REPEATED, tree_column="item")) == COUNTS
    with pytest.raises(bm.InputError, match="tree_column"):
        bm.MPT(long.drop(columns="tree"), equations=REPEATED)


@pytest.mark.parametrize("labels", [["10", "c10", "NA", "T"], ["2", "10", "1", "3"], ["a", "A", "b", "B"]])
def test_awkward_labels_are_matched_by_name(labels, tmp_path):
    names, equations = dict(zip(LABELS, labels, strict=True)), EQN
    for old, new in names.items():
        equations = equations.replace(f" {old} ", f" {new} ")
    for frame in (WIDE.rename(columns=names).iloc[:, ::-1], LONG.replace({"category": names})):
        frame.to_csv(tmp_path / "data.csv", index=False)
        assert counts(bm.MPT(tmp_path / "data.csv", equations=equations)) == COUNTS


@pytest.mark.parametrize("equations", [EQN, EASY, REPEATED])
def test_simulated_trials_can_be_read_again(equations):
    trials = bm.simulate("mpt", {"d": 1, "g": 0.5}, trials=20, participants=2, seed=0, equations=equations)
    assert counts(bm.MPT(trials, equations=equations)) == [[10, 0, 0, 10]] * 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (WIDE.drop(columns="fa"), {"equations": EQN}, "categories fa"),
        (WIDE.assign(age=30), {"equations": EASY}, "4 categories, but there are 5"),
        (LONG.replace({"fa": "false alarm"}), {"equations": EQN}, "false alarm"),
        (WIDE, {"equations": EQN, "restrict": "g=0"}, "probability of zero"),
        (WIDE, {"equations": "2ht"}, "trade off"),
        (WIDE.assign(fa=0, cr=0), {"equations": EQN}, "trade off"),
        (WIDE, {}, "2htsm"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.MPT(data, **options)


def test_restrictions_leave_one_parameter_everywhere():
    options = {"equations": "2ht", "restrict": ["Dn=Do", "g=.5"]}
    trials = bm.simulate("mpt", {"Dn": 0.6}, trials=1000, participants=20, seed=0, **options)
    assert (trials["category"] == "hit").sum() / 10_000 == pytest.approx(0.8, abs=0.012)
    model = bm.MPT(trials, **options)
    assert model.family.elements == ["Dn"] and "equal to Do" in repr(model)
    assert np.exp(model.log_likelihood(Dn=0.6))[trials["category"] == "hit"] == pytest.approx(0.8)
    assert model.fit(1).summary().set_index("parameter")["mean"].to_dict() == pytest.approx({"Dn": 0.6}, abs=0.02)


def test_a_within_factor_needs_no_duplicated_trees():
    values, within = {"d": {"easy": 0.7, "hard": 0.4}, "g": 0.45}, {"list": ["easy", "hard"]}
    options = {"participants": 24, "sd": 0.3, "stability": 1, "seed": 0}
    trials = bm.simulate("mpt", values, trials=400, within=within, equations=EQN, **options)
    fit = bm.MPT(trials, equations=EQN, within="list", affects="d").fit(1)
    assert fit.converged and [trait.name for trait in fit.model.design.traits] == ["d[easy]", "d[hard]", "g"]
    contrast, summary = fit.contrast("list").set_index("parameter").loc["d"], fit.summary().set_index("parameter")
    assert abs(contrast["mean"]) == pytest.approx(0.3, abs=0.05)
    assert contrast["sd"] < 0.8 * np.hypot(*summary.loc["d", "sd"])


def test_an_order_holds_for_everyone_and_a_shared_value_is_shared():
    equations = "x x1 a\nx x0 1-a\ny y1 b\ny y0 1-b\nz z1 c\nz z0 1-c\n"
    frame = pd.DataFrame(
        [[4, 16, 12, 8, 5, 15], [14, 6, 10, 10, 9, 11]] * 4, columns=["x1", "x0", "y1", "y0", "z1", "z0"]
    )
    model = bm.MPT(frame, equations=equations, restrict=["a<b", "c=FE"])
    alone = bm.MPT(frame, equations=equations, restrict="a<b").fit_ml()
    assert alone[["a", "b"]][:2].to_numpy() == pytest.approx(np.array([[0.2, 0.6], [0.6, 0.6]]), abs=1e-3)
    people = model.fit(1).participants()
    assert (people["a"] < people["b"]).all()
    assert people["c"].to_numpy() == pytest.approx(np.full(8, 57 / 162), abs=0.005) and np.ptp(people["c"]) < 1e-12


@pytest.mark.parametrize(
    ("equations", "frame"),
    [
        ("t hit d\nt miss 1-d\n", pd.DataFrame({"hit": [7, 5, 9, 6], "miss": [3, 5, 1, 4]})),
        (EQN, pd.DataFrame([*COUNTS, [15, 5, 0, 0], [12, 8, 7, 13]], columns=LABELS)),
    ],
)
def test_t1_and_t2_are_finite_with_one_tree_or_an_empty_one(equations, frame):
    check = bm.MPT(frame, equations=equations).fit(1).check(200)
    assert np.isfinite(check.statistics[["observed", "replicated"]]).all(axis=None)
    assert check.statistics["p"].between(0.05, 0.95).all()


def test_fourteen_similar_names_keep_their_meaning():
    names = ["N", "Npro", "n", *(f"C{k}" for k in range(1, 12))]
    shares = dict(zip(names, np.arange(3, 17) / 20, strict=True))
    equations = "".join(f"t{k} y{k} {name}\nt{k} x{k} 1-{name}\n" for k, name in enumerate(names))
    row = {f"{c}{k}": round(100 * q) for k, p in enumerate(shares.values()) for c, q in (("y", p), ("x", 1 - p))}
    found = bm.MPT(pd.DataFrame([row]), equations=equations, restrict=["C1=C11", "N=.5"]).fit_ml().iloc[0][:"at_bound"]
    expected = {name: p for name, p in shares.items() if name not in ("N", "C11")} | {"C1": 0.55}
    assert found.drop(["participant", "cell", "log_likelihood", "at_bound"]).to_dict() == pytest.approx(
        expected, abs=1e-4
    )

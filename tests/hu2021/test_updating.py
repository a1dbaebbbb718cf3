import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import bayesmeta as bm
from bayesmeta.hu2021 import fit_blocks, in_blocks, simulate_recall_updating, simulate_recognition_updating


@pytest.mark.parametrize("recall", [True, False])
def test_beliefs_and_ratings_follow_bayes_rule_trial_by_trial(recall):
    options = {"sigma_lb": 3, "sigma_l": 0.8, "scale": (1, 20), "seed": 1}
    if recall:
        frame, criterion = simulate_recall_updating(2, 30, mu_b=0.4, **options).assign(response=1), 0
    else:
        frame, criterion = simulate_recognition_updating(2, 40, mu_b=(-0.7, 0.4), criterion=0.2, **options), 0.2
    edges = criterion + np.linspace(-8, 8, 4001)
    m = (edges[1:] + edges[:-1]) / 2
    for (_, response), own in frame.groupby(["participant", "response"]):
        belief = stats.norm.pdf(m, 0.4 if response else -0.7)
        for row in own.itertuples():
            belief /= belief.sum()
            assert [row.mu_b, row.sigma_b] == pytest.approx([belief @ m, np.sqrt(belief @ (m - belief @ m) ** 2)])
            posterior = belief * np.exp(-0.5 * ((row.experience - m) / 0.8) ** 2)
            assert row.confidence == np.ceil(20 * posterior[(m > criterion) == response].sum() / posterior.sum())
            belief *= np.exp(-0.5 * ((row.experience - m) / 3) ** 2)


def test_without_updating_the_simulators_are_plain_bim():
    """The expected values are the paper's Equations 4, 8 and 16 to 19."""
    options, p = {"sigma_lb": np.inf, "sigma_l": 0.8, "rho": 0.5, "scale": (1, 6), "seed": 1}, 1 / (1 + 0.8**2)
    root = np.sqrt(1 - p * (1 - p))
    found = bm.BIM(simulate_recall_updating(1, 50_000, mu_b=-0.3, mu_m=0.4, **options), scale=(1, 6)).fit_ml()
    expected = [p, ndtr((0.5 * p - 0.3 * (1 - p)) / root), 0.4, 0.5]
    assert found.iloc[0, 2:6].tolist() == pytest.approx(expected, abs=0.015)

    frame = simulate_recognition_updating(1, 200_000, mu_b=(-0.6, 0.3), criterion=0.2, **options)
    confidences = [
        ndtr(sign * (mu_e * p + mu_b * (1 - p) - 0.2) / root)
        for mu_e in (-0.5, 0.5)
        for sign, mu_b in ((-1, -0.6), (1, 0.3))
    ]
    found = bm.RecognitionBIM(
        frame.value_counts(["participant", "stimulus", "response", "confidence"]).reset_index(),
        scale=(1, 6),
        fixed={"rho": 0.5},
    ).fit_ml()
    assert found.iloc[0, 2:10].tolist() == pytest.approx([p, *confidences, 0.5, 1, 0.2], abs=0.015)


def test_the_trends_of_figures_16_to_18():
    """The paper's settings, with more participants, so that the slowest trends are clear of noise."""
    changes = []
    for sigma_lb in (10, 15, 20):
        frame = simulate_recall_updating(3000, sigma_lb=sigma_lb, seed=1)
        beliefs = frame.groupby("trial")[["mu_b", "sigma_b"]].mean()
        ratings = frame.groupby([(frame["trial"] - 1) // 25, "participant"])["confidence"].agg(["mean", "std"])
        found = fit_blocks(bm.BIM(frame[frame["participant"] <= 400], scale=(0, 100), levels=10))
        fitted = found.blocks.pivot(index="cell", columns="parameter", values="mean")
        for table, rising, falling in [
            (beliefs, "mu_b", "sigma_b"),
            (ratings.groupby(level=0).mean(), "mean", "std"),
            (fitted, "m_conf", "p_exp"),
        ]:
            assert table is fitted or (table[rising].is_monotonic_increasing and table[falling].is_monotonic_decreasing)
            changes.append(
                [table[rising].iloc[-1] - table[rising].iloc[0], table[falling].iloc[0] - table[falling].iloc[-1]]
            )
            print(f"\nsigma_lb = {sigma_lb}: {table.iloc[[0, -1]].round(3).to_dict('list')}", end="")
        assert found.verdict == "updating" and "drift in m_conf" in found.sentence
    assert np.min(changes) > 0 and (np.diff(np.reshape(changes, (3, -1)), axis=0) < 0).all()


def test_fixed_beliefs_are_not_called_updating():
    frames = (simulate_recall_updating(20, 60, sigma_lb=np.inf, scale=(1, 9), seed=seed) for seed in range(10))
    assert sum(fit_blocks(bm.BIM(frame, scale=(1, 9))).verdict == "updating" for frame in frames) <= 1


def test_updating_is_detected_in_recognition():
    frame = simulate_recognition_updating(30, 200, sigma_lb=5, scale=(1, 9), seed=1)
    assert fit_blocks(bm.RecognitionBIM(frame, scale=(1, 9)), blocks=2).verdict == "updating"


def test_blocks_follow_the_order_column_within_each_cell():
    frame = simulate_recall_updating(6, 80, sigma_lb=3, seed=1)
    frame["task"] = np.where(frame["trial"] % 2, "odd", "even")
    by_hand = bm.BIM(frame.assign(block=(frame["trial"] + 19) // 20), scale=(0, 100), within=["task", "block"]).fit_ml()
    found = fit_blocks(bm.BIM(frame.sample(frac=1, random_state=1), scale=(0, 100), within="task"), order="trial")
    pd.testing.assert_frame_equal(found.participants, by_hand.loc[:, :"at_bound"])
    slopes = [np.polyfit([1, 2, 3, 4], own, 1)[0] for own in by_hand["p_exp"].to_numpy().reshape(-1, 4)]
    assert found.p_exp_slope == pytest.approx(np.mean(slopes))


def test_bad_requests_are_refused():
    frame = simulate_recall_updating(2, 12, seed=1)
    model = bm.BIM(frame, scale=(0, 100))
    for call, message in [
        (lambda: simulate_recall_updating(sigma_lb=0), "sigma_lb"),
        (lambda: simulate_recall_updating(trials=0), "trials"),
        (lambda: simulate_recall_updating(rho=2), "rho"),
        (lambda: simulate_recall_updating(sigma=2), "no option 'sigma'"),
        (lambda: simulate_recognition_updating(mu_b=0), "for S1 and one for S2"),
        (lambda: fit_blocks(model, blocks=1), "blocks must"),
        (lambda: fit_blocks(model, blocks=7), "blocks must"),
        (lambda: fit_blocks(model, order="time"), "no column 'time'"),
        (lambda: fit_blocks(bm.BIM(frame, scale=(0, 100), where="participant == 1")), "one person"),
        (lambda: in_blocks(in_blocks(model, 2)), "already"),
        (lambda: in_blocks(bm.BIM(frame.assign(n=2), scale=(0, 100), count="n")), "no order"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            call()

"""How often each Bayes factor names the wrong account."""

import numpy as np
import pytest

import bayesmeta as bm
from bayesmeta.evidence.critical_test import conditional_evidence

pytestmark = pytest.mark.study

ROWS = {
    "sdt-old_new": ("sdt", {}),
    "2ht-old_new": ("2ht", {}),
    "sdt-2afc": ("sdt", {"two_alternative": True}),
    "2ht-2afc": ("2ht", {"two_alternative": True}),
    "sdt-gumbel_min": ("sdt", {"gumbel": "min"}),
    "sdt-wide": ("sdt", {"wide": True}),
    "2ht-wide": ("2ht", {"wide": True}),
    "sdt-gumbel_max": ("sdt", {"gumbel": "max"}),
}
TOO_LIKE_2HT = pytest.mark.xfail(
    strict=True, reason="in its exponential lower tail, errors barely change with strength"
)


def models(experiment, row, studies, screen=True):
    truth, options = ROWS[row]
    seeds = ([list(ROWS).index(row), study] for study in range(studies))
    return [bm.CriticalTest(experiment(truth, seed, **options), scale=(1, 6), screen=screen) for seed in seeds]


@pytest.mark.parametrize(
    ("row", "screen"),
    [pytest.param(row, True, marks=[TOO_LIKE_2HT] * (row == "sdt-gumbel_min")) for row in ROWS]
    + [("sdt-old_new", False), ("2ht-old_new", False)],
)
def test_verdict_is_rarely_wrong(experiment, row, screen):
    studies, truth = models(experiment, row, 200, screen), ROWS[row][0]
    found = [conditional_evidence(model.family, model.data) for model in studies]
    verdicts = np.array([own.sensitivity["verdict"] for own in found])
    print(f"\n{row}, screen={screen}: {np.mean([model.data.n_participants for model in studies]):.1f} kept")
    for scale, own in zip(found[0].sensitivity["effect_scale"][:3], verdicts.T, strict=False):
        print(f"  effect_scale {scale}: says SDT {np.mean(own == 'sdt'):.1%}, 2HT {np.mean(own == '2ht'):.1%}")
    print(f"  opposite direction {np.mean([own.opposite_direction for own in found]):.1%}")
    says = {name: np.mean([own.verdict == name for own in found]) for name in ("sdt", "2ht")}
    assert says["2ht" if truth == "sdt" else "sdt"] <= 0.05 < says[truth]


@pytest.mark.parametrize("row", ROWS)
def test_equation_4_on_the_first_ten_studies(experiment, row):
    found = [model.fit(1).evidence() for model in models(experiment, row, 10)]
    log_bf = np.array([own.log_bf_equation_4 for own in found])
    reliable, bounds = (sum(bool(own.values[f"equation_4_{key}"]) for own in found) for key in ("reliable", "bound"))
    print(
        f"\n{row}: Equation 4 says SDT {np.sum(log_bf < -np.log(3))}, 2HT {np.sum(log_bf > np.log(3))} of 10; "
        f"median {np.median(log_bf):.1f}; {reliable} reliable, {bounds} bounds; {log_bf.round(1)}"
    )
    assert np.isfinite(log_bf).all()
    if ROWS[row][0] == "2ht":
        assert np.median(log_bf) > 0

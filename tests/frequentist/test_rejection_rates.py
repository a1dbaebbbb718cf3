"""How often a likelihood-ratio test rejects a true restriction."""

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.frequentist.nesting import nested_test
from bayesmeta.posterior.maximum_likelihood import Maxima

EQUATIONS = "1 E1 c*r\n1 E2 (1-c)*u*u\n1 E3 2*(1-c)*u*(1-u)\n1 E4 c*(1-r)+(1-c)*(1-u)^2\n2 F1 a\n2 F2 1-a\n"
TRUTH, STUDIES = {"c": 0.45, "r": 0.5, "u": 0.35, "a": 0.35}, 1000
# The general model's restriction and the tested one; the people, and each one's trials.
ROWS = {
    "one sample": ((), "a=u", 1, 2000),
    "one sample, sparse": ((), "a=u", 1, 40),
    "one sample, an order": ((), "a<u", 1, 2000),
    "one sample, a tie against an order": ("a<u", "a=u", 1, 2000),
    "summed": ((), "a=u", 20, 2000),
    "summed, sparse": ((), "a=u", 20, 40),
    "summed, an order": ((), "a<u", 20, 400),
}


@pytest.mark.study
@pytest.mark.parametrize("row", ROWS)
def test_a_true_restriction_is_rejected_in_about_five_percent(row):
    *restrictions, people, trials = ROWS[row]
    # A sum gets half of the fewest samples that the default gives it, which can only add error.
    samples = 100 if row in ("summed, sparse", "summed, an order") else None
    rng, p, sources = np.random.default_rng(1), [], []
    frame = bm.simulate("mpt", TRUTH, participants=people, trials=trials, seed=1, equations=EQUATIONS)
    general, restricted = (bm.MPT(frame, equations=EQUATIONS, restrict=each) for each in restrictions)
    free = bm.MPT(frame, equations=EQUATIONS)
    centre = np.concatenate([free.family.linear(name, TRUTH[name]) for name in "cru"])
    for _ in range(STUDIES):
        data = free.replicate(rng.normal(centre, 0.3 * (people > 1), (people, 3))[:, [0, 1, 2, 2]], rng)
        fits = (Maxima.of(model.with_observations(data), conventions=False) for model in (restricted, general))
        outcome = nested_test(*fits).summed(samples, rng)
        p.append(float(outcome.p))
        sources.append(str(outcome.source))
    print(f"{row}: {np.mean(np.array(p) < 0.05):.1%}", pd.Series(sources).value_counts().to_dict())
    assert 0.03 <= np.mean(np.array(p) < 0.05) <= 0.07

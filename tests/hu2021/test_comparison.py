"""BIM against SDRM, by Bayes factors and cross-validation, which need no floor on probabilities."""

import numpy as np
import pytest

import bayesmeta as bm


@pytest.mark.study
def test_bim_and_sdrm_are_compared_on_seven_bins(jol_set, seven_bins):
    fits = {name: model.fit(seed=1) for name, model in seven_bins(jol_set).items()}
    for name, fit in fits.items():
        print(f"\n{jol_set}, {name}, attempt {fit.attempt + 1}: {fit.convergence}", end="")
    guess = fits["BIM"].model.data.n_trials * np.log(1 / 14)
    tables = {kind: bm.compare(fits, kind) for kind in ("trial", "participant")}
    for kind, table in tables.items():
        print(f"\n{jol_set}, leaving out a {kind}; a uniform guess scores {guess:.0f}\n{table.round(1).to_string()}")

    factors = [bm.bayes_factor(fits["BIM"], fits[name], names=("BIM", name)) for name in fits if name != "BIM"]
    print(*(f"{found.verdict}: {found.sentence}" for found in factors), sep="\n")

    assert all(fit.converged for fit in fits.values()) and all(found.reliable for found in factors)
    by_trial, by_participant = (table.set_index("model")["elpd"] for table in tables.values())
    assert (by_trial > guess).all()
    assert (by_trial - by_participant > 0).all()

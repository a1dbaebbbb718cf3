"""Calibration as observed, beside what the fitted model predicts for the same people."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.families import calibration
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import check_count
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_MEASURES = ["bias", "brier", "calibration", "resolution"]


def _beside(labels: pd.DataFrame, observed: np.ndarray, replicated: np.ndarray) -> pd.DataFrame:
    """With the mean and 95% band of replicated[draw, row], over the draws that have a value."""
    drawn = pd.DataFrame(replicated)
    lower, upper = drawn.quantile([0.025, 0.975]).to_numpy()
    return labels.assign(observed=observed, predicted=drawn.mean().to_numpy(), lower=lower, upper=upper)


def predicted_calibration(fit: "Sampled", most_draws: int = 200) -> Finding:
    model, data, rng = fit.model, fit.model.data, np.random.default_rng(fit.seed)
    if (stated := model.family.stated(data.observations)) is None:
        raise InputError(
            "Calibration needs ratings that are probabilities, as they are or in equal bins. If these are, say what "
            "the ends of the scale stand for, as in chances=(0.5, 1)."
        )
    group, cell = data.grouped(data.roles.within)[0], data.labelled(model.person_cells)["cell"].to_numpy()
    (code, names), bins = pd.factorize(cell), stated.level.max() + 1

    def summaries(observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean measures, and its accuracy in each bin."""
        found = model.family.stated(data.with_observations(observations).pooled(group))
        assert found is not None
        means = pd.DataFrame(calibration.scores(found))[_MEASURES].groupby(code).mean()
        place, trials = code[found.seen.unit] * bins + found.level, found.seen.trials * (found.level < bins)
        right, total = (np.bincount(place, each, len(names) * bins) for each in (trials * found.correct, trials))
        with np.errstate(invalid="ignore"):
            return means.to_numpy().ravel(), (right / total)[: len(names) * bins]

    values = model.unit_values(fit.draws.flat(check_count("draws", most_draws)))
    means, accuracies = map(np.array, zip(*(summaries(model.replicate(t, rng)) for t in values), strict=True))
    labels = pd.MultiIndex.from_product([names, _MEASURES], names=["cell", "measure"]).to_frame(False)
    scores = _beside(labels, summaries(data.observations)[0], means)
    points = calibration.curve(stated, cell[group])[["cell", "bin", "confidence", "accuracy", "trials"]]
    places, observed = pd.Index(names).get_indexer(points["cell"]) * bins + points["bin"] - 1, points.pop("accuracy")
    curve = _beside(points, observed.to_numpy(), accuracies[:, places])
    outside = int((~scores["observed"].between(scores["lower"], scores["upper"])).sum())
    sentence = (
        f"{outside} of {len(scores)} mean measures of calibration fall outside the 95% bands that the model predicts. "
        "A positive bias is overconfidence."
    )
    tables = {"scores": scores, "curve": curve}
    return Finding("Calibration", "described", sentence, {"outside": outside}, tables).qualified(fit)

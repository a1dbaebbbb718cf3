"""How often each Bayes factor names the wrong account, in old-new ratings, 2AFC and rankings."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmeta as bm
from bayesmeta.critical_test.strata import Strata
from bayesmeta.critical_test.verdict import conditional_evidence
from bayesmeta.critical_test.weighing import Weighing

# Evidence with a mean of 0 and an SD of about 1.
TRUTHS = {
    "gaussian": stats.norm(),
    "gaussian, exponential gains": stats.norm(),
    "gaussian, wider when strong": stats.norm(),
    "logistic": stats.logistic(0, 1 / 1.7),
    "gumbel, long lower tail": stats.gumbel_l(0.577 / 1.28, 1 / 1.28),
    "gumbel, long upper tail": stats.gumbel_r(-0.577 / 1.28, 1 / 1.28),
    "2ht": stats.norm(),
}
TASKS = {"old-new": 1, "2afc": 2, "ranking of 3": 3, "ranking of 4": 4}
TRIALS = 60


def simulated(rng, truth, task, people=30):
    """counts[person, weak or strong, errors from the most extreme and then hits], from each trial's evidence."""
    weak = rng.normal(0.9, 0.3, people)
    gain = rng.exponential(0.7, people) if "exponential" in truth else abs(rng.normal(0.7, 0.2, people))
    noise = TRUTHS[truth].rvs((TASKS[task], people, 2, TRIALS), random_state=rng)
    sd = np.array([[1.25], [1.4 if "wider" in truth else 1.25]])
    old, gaps = np.c_[weak, weak + gain][..., None] + sd * noise[0], np.exp(rng.normal(-0.6, 0.4, (people, 2)))
    if task.startswith("ranking"):
        level, cells = np.maximum(2 - (noise[1:] > old).sum(axis=0), 0), 3
    else:
        middle, evidence = (
            (np.zeros(people), old - noise[1]) if task == "2afc" else (rng.normal(0.6, 0.25, people), old)
        )
        criteria = middle[:, None] - np.c_[gaps.sum(1), gaps[:, 1], np.zeros(people)] * np.sqrt(TASKS[task])
        level, cells = (evidence[..., None] > criteria[:, None, None]).sum(axis=-1), 4
    counts = (level[..., None] == np.arange(cells)).sum(axis=2)
    if truth == "2ht":
        # As many errors as SDT would give, but both strengths share one spread over the levels.
        guesses = rng.dirichlet(np.ones(cells - 1), people) / 4 + counts[:, 0, :-1]
        shares = (guesses / guesses.sum(axis=-1, keepdims=True))[:, None]
        counts[..., :-1] = rng.multinomial(counts[..., :-1].sum(axis=-1), shares)
    return counts


def as_model(counts, task, **options):
    person, strong, cell = np.indices(counts.shape).reshape(3, -1)
    frame = pd.DataFrame(
        {"participant": person, "strength": np.where(strong, "strong", "weak"), "count": counts.ravel()}
    )
    if task.startswith("ranking"):
        return bm.RankingTest(frame.assign(rank=3 - cell), alternatives=TASKS[task], **options)
    return bm.CriticalTest(
        frame.assign(rating=np.array([1, 2, 3, 6])[cell], **{"target": "right"} if task == "2afc" else {}),
        scale=(1, 6),
        **options,
    )


def weighed(family, counts, task):
    """The test of a model, without the time that it takes to build one."""
    tally = np.column_stack([counts[..., :-1].reshape(len(counts), -1), counts[..., -1]])
    kept = counts[~np.any(list(family.exclusions(tally).values()), axis=0)]
    return Weighing(family, Strata(np.stack([kept, 0 * kept], axis=1), np.full(len(kept), TASKS[task])))


def rates(truth, task, studies, people=30, simulated=simulated):
    rng = np.random.default_rng([list(TRUTHS).index(truth), TASKS[task], people])
    family = as_model(simulated(rng, truth, task), task).family
    found = [weighed(family, simulated(rng, truth, task, people), task) for _ in range(studies)]
    verdicts = np.array([own.verdict() for own in found])
    says = {name: np.mean(verdicts == name) for name in ("sdt", "2ht")}
    opposite = np.mean([own.opposite for own in found])
    print(f"\n{task}, {truth}, {people}: SDT {says['sdt']:.1%}, 2HT {says['2ht']:.1%}, opposite {opposite:.1%}")
    return (says["2ht"], says["sdt"]) if truth == "2ht" else (says["sdt"], says["2ht"])


@pytest.mark.parametrize("task", TASKS)
def test_the_short_route_is_that_of_a_model(task):
    counts = simulated(np.random.default_rng(1), "gaussian", task)
    model = as_model(counts, task)
    found = conditional_evidence(model.family, model.data).log_bf_2ht_over_sdt
    assert weighed(model.family, counts, task).log_bf() == pytest.approx(found)


@pytest.mark.parametrize("truth", ["gumbel, long lower tail", "gaussian, wider when strong"])
def test_small_effects_are_not_credited_to_2ht(truth):
    assert rates(truth, "old-new", 150)[1] <= 0.07


@pytest.mark.study
@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize("task", TASKS)
def test_verdict_is_rarely_wrong(task, truth):
    right, wrong = rates(truth, task, 1000)
    assert wrong <= 0.07 and right > wrong


@pytest.mark.study
@pytest.mark.parametrize("truth", TRUTHS)
def test_verdict_is_rarely_wrong_on_the_reference_studies(reference_verdict, truth):
    right, wrong = rates(truth, "old-new", 1000, 30, lambda rng, *_: reference_verdict.simulate(rng, truth, 30))
    assert wrong <= 0.07 and right > wrong


@pytest.mark.study
def test_the_participants_said_to_be_needed_are_enough():
    rng = np.random.default_rng(1)
    models = [as_model(simulated(rng, "2ht", "old-new"), "old-new") for _ in range(40)]
    needed = [conditional_evidence(model.family, model.data).participants_needed for model in models]
    assert rates("2ht", "old-new", 400, int(np.median([n for n in needed if n])))[0] == pytest.approx(0.8, abs=0.07)


@pytest.mark.study
@pytest.mark.parametrize("truth", ["gaussian", "gumbel, long lower tail", "2ht"])
def test_equation_4_on_ten_studies(truth):
    rng = np.random.default_rng(1)
    found = [as_model(simulated(rng, truth, "old-new"), "old-new").fit(1).evidence() for _ in range(10)]
    log_bf = np.array([own.log_bf_equation_4 for own in found])
    print(f"\n{truth}: Equation 4 says SDT {np.sum(log_bf < -np.log(3))}, 2HT {np.sum(log_bf > np.log(3))} of 10")
    assert np.isfinite(log_bf).all() and (truth != "2ht" or np.median(log_bf) > 0)

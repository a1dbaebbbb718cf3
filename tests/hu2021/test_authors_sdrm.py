"""Why the authors' SDRM log-likelihood is above the exact maximum for some participants.

Their program sums the bivariate normal over 50 × 50 points on ±3, lets criteria cross, and rescales the result
to one. That is another model. Wherever their value is above ours, a search of that model reaches theirs.
"""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import ndtr

GRID, RHOS = np.linspace(-3, 3, 50), np.linspace(-0.99, 0.99, 199)
QUADRATURE = np.polynomial.legendre.leggauss(64)


@pytest.fixture(scope="module")
def mass_below():
    """[rho, i, j]: the density summed over the first i points of strength and the first j of experience."""
    rho, x, y = np.ix_(RHOS, GRID, GRID)
    density = np.exp(-(x * x - 2 * rho * x * y + y * y) / (2 - 2 * rho * rho))
    return np.pad(density.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))


def by_condition(points, variant):
    """Rows of (c_m, rho, criteria) for both conditions. In SDRM2 the second's criteria give way to log beta."""
    first, second = points[:, :8], points[:, 8:]
    return first, second if variant == "SDRM1" else np.hstack([second[:, :2], first[:, 2:] * np.exp(second[:, 2:3])])


def on_grid(points, counts, mass_below):
    rho = np.abs(RHOS - points[:, 1:2]).argmin(axis=1)[:, None]
    edges = np.searchsorted(GRID, np.pad(points[:, 2:], ((0, 0), (1, 1)), constant_values=(-9, 9)))
    forgotten = np.diff(mass_below[rho, np.searchsorted(GRID, points[:, :1]), edges])
    p = np.maximum(np.hstack([forgotten, np.diff(mass_below[rho, -1, edges]) - forgotten]), 1e-50)
    return np.log(p / p.sum(axis=1, keepdims=True)) @ counts


def exact(point, counts):
    """The model itself, by Gauss-Legendre quadrature."""
    nodes, weights = QUADRATURE
    edges, rho = np.clip([-7, *np.sort(point[2:]), 7], -7, 7), np.clip(point[1], -0.99, 0.99)
    half = np.diff(edges)[:, None] / 2
    x = edges[:-1, None] + half * (1 + nodes)
    z, mass = (rho * x - point[0]) / np.sqrt(1 - rho**2), half * weights * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    return np.log(np.maximum((mass * ndtr([-z, z])).sum(axis=-1).ravel(), 1e-300)) @ counts


def search(score, start, target, rng):
    """The best score of a random local search, which stops once it reaches the target."""
    points, best = np.tile(start, (1000, 1)), -np.inf
    for step in range(600):
        points = np.tile(start, (1000, 1)) if step % 60 == 0 else points
        size = rng.choice([0.02, 0.1, 0.5, 2], (1000, 1)) * (rng.random(points.shape) < 0.25)
        pool = np.vstack([points, points + size * rng.normal(size=points.shape)])
        values = score(pool)
        points, best = pool[np.argsort(-values)[:100]].repeat(10, axis=0), max(best, values.max())
        if best >= target:
            break
    return best


@pytest.mark.study
@pytest.mark.parametrize("variant", ["SDRM1", "SDRM2"])
def test_every_shortfall_comes_from_the_grid(jol_set, variant, seven_bins, authors_log_likelihoods, mass_below):
    model, rng = seven_bins(jol_set)[variant], np.random.default_rng(1)
    table, seen = model.fit_ml(), model.data.observations
    counts = np.bincount(14 * seen.unit + seen.category, seen.trials, 14 * len(table)).reshape(-1, 2, 14)
    ours = table.groupby("participant", sort=False)["log_likelihood"].sum()
    theirs = authors_log_likelihoods.loc[jol_set, variant][ours.index].to_numpy()
    ours = ours.to_numpy()
    short = np.flatnonzero(theirs - ours > 0.01)
    for person in short:
        own = table.iloc[2 * person : 2 * person + 2]
        criteria = own.filter(like="criteria").ffill(axis=1).bfill(axis=1).clip(-3.5, 3.5)
        start = np.hstack([own[["c_m", "rho"]].fillna(0), criteria]).ravel()
        start = start if variant == "SDRM1" else np.append(start[:10], np.log(own["beta"].fillna(1).iloc[1]))

        def gridded(points, counts=counts[person]):
            return sum(on_grid(*pair, mass_below) for pair in zip(by_condition(points, variant), counts, strict=True))

        def loss(point, counts=counts[person]):
            return -sum(exact(p[0], n) for p, n in zip(by_condition(point[None], variant), counts, strict=True))

        assert -minimize(loss, start, method="L-BFGS-B", options={"maxiter": 30}).fun < ours[person] + 0.001
        assert search(gridded, start, theirs[person] - 0.01, rng) >= theirs[person] - 0.01
    print(
        f"\n{jol_set}, {variant}: higher for {np.sum(ours - theirs > 0.01)} of {len(ours)}; "
        f"lower for {len(short)}, by up to {max(0, *theirs - ours):.2f}"
    )

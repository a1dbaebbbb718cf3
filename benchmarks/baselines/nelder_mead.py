"""Baseline: BIM by SciPy's Nelder-Mead on the paper's 100-point grid, one participant at a time.

Usage: python nelder_mead.py TRIALS.csv
"""

import sys

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

GRID = np.linspace(-5, 5, 100)
WEIGHTS = np.exp(-0.5 * GRID**2) * (GRID[1] - GRID[0]) / (2 * np.pi * 0.025)
BOUNDS = [(0.01, 0.99), (0.01, 0.99), (-5, 5), (-0.99, 0.99)]


def misfit(values: np.ndarray, confidence: np.ndarray, recalled: np.ndarray) -> float:
    p_exp, m_conf, mu_m, rho = values
    a = p_exp / np.sqrt(1 - p_exp)
    predicted = ndtr(a * GRID + ndtri(m_conf) * np.sqrt(1 + a * a))
    recall = ndtr((mu_m + rho * GRID) / np.sqrt(1 - rho * rho))
    noise = np.exp(-0.5 * ((confidence[:, None] - predicted) / 0.025) ** 2)
    density = np.where(recalled, noise @ (WEIGHTS * recall), noise @ (WEIGHTS * (1 - recall)))
    return float(-np.log(density + 1e-300).sum())


def main() -> None:
    rows = []
    for _, own in pd.read_csv(sys.argv[1]).groupby("participant"):
        data = own["confidence"].to_numpy() / 100, own["correct"].to_numpy(bool)
        rows.append(minimize(misfit, [0.5, 0.5, 0.1, 0.1], data, "Nelder-Mead", bounds=BOUNDS).x)
    print(np.mean(rows, axis=0))


if __name__ == "__main__":
    main()

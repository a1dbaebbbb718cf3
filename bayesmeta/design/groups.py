"""Group values: each parameter and derived quantity of the median participant, in each cell."""

from functools import cached_property

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels, group_rows
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws


class Groups:
    def __init__(self, design: Design) -> None:
        self._design, self._family = design, design.spec.family

    def in_cells(self, coefficient: np.ndarray) -> dict[str, np.ndarray]:
        """Each quantity's values[..., cell], for every row of `design.cells`."""
        return self._family.natural(self._design.cell_linear.fixed_part(coefficient))

    @cached_property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The factors that each quantity depends on, apart from the study."""
        design = self._design
        by_element = {
            element: (*rule.within, *rule.between) for rule in design.rules for element in rule.parameter.elements
        }
        return {name: by_element.get(name, design.factors) for name in self.in_cells(design.prior_mean)}

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The distinct values that are estimated: `parameter`, `cell`, and `index` into `design.cells`."""
        design, rows = self._design, []
        probe = np.random.default_rng(0).normal(design.prior_mean, 0.3, (2, len(design.coefficients)))
        for name, values in self.in_cells(probe).items():
            factors = [*self.factors[name], *filter(None, [design.roles.study])]
            first = np.sort(group_rows([design.cells[factor] for factor in factors], len(design.cells))[1])
            labels = cell_labels(design.cells, factors)
            rows += [(name, labels[i], i) for i in first if values[0, i] != values[1, i]]
        return pd.DataFrame(rows, columns=["parameter", "cell", "index"])

    @property
    def over_studies(self) -> np.ndarray:
        """A mask of the rows that are not those of a single study."""
        return self.rows["index"].to_numpy() < len(self._design.coding.combinations(self._design.factors))

    def free_contrasts(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """By quantity, a mask of the rows of weights[row, cell] that the model leaves to the data.

        A contrast that is zero on the link scale is not, although a curved link gives it a natural value. A derived
        quantity's is, if that of an element behind it is.
        """
        design, size = self._design, len(self._family.elements)
        free = np.abs(np.tensordot(weights, design.cell_rows, 1)).max(axis=-1) > 1e-9
        t = np.random.default_rng(0).normal(0, 0.5, size)
        moved = self._family.natural(t + np.vstack([np.zeros(size), 0.1 * np.eye(size)]))
        return {
            name: free[:, ~np.isclose(probed[1:], probed[0], 1e-12, 0)].any(axis=1) for name, probed in moved.items()
        }

    def select(self, in_cells: dict[str, np.ndarray]) -> np.ndarray:
        """values[..., row]."""
        return np.stack([in_cells[name][..., i] for name, _, i in self.rows.itertuples(index=False)], axis=-1)

    def values(self, coefficient: np.ndarray) -> np.ndarray:
        return self.select(self.in_cells(coefficient))

    @cached_property
    def _monitored_names(self) -> list[str]:
        coords = self._design.coords
        names = [f"{name}[{cell}]" if cell else name for name, cell, _ in self.rows.itertuples(index=False)]
        kinds = {"term": "coefficient", "trait": "SD of", "pair": "correlation", "item_group": "SD of"}
        kinds |= {"item_pair": "correlation"}
        return names + [f"the {kind} {label}" for axis, kind in kinds.items() for label in coords[axis]]

    def monitored(self, draws: Draws) -> tuple[list[str], np.ndarray]:
        """Names and values[..., quantity] of all that must converge: group values, coefficients, SDs, correlations."""
        return self._monitored_names, np.concatenate([self.values(draws.coefficient), draws.population], axis=-1)

    def population_means(self, draws: Draws) -> np.ndarray:
        """values[chain, draw, row], averaged over the population of participants at fixed quasi-random points."""
        from scipy.stats import qmc

        design = self._design
        if not design.traits:
            return self.values(draws.coefficient)
        points = qmc.MultivariateNormalQMC(np.zeros(len(design.traits)), rng=0).random(128)
        points, flat = np.concatenate([points, -points]), draws.flat()
        root, cells = design.covariance.root(flat.sd, flat.correlation), design.cell_linear
        fixed, total = cells.fixed_part(flat.coefficient), np.zeros((len(flat), len(self.rows)))
        for point in points:
            total += self.select(self._family.natural(fixed + cells.person_part(root @ point)))
        return total.reshape(*draws.sd.shape[:2], -1) / len(points)

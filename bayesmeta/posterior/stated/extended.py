"""A PyMC model that its user has added to, as a density for the same sampler."""

import ctypes
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.printing import str_for_dist, str_for_potential_or_deterministic
from pymc.pytensorf import join_nonshared_inputs

from bayesmeta.design.draws import Draws
from bayesmeta.errors import InputError, listed
from bayesmeta.posterior.additions import Additions, Variable
from bayesmeta.posterior.density import FUNCTION, Density, Space

# Nothing is known of the scale of what was added, so tuning takes this many times as long.
_PATIENCE, _SCATTER = 4, 0.3

#: From the coefficients: a term to add to the log density, and its gradient.
type Tilt = Callable[[np.ndarray], tuple[float, np.ndarray]]


def _statement(variable: Any, model: pm.Model) -> str:
    if variable in model.basic_RVs:
        return f"{str_for_dist(variable)}{', observed' * (variable in model.observed_RVs)}"
    kind = "Potential" if variable in model.potentials else "Deterministic"
    return str(str_for_potential_or_deterministic(variable, dist_name=kind))


class _PythonDensity(Density):
    def __init__(self, extended: "Extended", tilt: Tilt | None) -> None:
        def evaluate(context: int, size: int, point: int, gradient: int) -> float:
            x, out = (np.frombuffer((ctypes.c_double * size).from_address(address)) for address in (point, gradient))
            try:
                logp, out[:] = extended.logp_and_gradient(x)
            except (ArithmeticError, ValueError):
                return np.nan
            if tilt:
                term, slope = tilt(x[: extended.known])
                logp, out[: extended.known] = logp + term, out[: extended.known] + slope
            return float(logp)

        self._callback, self._extended = FUNCTION(evaluate), extended
        super().__init__(int(ctypes.cast(self._callback, ctypes.c_void_p).value or 0))

    def natural(self, point: np.ndarray) -> np.ndarray:
        return self._extended.natural(point)


class Extended:
    """The model as it stands now. A draw's vector holds the added values, and then the fields of `Draws`."""

    def __init__(self, model: pm.Model, names: list[str], reserved: set[str]) -> None:
        """`names` are those of the added variables, and `reserved` those that a fit's tables use."""
        added = [model[name] for name in names]
        if discrete := [each.name for each in added if each in model.free_RVs and not each.dtype.startswith("float")]:
            raise InputError(
                f"The sampler needs gradients, so it cannot take the discrete {listed(discrete)}. Sum it out."
            )
        if taken := [name for name in names if name in reserved]:
            raise InputError(f"A fit has its own {listed(taken)}. Give what you added to the PyMC model another name.")
        self._model, self._lock = model.copy(), threading.Lock()
        self._unobserved = [each.name for each in added if each in (*model.free_RVs, *model.deterministics)]
        self._statements = tuple(_statement(each, model) for each in added)
        self.known = len(model.coords["term"])

    @cached_property
    def _start(self) -> dict[str, np.ndarray]:
        """The coefficients come first, and the coordinates of single participants and items last."""
        point, model = self._model.initial_point(0), self._model
        single = [model.rvs_to_values[model[name]].name for name in ("item_effect", "deviation") if name in model]
        return {name: point[name] for name in sorted(point, key=lambda name: name in single)}

    @cached_property
    def _functions(self) -> tuple[Any, Any]:
        model = self._model
        names = [*self._unobserved, *(name for name in Draws.dims() if name in model)]
        outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
        inputs = sorted(model.value_vars, key=lambda value: list(self._start).index(value.name))
        (logp, *natural), point = join_nonshared_inputs(self._start, outputs, inputs)
        logp = pm.pytensorf.rewrite_pregrad(logp)
        return pm.compile([point], [logp, pt.grad(logp, point)]), pm.compile([point], natural, on_unused_input="ignore")

    def logp_and_gradient(self, point: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            return list(self._functions[0](point))

    def natural(self, point: np.ndarray) -> np.ndarray:
        with self._lock:
            return np.concatenate([np.ravel(values) for values in self._functions[1](point)], dtype=float)

    @cached_property
    def additions(self) -> Additions:
        model, variables = self._model, []
        for name, values in zip(self._unobserved, self._functions[1](self.space().centre), strict=False):
            dims = model.named_vars_to_dims.get(name) or [None] * np.ndim(values)
            coords = {
                dim or f"{name}_dim_{axis}": list(map(str, model.coords.get(dim) or range(length)))
                for axis, (dim, length) in enumerate(zip(dims, np.shape(values), strict=True))
            }
            variables.append(Variable(name, coords))
        return Additions(tuple(variables), self._statements, bool(model.potentials))

    def space(self, tilt: Tilt | None = None) -> Space:
        centre = np.concatenate([np.ravel(values) for values in self._start.values()], dtype=float)
        single = sum(
            values.size for name, values in self._start.items() if name.startswith(("item_effect_", "deviation_"))
        )
        scatter = np.full(len(centre), _SCATTER)
        return Space(lambda: _PythonDensity(self, tilt), centre, scatter, len(centre) - single, _PATIENCE)

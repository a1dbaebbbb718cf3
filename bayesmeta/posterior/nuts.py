"""nutpie's NUTS, running in the background on a compiled posterior."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow

from bayesmeta.numerics import callbacks
from bayesmeta.numerics.posterior_inputs import Posterior
from bayesmeta.posterior.convergence import MOST_DEPTH

CHAINS = 4
STATISTICS = ("diverging", "energy", "n_steps", "step_size", "depth", "logp")


def _library() -> Any:
    """nutpie's compiled sampler, without its package, which imports ArviZ and Matplotlib for two seconds."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package = importlib.util.find_spec("nutpie")
        spec = package and importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        if spec is None or spec.loader is None:
            raise ImportError("bayesmeta needs nutpie")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Chains:
    """Four chains that advance together, a thread each, until the `with` block ends.

    Each chain's draws depend on the seed alone, so whatever is decided from the first n of them does too.
    """

    def __init__(
        self,
        posterior: Posterior,
        size: int,
        start: Callable[[int], np.ndarray],
        *,
        seed: int,
        tune: int,
        draws: int,
        target_accept: float,
    ) -> None:
        library, (density, draw), block = _library(), callbacks.compiled(), callbacks.pack(posterior)
        alive, sizes = (posterior, block), {"value": size}
        model = library.PyMcModel(
            library.LogpFunc(density.address, block.ctypes.data, alive),
            library.ExpandFunc(size, size, draw.address, block.ctypes.data, alive),
            library.PyVariable.new_variables(["draw"], ["float64"], [(size,)], sizes, {"draw": ("value",)}),
            size,
            sizes,
            {},
            start,
            None,
        )
        settings = library.PyNutsSettings.Diag(seed)
        settings.update({"num_tune": tune, "num_draws": draws, "num_chains": CHAINS, "target_accept": target_accept})
        settings.update({"maxdepth": MOST_DEPTH})
        self._tune, self._size, self._ended = tune, size, False
        self._draws, self._progress = draws, []  # type: int, list[Any]
        quiet, store = library.ProgressType.none(), library.PyStorage.arrow()
        self._sampler = library.PySampler.from_pymc(settings, CHAINS, model, quiet, self._record, 20, store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._ended:
            self._sampler.abort()

    def _record(self, progress: list[Any]) -> None:
        self._progress = progress

    def wait(self) -> int:
        """Wait a moment, and return how many draws the slowest chain has. That is negative while it tunes."""
        with suppress(TimeoutError):
            if not self._ended:
                self._sampler.wait(0.02)
                self._ended = True
        done = min((chain.finished_draws for chain in self._progress), default=0) - self._tune
        return self._draws if self._ended else done

    def diverged_before(self, draws: int) -> bool:
        """Whether any chain is known to have diverged within its first so many draws."""
        return any(0 <= at - self._tune < draws for chain in self._progress for at in chain.divergent_draws)

    def first(self, draws: int, width: int | None = None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The first draws [chain, draw, the first `width` values], and the sampler's statistics for them."""
        batches, statistics = self._sampler.inspect().get_arrow_trace()
        kept = slice(self._tune, self._tune + draws)
        values = [pyarrow.array(batch.column("draw")).flatten().to_numpy().reshape(-1, self._size) for batch in batches]
        return np.stack([chain[kept, :width] for chain in values]), {
            name: np.stack([pyarrow.array(batch.column(name)).to_numpy(False)[kept] for batch in statistics])
            for name in STATISTICS
        }

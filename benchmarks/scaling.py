"""How cost grows with the data."""

import resource
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import bayesmeta as bm
from benchmarks import examples
from benchmarks.timing import call


def _model(name: str, participants: int, trials: int) -> bm.Model:
    return examples.model(name, examples.trials(name, participants, trials))


def _gradient_seconds(model: bm.Model) -> float:
    space = model.compiled.space
    density = space.density()
    return min(timeit.repeat(lambda: density(space.centre), number=100, repeat=5)) / 100


def gradient(shared: Path, scratch: Path) -> None:
    for name in ("BIM", "MPT"):
        base, people, trials = (
            _gradient_seconds(_model(name, *size)) for size in ((200, 200), (2000, 200), (200, 2000))
        )
        print(f"  {name}: {1e6 * base:.0f} µs; 10× participants {people / base:.1f}×, 10× trials {trials / base:.2f}×")
    model = _model("BIM", 30, 50)
    model.fit(seed=1)
    seconds = call(lambda: _model("BIM", 31, 60).fit(seed=1, draws=10, max_draws=10, attempts=1))[0]
    print(f"  a second model of another size, simulated, read, tuned and sampled for 10 draws: {seconds:.2f} s")


def _large(name: str) -> str:
    model = _model(name, 2000, 200)
    seconds, fit = call(lambda: model.fit(seed=1))
    loo = call(fit.loo)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"  {name}: fit {seconds:.0f} s, LOO {loo:.0f} s, peak {peak:.1f} GB. {fit.convergence}"


def large(shared: Path, scratch: Path) -> None:
    """2,000 participants with 200 trials each, in a process of their own."""
    for name in ("BIM", "MPT"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(_large, name).result(), flush=True)


SECTIONS = {work.__name__: work for work in (gradient, large)}

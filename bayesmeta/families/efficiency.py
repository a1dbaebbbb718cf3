"""Rahnev's (2025) measures that set two-choice ratings against those of an ideal observer.

Arrays of counts are [unit, stimulus, response, level of confidence].
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayesmeta.families.confidence_kernel import LOGNORMAL, accounts_kernel
from bayesmeta.families.measures import resolution
from bayesmeta.families.meta_d_kernel import meta_d_kernel
from bayesmeta.numerics.kernel import Kernel, from_counts, gather
from bayesmeta.numerics.optimiser import Problems, maximise_all

# Below this d′ he gives no M-ratio. Then the limits of the search: for any value, and for the meta-noise.
_LEAST_D_PRIME, _REACH, _NOISE = 0.2, 20.0, (0.01, np.sqrt(np.log(26)))


def _ideal(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """d′; the criteria [unit, cut] from sure S1 to sure S2; and the shares that they give an observer with that d′."""
    levels = counts.shape[-1]
    ordered = np.concatenate([counts[:, :, 0, ::-1], counts[:, :, 1]], axis=-1)
    below = ndtri(ordered.cumsum(axis=-1)[..., :-1] / ordered.sum(axis=-1, keepdims=True))
    d, cuts = below[:, 0, levels - 1] - below[:, 1, levels - 1], below.mean(axis=1)
    shares = np.diff(ndtr(cuts[:, None] - np.multiply.outer(d, [[-0.5], [0.5]])), prepend=0, append=1)
    return d, cuts, np.stack([shares[..., levels - 1 :: -1], shares[..., levels:]], axis=2)


def _resolution(counts: np.ndarray, span: float) -> pd.DataFrame:
    unit, shown, said, level = np.indices(counts.shape).reshape(4, -1)
    seen = gather(len(counts), unit, (shown == said) * 1, level / level.max(), counts.ravel())[0]
    return resolution(seen, seen.category == 1, span)


def _fitted(
    kernel: Kernel, constants: list[int], counts: np.ndarray, t: np.ndarray, slot: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Element 2 at the maximum, between its `ends`, from t[unit, element]. `slot` is as in `Problems`."""
    data, first = from_counts(counts.reshape(len(t), -1)), np.unique(slot, return_index=True)[1][int(slot.min() < 0) :]
    problems = Problems(
        kernel.address, np.array(constants, float), data, np.arange(len(t) + 1), np.tile(slot, (len(t), 1)), t
    )
    low, high = np.where(first == 2, ends[:, None], [[-_REACH], [_REACH]])
    return maximise_all(problems, np.arange(len(t)), t[:, None, first], low, high)[0][:, 0, slot[2]]


def efficiency(counts: np.ndarray, span: float) -> pd.DataFrame:
    """A row per unit, empty where it has no errors, one stimulus, one rating, or a d′ of zero."""
    levels, observed = counts.shape[-1], _resolution(counts, span)
    padded = counts + (counts == 0).any(axis=(1, 2, 3), keepdims=True) / (2 * levels)
    d, cuts, ideal = _ideal(padded)
    decisions = counts.sum(axis=-1)
    is_defined = observed["gamma"].notna() & (
        decisions[:, 0, 0] * decisions[:, 1, 1] != decisions[:, 0, 1] * decisions[:, 1, 0]
    )

    gaps = np.log(np.expm1(np.diff(cuts)))
    t = np.column_stack(
        [d, cuts[:, levels - 1], np.ones(len(d)), gaps[:, : levels - 1][:, ::-1], gaps[:, levels - 1 :]]
    )
    each = np.arange(t.shape[1])
    ratio = _fitted(meta_d_kernel, [levels, 1, 1, 0], padded, t, np.maximum(each - 2, -1), np.array([-_REACH, _REACH]))
    ratio, t[:, 2] = np.where(np.abs(ratio) < _REACH, ratio, np.nan), np.log(0.4)
    t[:, 3:] = np.log(np.logaddexp(0, t[:, 3:]))
    # Meta-uncertainty has the same criteria for both responses.
    noise, shared = (
        np.exp(_fitted(accounts_kernel, [LOGNORMAL, levels, -1], counts, t, slot, np.log(_NOISE)))
        for slot in (each, np.append(each[: levels + 2], each[3 : levels + 2]))
    )
    names, expected = ["auc2", "gamma", "phi", "delta_conf"], _resolution(ideal, span)
    found = pd.DataFrame(
        {"meta_d": ratio * d, "m_ratio": np.where(d >= _LEAST_D_PRIME, ratio, np.nan), "m_diff": (ratio - 1) * d}
    )
    found = found.join(
        [(observed / expected)[names].add_suffix("_ratio"), (observed - expected)[names].add_suffix("_diff")]
    )
    return found.assign(meta_noise=noise, meta_uncertainty=np.sqrt(np.expm1(shared**2))).where(is_defined, axis=0)

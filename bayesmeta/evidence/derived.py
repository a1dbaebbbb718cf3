"""Posterior summaries of expressions in the group values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.evidence.quantities import parse_quantity
from bayesmeta.results.estimates import diagnosed

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled


def derive(fit: "Sampled", expressions: Sequence[str]) -> pd.DataFrame:
    if not expressions:
        raise InputError("Give an expression to derive, as in derive('D * d').")
    columns = []
    for text in expressions:
        reader, node = parse_quantity(text, fit.model.design)
        columns.append(reader.natural([node], fit.draws))
        if not np.isfinite(columns[-1]).all():
            reader.fail(f"it is not a finite number in {np.mean(~np.isfinite(columns[-1])):.1%} of the draws")
    values = np.concatenate(columns, axis=-1)
    table = diagnosed(pd.DataFrame({"expression": list(expressions)}), values)
    return fit.flagged(table.assign(p_positive=(values > 0).mean(axis=(0, 1))))

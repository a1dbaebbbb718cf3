"""The contract between a model of one participant's responses and the rest of the package."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.calibration import Stated
from bayesmeta.families.parameters import Parameter
from bayesmeta.families.recording import Recording
from bayesmeta.numerics.kernel import Kernel, Observations, evaluate, from_counts
from bayesmeta.numerics.rounding import rating_of
from bayesmeta.options import check_names, normalise, options_of


class Responses(NamedTuple):
    """Each row's category, -1 where missing; and its rating on 0-1, where ratings are continuous.

    `detail` is a number that the likelihood does not see, kept by row for the family's own descriptions and tests.
    """

    category: np.ndarray
    value: np.ndarray | None = None
    detail: np.ndarray | None = None


class Roc(NamedTuple):
    """A type 1 or type 2 ROC. `x` and `y` index a table's columns by [part, level], from the strictest level."""

    type: int
    name: str
    x: np.ndarray
    y: np.ndarray


class Walls(NamedTuple):
    """Places where a likelihood drops within a width proportional to Φ(guide), the guide being another element.

    Wall i lies at `position[i]` in `element[i]` of `unit[i]`. `side` is 1 if the likelihood is high above the wall, -1
    if below, and 0 if only on it.
    """

    unit: np.ndarray
    element: np.ndarray
    guide: np.ndarray
    position: np.ndarray
    side: np.ndarray


NO_WALLS = Walls(*np.zeros((3, 0), np.int64), *np.zeros((2, 0)))


class Category(NamedTuple):
    """A response. `tree` is what the experimenter set, and a tree's categories sum to one."""

    tree: str
    response: str

    @property
    def label(self) -> str:
        return f"{self.tree}: {self.response}" if self.tree else self.response


class ModelFile(NamedTuple):
    """A model that its user gave as equations. `labels` are its categories', which may be numbers."""

    equations: str
    restrictions: tuple[str, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """Parameters, categories, a likelihood and the columns that hold the responses. Fields are users' options.

    Arrays called `t` hold all parameters' elements on their link scales along the last axis. Arrays called
    `tally` hold numbers of trials, by category and then by the `unmodelled` categories, along the last axis.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    citation: ClassVar[str] = ""
    kernel: ClassVar[Kernel]
    #: Whether a column called `study` is taken to be one without being named.
    pools_studies: ClassVar[bool] = False
    #: Whether the likelihood has steps or several modes at absurd values, from which the prior should keep people.
    tapered: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """A saved fit names its family, so no subclass may go by its parent's name."""
        parents = (parent for parent in cls.__mro__[1:] if not inspect.isabstract(parent))
        if any(parent.name == cls.name for parent in parents if hasattr(parent, "name")):
            cls.name = f"{cls.name}-{cls.__name__}"

    def __post_init__(self) -> None:
        normalise(self)

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @property
    @abstractmethod
    def categories(self) -> tuple[Category, ...]: ...

    @abstractmethod
    def read(self, table: Table, study: str | None) -> Responses:
        """Code each row. `study` is the column of studies, if there is one."""

    @abstractmethod
    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        """The columns that `read` would code as these responses."""

    def bind(self, table: Table, study: str | None) -> Self:
        """This family with the options that only the data can settle filled in."""
        return self

    def wide(self, table: Table, design: list[str]) -> Mapping[str, Mapping[str, str]] | None:
        """If the table holds a column of counts per category: what each stands for, as `Table.melt` takes it.

        `design` names the columns that have other roles.
        """
        return None

    def by_participant(self, responses: Responses, person: np.ndarray, trials: np.ndarray) -> Responses:
        """The responses again, where their coding depends on all of a participant's rows."""
        return responses

    @property
    def recording(self) -> Recording:
        return Recording()

    @property
    def constants(self) -> np.ndarray:
        """Numbers that the kernel needs."""
        return np.zeros(0)

    @property
    def is_continuous(self) -> bool:
        """Whether responses have a value as well as a category. Such a family overrides `simulate`."""
        return False

    @property
    def extremes(self) -> tuple[float, float]:
        """The ratings that stand for a value of 0 and of 1."""
        return 0.0, 1.0

    @property
    def unmodelled(self) -> tuple[str, ...]:
        """Responses that are counted but not fitted. `read` numbers them after the categories.

        The last is for trials that the model says nothing of, and `write` takes the others too.
        """
        return ()

    @property
    def confined(self) -> Mapping[str, str]:
        """Columns that are within factors without being named as such, each with the one parameter that it changes."""
        return {}

    def notes(self, data: Dataset) -> list[str]:
        """Sentences on how these data were read, for printouts."""
        return []

    @property
    def model_file(self) -> ModelFile | None:
        return None

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Quantities to report beside the parameters, from their natural values."""
        return {}

    @property
    def derived_labels(self) -> Mapping[str, str]:
        """What figures and sentences call those, if not by their names."""
        return {}

    @property
    def aliases(self) -> Mapping[str, str]:
        """Further names by which a hypothesis may call a parameter or a derived quantity."""
        return {}

    def check_counts(self, table: Table, category: np.ndarray, trials: np.ndarray) -> None:  # noqa: B027
        """Refuse rows that the model cannot have produced."""

    def exclusions(self, tally: np.ndarray) -> dict[str, np.ndarray]:
        """Masks of the participants to leave out, by reason."""
        return {}

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        """Signs that the data are miscoded, each under one of the names that `accept` takes.

        It is asked after `exclude`, and before the family's own exclusions.
        """
        return iter(())

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        """What `exclude` can test, by fitted participant. By default, each response's share of its tree."""
        counts = data.tally[data.fitted, : len(self.categories)]
        names = [category.response for category in self.categories]
        names = names if len(set(names)) == len(names) else [f"{tree}_{name}" for tree, name in self.categories]
        with np.errstate(invalid="ignore"):
            return dict(zip(names, (counts / (counts @ (self.tree_of[:, None] == self.tree_of))).T, strict=True))

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:  # noqa: B027
        """Refuse a design that cannot identify the parameters.

        slots[cell, element] indexes the `names` of a participant's distinct values, or is -1 where the
        element is fixed. observed[cell, tree] says where there are trials.
        """

    def walls(self, data: Observations) -> Walls:
        """Where a unit's likelihood can fall so steeply that it would slow the sampler."""
        return NO_WALLS

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        """Masks of the units whose own data say nothing of a parameter or a derived quantity."""
        return {}

    def undefined(self, data: Observations) -> dict[str, np.ndarray]:
        """Masks of the units for which a quantity has no meaning, so that even a group fit shows none."""
        return {}

    @property
    def ml_starts(self) -> int:
        """How many starting points maximum likelihood needs to find the highest peak."""
        return 4

    def for_ml(self, data: Observations) -> tuple[Observations, dict[str, np.ndarray]]:
        """The observations that maximum likelihood fits, and each unit's natural values that it does not search."""
        return data, {}

    def rocs(self, columns: np.ndarray) -> list[Roc]:
        """The ROCs that the responses allow, among the columns of a table by category and bin."""
        return []

    def stated(self, data: Observations) -> Stated | None:
        """These observations as stated probabilities, if that is what the ratings are."""
        return None

    def describe(self, data: Dataset) -> dict[str, pd.DataFrame]:
        """Descriptive tables, by name."""
        return {}

    def simulate(self, t: np.ndarray, trials: np.ndarray, rng: np.random.Generator) -> Observations:
        """Draw trials[unit, tree] trials at t[unit]."""
        p, tree = self.probabilities(t), self.tree_of
        counts = np.zeros(p.shape)
        for index in range(trials.shape[1]):
            of_tree = p[:, tree == index]
            counts[:, tree == index] = rng.multinomial(trials[:, index], of_tree / of_tree.sum(axis=1, keepdims=True))
        return from_counts(counts)

    # What follows is derived from the above.

    @property
    def columns(self) -> list[str]:
        """The columns that `read` uses."""
        named = (getattr(self, name) for name, field in options_of(self).items() if field.metadata["kind"] == "column")
        return [column for column in named if column]

    @property
    def elements(self) -> list[str]:
        return [element for parameter in self.parameters for element in parameter.elements]

    @property
    def centres(self) -> np.ndarray:
        """The prior mean of each element, on the link scale."""
        return np.concatenate([parameter.centres for parameter in self.parameters])

    @property
    def trees(self) -> list[str]:
        return list(dict.fromkeys(category.tree for category in self.categories))

    @cached_property
    def tree_of(self) -> np.ndarray:
        """The index of each category's tree."""
        trees = self.trees
        return np.array([trees.index(category.tree) for category in self.categories])

    def changing(self, parameter: str, factors: Iterable[str], shared: bool) -> tuple[str, ...]:
        """The factors that change a parameter. If it is `shared`, only those that are confined to it do."""
        confined = self.confined
        return tuple(each for each in factors if (confined[each] == parameter if each in confined else not shared))

    def spans(self) -> Iterator[tuple[Parameter, slice]]:
        """Each parameter with the place of its elements in t."""
        start = 0
        for parameter in self.parameters:
            yield parameter, slice(start, start := start + len(parameter.elements))

    def natural(self, t: np.ndarray) -> dict[str, np.ndarray]:
        """Natural values of the elements and the derived quantities."""
        values: dict[str, np.ndarray] = {}
        for parameter, span in self.spans():
            values |= dict(
                zip(parameter.elements, np.moveaxis(parameter.link.natural(t[..., span]), -1, 0), strict=True)
            )
        return values | self.derived(values)

    def linear(self, name: str, value: Any) -> np.ndarray:
        """One parameter's natural values on the link scale, with its elements along a last axis."""
        known = {parameter.name: parameter for parameter in self.parameters}
        check_names([name], known, "parameter", self.title)
        parameter, values = known[name], np.asarray(value, float)
        if parameter.size is not None and values.shape[-1:] != (parameter.size,):
            raise InputError(f"{name} takes {parameter.size} increasing values, not {value!r}.")
        with np.errstate(all="ignore"):
            t = parameter.link.linear(values if parameter.size else values[..., None])
        if np.isnan(t).any():
            raise InputError(f"{name} ({parameter.meaning}) cannot be {value!r}.")
        return np.where(np.isinf(t), 37 * np.sign(t), t)

    def evaluate(self, data: Observations, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For t[..., unit, element]: one trial's logp[..., observation], and each unit's gradient."""
        return evaluate(self.kernel, self.constants, data, t)

    def probabilities(self, t: np.ndarray) -> np.ndarray:
        """p[..., category] within each tree, for a family that is not continuous."""
        return np.exp(self.evaluate(self._one_of_each, t[..., None, :])[0])

    @cached_property
    def _one_of_each(self) -> Observations:
        return from_counts(np.ones((1, len(self.categories))))


def bins_of(family: Family) -> int:
    """Bins per category in descriptive tables. No edge of seven bins is a whole percentage."""
    return 7 if family.is_continuous else 1


def trial_table(family: Family, units: pd.DataFrame, data: Observations, rng: np.random.Generator) -> pd.DataFrame:
    """A row per trial, in random order within each unit: the unit's columns, then those of the response."""
    rows = rng.permutation(np.repeat(np.arange(len(data.trials)), data.trials.astype(int)))
    rows = rows[np.argsort(data.unit[rows], kind="stable")]
    responses = family.write(data.category[rows], rating_of(data.value[rows]))
    return units.iloc[data.unit[rows]].reset_index(drop=True).assign(**responses)

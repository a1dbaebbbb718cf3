"""One runner for every study: a seed per replicate, resumption, and an account of what went wrong."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.fit import Fit
from bayesmeta.model import Model
from bayesmeta.options import check_count, normalise, option, options_of
from bayesmeta.posterior.compiled.callback import compile_sampler
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampling import Budget
from bayesmeta.results.finding import Finding
from bayesmeta.studies.store import fingerprint, make_folder, read_record, write_record
from bayesmeta.studies.workers import finishing

DONE, UNCONVERGED, FAILED = "done", "unconverged", "failed"
_REHEARSALS = 5
Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, kw_only=True)
class Running:
    """How a study is run."""

    replicates: int = option(100, "integer", "how many experiments to simulate for each design")
    seed: int = option(0, "integer", "the seed from which each replicate's own derives")
    store: str | Path | None = option(
        None, "text", "the folder that keeps finished replicates, so that a study resumes"
    )
    workers: int | None = option(None, "integer", "the number of local processes (default: one per core)")
    draws: int = option(Budget.draws, "integer", "the fewest draws per chain")
    max_draws: int = option(Budget.max_draws, "integer", "the most draws per chain")
    attempts: int = option(Budget.attempts, "integer", "the most attempts at a fit without divergences")
    progress: bool | None = option(None, "flag", "whether to show a progress bar (default: in a terminal)")
    client: Any = None

    def __post_init__(self) -> None:
        normalise(self)
        for name, least in ("replicates", 1), ("seed", 0), ("draws", 10), ("max_draws", 10), ("attempts", 1):
            check_count(name, getattr(self, name), least)
        if self.workers is not None:
            check_count("workers", self.workers)
        if self.client is not None and not hasattr(self.client, "get_executor"):
            raise InputError(f"client must be a distributed.Client, not {self.client!r}.")

    @classmethod
    def split(cls, options: Mapping[str, Any]) -> tuple["Running", dict[str, Any]]:
        """The options that belong here, and the rest."""
        running = {name: options[name] for name in (*options_of(cls), "client") if name in options}
        return cls(**running), {name: value for name, value in options.items() if name not in running}


class Replicate:
    """One replicate's random numbers, and its fits."""

    def __init__(self, seed: np.random.SeedSequence, budget: Budget) -> None:
        self.rng, self._budget = np.random.default_rng(seed), budget
        self.trouble: list[str] = []

    def fit(self, model: Model) -> Fit:
        fit = Fit.of(model, int(self.rng.integers(2**31)), self._budget, progress=False)
        if not fit.converged:
            self.trouble.append(str(fit.convergence))
        return fit


class Task(ABC):
    """One design of a study. Subclasses are dataclasses whose fields hold all that their results depend on."""

    @property
    @abstractmethod
    def labels(self) -> dict[str, Any]:
        """The columns that tell this design from the study's others, among them `participants` and `trials`."""

    @property
    def samples(self) -> bool:
        return True

    @abstractmethod
    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        """Simulate once and fit nothing, so that bad input is refused. Returns the models that would be fitted."""

    @abstractmethod
    def run(self, replicate: Replicate) -> Tables: ...


class Job(NamedTuple):
    task: Task
    number: int
    seed: int
    budget: Budget
    path: Path | None


def _work(job: Job) -> str:
    """A replicate's record as JSON, so that one read from disk is the same in every digit."""
    place = json.dumps([job.task.labels, job.number]).encode()
    replicate = Replicate(np.random.SeedSequence(job.seed, spawn_key=tuple(place)), job.budget)
    try:
        tables = {name: table.to_dict("list") for name, table in job.task.run(replicate).items() if len(table)}
    except Exception as error:
        return json.dumps({"status": FAILED, "problem": f"{type(error).__name__}: {error}", "tables": {}})
    status = UNCONVERGED if replicate.trouble else DONE
    return json.dumps({"status": status, "problem": " ".join(replicate.trouble), "tables": tables})


@dataclass(frozen=True, eq=False)
class Results:
    """`replicates` has every replicate's `status`; `tables` has their rows, under their labels and status."""

    replicates: pd.DataFrame
    tables: Tables
    resumed: int
    seed: int

    def count(self, status: str) -> int:
        return int((self.replicates["status"] == status).sum())

    def finding(
        self, title: str, verdict: str, sentence: str, tables: Tables, unconverged: str, **values: Any
    ) -> Finding:
        """A study's result, with the account of its replicates. `unconverged` says how those were treated."""
        total, problems = len(self.replicates), self.replicates[self.replicates["status"] != DONE]
        counts = {status: self.count(status) for status in (UNCONVERGED, FAILED)}
        if counts[UNCONVERGED]:
            sentence += f" {counts[UNCONVERGED]} of {total} replicates DID NOT CONVERGE; {unconverged}."
        if counts[FAILED]:
            first = problems["problem"][problems["status"] == FAILED].iloc[0]
            sentence += f" {counts[FAILED]} of {total} replicates FAILED, the first with {first}"
        if len(problems):
            tables = tables | {"problems": problems.reset_index(drop=True)}
        else:
            sentence += f" None of the {total} replicates failed or was unconverged."
        values |= {"replicates": total, **counts, "resumed": self.resumed, "seed": self.seed}
        return Finding(title, verdict, sentence, values, {name: table for name, table in tables.items() if len(table)})

    def all_failed(self, title: str) -> Finding:
        return self.finding(title, FAILED, "There is no result.", {}, "")


def _prepare(task: Task) -> None:
    """Refuse a task whose data can never be analysed, and compile here what each worker would otherwise compile."""
    for attempt in range(_REHEARSALS):
        try:
            models = task.rehearse(np.random.default_rng(attempt))
            break
        except InputError:
            if attempt == _REHEARSALS - 1:
                raise
    for model in models:
        model.family.kernel.address  # noqa: B018
    if task.samples:
        compile_sampler()


def _gathered(jobs: Sequence[Job], records: Sequence[Mapping[str, Any]]) -> tuple[pd.DataFrame, Tables]:
    rows, parts = [], defaultdict(list)
    for job, record in zip(jobs, records, strict=True):
        labels = job.task.labels | {"replicate": job.number, "status": record["status"]}
        rows.append(labels | {"problem": record["problem"]})
        for name, columns in record["tables"].items():
            parts[name].append(pd.DataFrame(columns | labels))
    return pd.DataFrame(rows), {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def run(tasks: Sequence[Task], running: Running) -> Results:
    """Run each task's replicates, except those in the store. Failures are not stored, so they are tried again."""
    budget, jobs = Budget(running.draws, running.max_draws, running.attempts), []
    sizes = [(task.labels["participants"], task.labels["trials"]) for task in tasks]
    for task, size in zip(tasks, sizes, strict=True):
        if size == max(sizes):
            _prepare(task)
    for task in tasks:
        folder = running.store and make_folder(Path(running.store) / fingerprint(task, running.seed, budget))
        for number in range(1, running.replicates + 1):
            jobs.append(Job(task, number, running.seed, budget, Path(folder) / f"{number}.json" if folder else None))

    records = {id(job): record for job in jobs if job.path and (record := read_record(job.path))}
    resumed, waiting = len(records), [job for job in jobs if id(job) not in records]
    finished = finishing(_work, waiting, running.workers, running.client)
    with progress_bar(running.progress) as report, closing(finished):
        report("Replicates", resumed, len(jobs))
        for job, text in finished:
            records[id(job)] = record = json.loads(text)
            if job.path and record["status"] != FAILED:
                write_record(job.path, text)
            report("Replicates", len(records), len(jobs))
    return Results(*_gathered(jobs, [records[id(job)] for job in jobs]), resumed, running.seed)

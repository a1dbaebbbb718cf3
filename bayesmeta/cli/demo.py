"""`bayesmeta demo`: both papers' main analyses, on simulated data."""

import argparse
from collections.abc import Sequence

from bayesmeta.api import BIM, SDT, CriticalTest
from bayesmeta.cli import COMMANDS, DONE, NOT_CONVERGED
from bayesmeta.cli.console import say
from bayesmeta.evidence.analysis import Analysis, describe_analysis
from bayesmeta.prose.results import Results
from bayesmeta.results.estimates import all_contrasts
from bayesmeta.results.finding import wrapped
from bayesmeta.simulation import simulate


def main(arguments: Sequence[str]) -> int:
    argparse.ArgumentParser("bayesmeta demo", description=COMMANDS["demo"].capitalize()).parse_args(arguments)

    say(
        wrapped(
            "1. Simulated judgments of learning. In truth, delay raises p_exp from .5 to .65 and rho from .3 to .7."
        )
    )
    truth = {
        "p_exp": {"immediate": 0.5, "delayed": 0.65},
        "m_conf": 0.5,
        "mu_m": 0,
        "rho": {"immediate": 0.3, "delayed": 0.7},
    }
    conditions = {"condition": ["immediate", "delayed"]}
    trials = simulate(BIM, truth, participants=20, trials=24, sd=0.3, within=conditions, seed=1, scale=(1, 7))
    first = BIM(trials, scale=(1, 7), within="condition").fit(seed=1)
    tested, check = first.hypothesis("p_exp[delayed] > p_exp[immediate]", runs=2), first.check()
    say("\n" + describe_analysis(Analysis(first, all_contrasts(first), check, hypotheses=(tested,))).text())
    say("\n" + wrapped(f"For a paper: {' '.join(Results(first, check, None, (tested,), None).paragraphs)}"))

    say("\n\n" + wrapped("2. Simulated recognition ratings. In truth, they come from signal detection theory."))
    observer = {"d_weak": 0.7, "d_strong": 1.5, "criteria": [-0.6, 0, 0.5, 1, 1.6]}
    options = {"scale": (1, 6), "classes": ["weak", "strong"], "variance": "equal"}
    trials = simulate(SDT, observer, participants=30, trials=240, sd=0.2, seed=1, **options)  # type: ignore[arg-type]
    second = CriticalTest(trials, scale=(1, 6)).fit(seed=1)
    say(
        "\n"
        + describe_analysis(Analysis(second, all_contrasts(second), second.check(), evidence=second.evidence())).text()
    )
    return DONE if first.converged and second.converged else NOT_CONVERGED

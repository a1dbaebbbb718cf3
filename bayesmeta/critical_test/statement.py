"""A critical test's verdict, for a results section."""

from bayesmeta.critical_test.verdict import LOG_BF
from bayesmeta.evidence.apa import Size, bayes_factor
from bayesmeta.evidence.figures import Figure
from bayesmeta.results.finding import Finding

_CLAIMS = {
    "sdt": "errors were less extreme for strong items than for weak ones, which favours signal detection theory (SDT) "
    "over two-high-threshold theory (2HT)",
    "2ht": "errors were alike for strong and weak items, which favours two-high-threshold theory (2HT) over signal "
    "detection theory (SDT)",
    "inconclusive": "the data did not decide between signal detection theory (SDT) and two-high-threshold theory (2HT)",
    "opposite": "errors were more extreme for strong items than for weak ones, which contradicts both signal detection "
    "theory (SDT) and two-high-threshold theory (2HT)",
}


def verdict_in_words(found: Finding) -> tuple[str, str]:
    claim = _CLAIMS["opposite" if found.opposite_direction else found.verdict]
    claim += ", if 2HT detects new items equally often beside both" * (
        "lure_detection_weak" in found.values and found.verdict == "sdt"
    )
    ratios = [Size(*row).text() for row in found.odds_ratios[["odds_ratio", "lower", "upper"]].to_numpy()]
    splits = [f"{ratio} at split {k + 1}" for k, ratio in enumerate(ratios)] if len(ratios) > 1 else ratios
    figures = f"the posterior median odds ratio of a more extreme error, strong over weak, was {'; '.join(splits)}; "
    figures += f"{bayes_factor(Figure(-found.values[LOG_BF], 0.0))} for SDT over 2HT"
    if found.verdict != "sdt" and len(found.by_form) > 1:
        figures += f", and {bayes_factor(Figure(-found.log_bf_2ht_over_best_form, 0.0))} for the best form of SDT"
    if "log_bf_equation_4" in found.values:
        paper = Figure(found.log_bf_equation_4, found.log_bf_equation_4_mcse, found.equation_4_bound).inverse()
        doubt = " (unreliable)" * (paper.is_precise and not found.equation_4_reliable)
        figures += f". Equation 4 of Kellen and Klauer (2015) gave {bayes_factor(paper)} for SDT{doubt}"
    return claim, figures

"""The HTML report: one page that needs no other file and no network."""

import base64
from typing import TYPE_CHECKING, Any

import jinja2

from bayesmeta.report import methods, verdicts
from bayesmeta.report.blocks import Picture
from bayesmeta.report.comparison import comparison_parts
from bayesmeta.report.sections import sections
from bayesmeta.results.display import heading

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis
    from bayesmeta.evidence.rivals import Rivals


def _address(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture.plot.to_svg().encode()).decode()


def _page(**parts: Any) -> str:
    """The page's text. Every label from the user's data is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _address
    return environment.get_template("report.html.jinja").render(**parts)


def render_comparison(rivals: "Rivals") -> str:
    return _page(**comparison_parts(rivals))


def render_report(analysis: "Analysis") -> str:
    paragraphs, references = methods.methods(analysis)
    return _page(
        title=heading(analysis.fit.model),
        alarm="" if analysis.fit.converged else str(analysis.fit.convergence),
        answers=verdicts.answers(analysis),
        trust=verdicts.trust(analysis),
        sections=sections(analysis),
        methods=paragraphs,
        references=references,
    )

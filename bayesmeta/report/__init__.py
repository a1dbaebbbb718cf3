"""The HTML report: one page that needs no other file and no network."""

import base64
from typing import TYPE_CHECKING

import jinja2

from bayesmeta.report import methods, verdicts
from bayesmeta.report.blocks import Picture
from bayesmeta.report.sections import sections
from bayesmeta.results.display import heading

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis


def _address(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(picture.plot.to_svg().encode()).decode()


def render_report(analysis: "Analysis") -> str:
    """The page's text. Every label from the user's data is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _address
    paragraphs, references = methods.methods(analysis)
    return environment.get_template("report.html.jinja").render(
        title=heading(analysis.fit.model),
        fit=analysis.fit,
        answers=verdicts.answers(analysis),
        trust=verdicts.trust(analysis),
        sections=sections(analysis),
        methods=paragraphs,
        references=references,
    )

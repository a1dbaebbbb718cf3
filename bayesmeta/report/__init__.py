"""The report: one HTML page that needs no other file and no network, or a draft for Word or LaTeX."""

import base64
from typing import TYPE_CHECKING, Any

import jinja2

from bayesmeta.prose.methods import methods
from bayesmeta.prose.results import Results
from bayesmeta.report.answers import answers, pictures
from bayesmeta.report.blocks import Picture, styled_runs
from bayesmeta.report.comparison import comparison_parts
from bayesmeta.report.documents import SIGNATURES, manuscript, rendered
from bayesmeta.report.sections import sections
from bayesmeta.report.trust import trust
from bayesmeta.results.display import heading
from bayesmeta.results.names import Given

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
    environment.filters.update(address=_address, runs=styled_runs)
    return environment.get_template("report.html.jinja").render(**parts)


def render_comparison(rivals: "Rivals") -> str:
    return _page(**comparison_parts(rivals))


def render_report(analysis: "Analysis", labels: Given = None) -> str:
    results = Results.of(analysis, labels)
    paragraphs, references = methods(analysis, results.words, bool(results.effects))
    return _page(
        title=heading(analysis.fit.model),
        alarm="" if analysis.fit.converged else str(analysis.fit.convergence),
        pictures=list(pictures(analysis, results)),
        answers=answers(analysis, results),
        trust=trust(analysis, results),
        results=results.paragraphs,
        sections=sections(analysis, results.words),
        methods=paragraphs,
        references=references,
    )


def render(analysis: "Analysis", suffix: str, labels: Given) -> bytes:
    """For a file that ends so: a manuscript for Word or LaTeX, and for any other the page."""
    if suffix in SIGNATURES:
        return rendered(manuscript(analysis, labels), suffix)
    return render_report(analysis, labels).encode()

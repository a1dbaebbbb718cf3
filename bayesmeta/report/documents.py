"""Text and tables for a manuscript, in Word or LaTeX."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.paths import check_replaceable, replacing
from bayesmeta.prose.methods import methods
from bayesmeta.prose.results import Results
from bayesmeta.report.blocks import Grid, styled_runs
from bayesmeta.results import estimates
from bayesmeta.results.names import Given

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis

_MARK = "Written by bayesmeta"
#: How the files of each kind begin.
SIGNATURES = {".docx": b"PK", ".tex": f"% {_MARK}".encode()}
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {
    sign: f"\\text{name}{{}}"
    for sign, name in zip("\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True)
}
_LATEX |= {
    sign: f"${code}$"
    for sign, code in zip("−′×δθΔ", ("-", "'", r"\times", r"\delta", r"\theta", r"\Delta"), strict=True)
}
_LATEX |= {sign: f"\\textsubscript{{{digit}}}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_CONTROLS = re.compile(r"[\x00-\x1f\ufffe\uffff]")


class Heading(NamedTuple):
    text: str


type Part = Heading | str | Grid


def _plain(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def _rule(cell: Any, sides: list[str]) -> None:
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    lines = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
    cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{lines}</w:tcBorders>"))


def _word_table(document: Any, grid: Grid, number: int) -> None:
    """With APA's number, title and three rules."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    for text, style in (f"Table {number}", "bold"), (" ".join(filter(None, [grid.caption, grid.warning])), "italic"):
        paragraph = document.add_paragraph()
        setattr(paragraph.add_run(_plain(text)), style, True)
        paragraph.paragraph_format.keep_with_next = True
    table = document.add_table(0, len(grid.headings))
    for place, row in enumerate([grid.headings, *grid.rows]):
        for cell, text, is_number in zip(table.add_row().cells, row, grid.numeric, strict=True):
            cell.text = _plain(text)
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if is_number else None
            cell.paragraphs[0].paragraph_format.space_after = 0
            if place in (0, len(grid.rows)):
                _rule(cell, ["top"] * (place == 0) + ["bottom"])
    document.add_paragraph()


def _word(parts: list[Part]) -> bytes:
    import docx

    document, buffer, tables = docx.Document(), io.BytesIO(), 0
    document.core_properties.author = document.core_properties.comments = ""
    for part in parts:
        if isinstance(part, Heading):
            document.add_heading(part.text)
        elif isinstance(part, Grid):
            _word_table(document, part, tables := tables + 1)
        else:
            paragraph = document.add_paragraph()
            for piece, style in styled_runs(_plain(part)):
                run = paragraph.add_run(piece)
                run.italic, run.font.subscript = style == "i" or None, style == "sub" or None
    document.save(buffer)
    # Word drops the archive's comment, so a document that someone has edited is never replaced.
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = _MARK.encode()
    return buffer.getvalue()


def _escaped(text: str) -> str:
    return _plain(text).translate(str.maketrans(_LATEX))


def _latex_part(part: Part) -> str:
    if isinstance(part, Heading):
        return f"\\section*{{{part.text}}}"
    if isinstance(part, str):
        forms = {"": "{}", "i": "\\textit{{{}}}", "sub": "\\textsubscript{{{}}}"}
        return "".join(forms[style].format(_escaped(piece)) for piece, style in styled_runs(part))
    return (
        pd.DataFrame(part.rows)
        .map(_escaped)
        .style.hide()
        .relabel_index(list(map(_escaped, part.headings)), axis=1)
        .to_latex(
            column_format="".join("r" if is_number else "l" for is_number in part.numeric),
            caption=_escaped(" ".join(filter(None, [part.caption, part.warning]))),
            environment="longtable",
            hrules=True,
        )
    )


def rendered(parts: list[Part], suffix: str) -> bytes:
    if suffix == ".docx":
        return _word(parts)
    return "\n\n".join([f"% {_MARK}. It needs the packages booktabs and longtable.", *map(_latex_part, parts)]).encode()


def manuscript(analysis: "Analysis", labels: Given) -> list[Part]:
    """The methods, the results, and the tables behind them."""
    fit, results = analysis.fit, Results.of(analysis, labels)
    paragraphs, references = methods(analysis, results.words, bool(results.effects))
    tables = {
        "Group values, with 95% credible intervals": estimates.whole_summary(fit),
        "Differences between conditions": analysis.contrasts,
        "Effects on the link scale": estimates.effects(fit)[: None if fit.model.spec.formulas else 0],
    }
    shown = {
        caption: results.words.table(table).drop(columns=["ess_bulk", "r_hat"], errors="ignore")
        for caption, table in tables.items()
        if len(table)
    }
    cited = [f"[{k + 1}] {reference}" for k, reference in enumerate(references)]
    return [
        Heading("Method"),
        *paragraphs,
        Heading("Results"),
        *results.paragraphs,
        *_grids(shown),
        Heading("References"),
        *cited,
    ]


def _grids(tables: Mapping[str, pd.DataFrame]) -> Iterator[Grid]:
    return (Grid.of(table, str(caption), most=len(table)) for caption, table in tables.items())


def write_tables(tables: pd.DataFrame | Mapping[str, pd.DataFrame], path: str | Path) -> None:
    """Write a table, or several by their captions, for Word (.docx) or LaTeX (.tex)."""
    path, tables = Path(path), {"": tables} if isinstance(tables, pd.DataFrame) else tables
    if (suffix := path.suffix.lower()) not in SIGNATURES:
        raise InputError(f"Tables are written to a .docx or a .tex file, not to {path.name}.")
    if not isinstance(tables, Mapping) or not all(isinstance(t, pd.DataFrame) and t.size for t in tables.values()):
        raise InputError("Give a table with rows, or such tables by their captions: {'Group values': fit.summary()}.")
    check_replaceable(path, SIGNATURES[suffix], "document")
    named = {caption: table.reset_index() if any(table.index.names) else table for caption, table in tables.items()}
    with replacing(path) as partial:
        partial.write_bytes(rendered(list(_grids(named)), suffix))

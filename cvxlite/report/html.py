"""Reports as HTML, for a notebook or as one self-contained page. Every text is escaped."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape as escape_markup
from importlib.resources import files
from typing import TYPE_CHECKING

from ..certificate import Certificate
from . import content
from .curvature import curvatures
from .pictures import picture
from .text import printable

if TYPE_CHECKING:
    from ..problem import Problem
    from ..result import Result


def escape(text: str) -> str:
    return escape_markup(printable(text))


def framed(*parts: str) -> str:
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return f'<div class="cvxlite"><style>{style}</style>{"".join(parts)}</div>'


def _table(rows: Iterable[tuple[str, str]], kind: str = "named") -> str:
    body = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in rows)
    return f'<table class="{kind}">{body}</table>' if body else ""


def _list(tag: str, items: Iterable[str]) -> str:
    body = "".join(f"<li>{escape(item)}</li>" for item in items)
    return f"<{tag}>{body}</{tag}>" if body else ""


def _section(title: str, body: str) -> str:
    return f"<h2>{escape(title)}</h2>{body}" if body else ""


def verdicts_html(certificate: Certificate, claims: tuple[str, ...] = tuple(content.QUESTIONS)) -> str:
    answers = content.answers(certificate, claims)
    rows = "".join(
        f'<tr><th>{question}</th><td><span class="verdict {answer.verdict}">{answer.verdict}</span></td>'
        f"<td>{escape(answer.reason)}</td></tr>"
        for question, answer in answers
    )
    return f'<table class="verdicts">{rows}</table>' + _section("What to change", _list("ul", content.advice(answers)))


def model_html(problem: Problem) -> str:
    return f"<pre>{escape(str(problem))}</pre>{_table(curvatures(problem))}{_table(content.shapes(problem))}"


def result_html(result: Result) -> str:
    return (
        verdicts_html(result.certificate, content.FIRST_QUESTIONS)
        + _table(content.figures(result), "figures")
        + _section(content.solution_title(result), _table(content.coefficients(result)))
        + _section("Multipliers", _table(content.multipliers(result)))
    )


def page(problem: Problem, certificate: Certificate, title: str) -> str:
    drawn = picture(problem, certificate)
    argument = ""
    for claim, answer in certificate.verdicts().items():
        body = _list("ol", answer.steps)
        if drawn and drawn.claim == claim:
            body += f"<figure>{drawn.svg}<figcaption>{escape(drawn.caption)}</figcaption></figure>"
        argument += f"<h3>{content.QUESTIONS[claim]} {answer.verdict.capitalize()}.</h3>{body}" if body else ""
    report = framed(
        f"<h1>{escape(title)}</h1>",
        verdicts_html(certificate),
        _section("The model as read", model_html(problem)),
        _section("The argument", argument),
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><title>{escape(title)}</title></head>'
        f"<body>{report}</body></html>\n"
    )

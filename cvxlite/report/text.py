"""Reports as plain text."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import indent
from typing import TYPE_CHECKING

from ..certificate import Certificate
from . import content
from .curvature import curvatures

if TYPE_CHECKING:
    from ..problem import Problem
    from ..result import Result

WIDEST_NAME = 40


def printable(text: str) -> str:
    """Names come from users' files, so their control characters must not reach a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def columns(rows: Iterable[tuple[str, str]], margin: str = "") -> str:
    pairs = [(printable(name).replace("\n", "\\n"), text) for name, text in rows]
    width = max((len(name) for name, _ in pairs if len(name) <= WIDEST_NAME), default=0)
    below = "\n" + margin + " " * width
    return "\n".join(f"{margin}{name:<{width}}{below * (len(name) > width)}  {text}" for name, text in pairs)


def _section(title: str, body: str) -> str:
    return f"{title}\n{body}" if body else ""


def _joined(*sections: str) -> str:
    return printable("\n\n".join(section for section in sections if section))


def verdicts_text(certificate: Certificate, claims: tuple[str, ...] = tuple(content.QUESTIONS)) -> str:
    answers = content.answers(certificate, claims)
    width = max(len(answer.verdict) for _, answer in answers)
    lines = columns((question, f"{answer.verdict:<{width}}  {answer.reason}") for question, answer in answers)
    advice = "\n".join(f"  {text}" for text in content.advice(answers))
    return _joined(lines, _section("What to change", advice))


def _model_text(problem: Problem) -> str:
    model = _section("The model as read", indent(str(problem), "  "))
    return _joined(model, _section("Shapes", columns(content.shapes(problem), "  ")))


def result_text(result: Result, detailed: bool = False) -> str:
    return _joined(
        verdicts_text(result.certificate, content.FIRST_QUESTIONS),
        columns(content.figures(result)),
        _section(content.solution_title(result), columns(content.coefficients(result), "  ")),
        _section("Multipliers", columns(content.multipliers(result), "  ")),
        _model_text(result.problem),
        _section("Other backends", columns(content.alternatives(result), "  ")) if detailed else "",
    )


def certificate_text(problem: Problem, certificate: Certificate) -> str:
    steps = [
        f"  {question} {answer.verdict}\n" + "\n".join(f"    {k}. {step}" for k, step in enumerate(answer.steps, 1))
        for question, answer in content.answers(certificate)
        if answer.steps
    ]
    argument, terms = (
        _section("The argument", "\n".join(steps)),
        _section("Curvature", columns(curvatures(problem), "  ")),
    )
    return _joined(verdicts_text(certificate), argument, _model_text(problem), terms)

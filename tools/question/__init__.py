"""Reads a question's window, number of failures and wanted elements, without a model."""

from tools.question.errors import UnreadableQuestion
from tools.question.period import describe_window, times_named
from tools.question.reading import ELEMENTS, NUMBER_WORDS, Element, Question, parse_question

__all__ = [
    "ELEMENTS",
    "NUMBER_WORDS",
    "Element",
    "Question",
    "UnreadableQuestion",
    "describe_window",
    "parse_question",
    "times_named",
]

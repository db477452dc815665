"""The error for a question that code cannot read with certainty."""

from tools.errors import InputError


class UnreadableQuestion(InputError):
    """The message says which part of the question is missing or ambiguous."""

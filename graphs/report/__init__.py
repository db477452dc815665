"""What a person reads of a result: a page, a summary, a notebook, and terminal views."""

from graphs.report.documents import write_index, write_reports
from graphs.report.notebook import write_notebook
from graphs.report.terminal import result_view, run_view

__all__ = ["result_view", "run_view", "write_index", "write_notebook", "write_reports"]

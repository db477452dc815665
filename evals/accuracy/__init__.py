"""Measures the survey against labelled faults: `python -m evals.accuracy`."""

"""Findings in metrics."""

"""Firstfault finds the root cause of a software failure in metrics, traces and logs."""

"""Drill-down views: bounded text about one series, call, trace or log search."""

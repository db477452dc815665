"""Findings in metrics, traces, logs and events, and the ranking of suspects."""

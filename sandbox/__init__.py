"""Isolated places to run code that a model or another agent wrote."""

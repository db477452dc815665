"""Scoring and benchmark data. Answers are read here and nowhere else."""

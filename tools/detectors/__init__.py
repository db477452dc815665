"""Trace anomaly detectors behind one contract. Only the neural detectors' modules import torch."""

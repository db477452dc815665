"""Readers, the store that they fill, and system profiles."""

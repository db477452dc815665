"""Recognises a file by its content, and turns it into queries for the four tables."""

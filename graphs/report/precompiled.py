"""Importing this compiles the report's templates, so that a fork server does so for all cases."""

from graphs.report.documents import compile_templates

compile_templates()

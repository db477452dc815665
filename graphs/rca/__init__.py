"""The investigation: survey, controller, tools, executor and verifier."""

"""State machines, each with the command that runs it."""

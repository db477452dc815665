"""Where commands print: results to `output`, and all else to `messages`."""

from rich.console import Console

# Markup is off because messages quote telemetry, file names and model text.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False)
output = Console(markup=False, highlight=False, emoji=False)

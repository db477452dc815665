"""One module for each subcommand of `firstfault`."""

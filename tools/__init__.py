"""Everything that an agent can call. No model is used in this package."""

"""OpenRCA's one-prompt sampling baselines, and the floor."""

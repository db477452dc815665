"""The statistics that all signals share: baselines, episodes and their strength."""

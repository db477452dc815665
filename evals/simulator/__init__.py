"""A simulated shop with known faults, written as OpenRCA's Market dataset is."""

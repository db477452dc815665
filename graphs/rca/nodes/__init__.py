"""The graph's nodes. Each one's return type names where it can go."""

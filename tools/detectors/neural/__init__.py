"""TADBench's seven detectors in PyTorch. docs/detectors-methods.md lists the departures."""

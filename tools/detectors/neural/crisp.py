"""CRISP (Zhang et al., USENIX ATC 2022): TraceAnomaly's model over the critical path."""

import numpy as np

from tools.detectors.arrays import Array
from tools.detectors.critical_path import critical_time
from tools.detectors.neural.trace_anomaly import TraceAnomaly
from tools.detectors.traces import TraceSet


class CRISP(TraceAnomaly):
    name = "CRISP"

    def entries(self, traces: TraceSet) -> tuple[Array, Array]:
        """The call paths on the critical path, and the exclusive time of each."""
        critical, exclusive = critical_time(traces)
        node = traces.merged.node_of_span
        nodes = np.flatnonzero(np.bincount(node, critical))
        return nodes, np.maximum(np.bincount(node, exclusive)[nodes], 0)

"""The four tables that every reader produces.

Times are UTC without a zone, durations are milliseconds and ids are text. `labels` and
`attributes` hold a JSON object with sorted keys. Whatever a source does not give is NULL.
"""

from typing import Literal

Table = Literal["metrics", "spans", "logs", "events"]

COLUMNS: dict[Table, dict[str, str]] = {
    "metrics": {
        "time": "TIMESTAMP",
        "component": "VARCHAR",
        "kpi": "VARCHAR",
        "labels": "VARCHAR",
        "value": "DOUBLE",
        "unit": "VARCHAR",
        "source": "VARCHAR",
    },
    "spans": {
        "time": "TIMESTAMP",
        "trace_id": "VARCHAR",
        "span_id": "VARCHAR",
        "parent_id": "VARCHAR",
        "component": "VARCHAR",
        "operation": "VARCHAR",
        "duration_ms": "DOUBLE",
        "error": "BOOLEAN",
        "kind": "VARCHAR",
        "peer": "VARCHAR",
        "attributes": "VARCHAR",
    },
    "logs": {
        "time": "TIMESTAMP",
        "component": "VARCHAR",
        "level": "VARCHAR",
        "message": "VARCHAR",
        "trace_id": "VARCHAR",
        "span_id": "VARCHAR",
        "source": "VARCHAR",
    },
    "events": {
        "time": "TIMESTAMP",
        "component": "VARCHAR",
        "kind": "VARCHAR",
        "message": "VARCHAR",
    },
}

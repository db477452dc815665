import pytest

from tests.telemetry.reading import EPOCH, load, rows

T = "2024-03-14 12:00:00"
EXPORTS = {
    "ClickHouse": (
        "Timestamp,TraceId,SpanId,ParentSpanId,SpanName,SpanKind,ServiceName,ResourceAttributes,"
        "Duration,StatusCode\n"
        f"{T}.000000000,t,a,,GET,Server,cart,\"{{'k8s.pod.name':'cart-0'}}\",20000000,Unset\n"
        f"{T}.002000000,t,b,a,query,Client,cart,\"{{'k8s.pod.name':'cart-0'}}\",5000000,Error\n"
    ),
    "RCAEval": (
        "time,traceID,spanID,serviceName,methodName,operationName,startTimeMillis,startTime,"
        "duration,statusCode,parentSpanID\n"
        f"12:00,t,a,cart-0,x,GET,{EPOCH}000,{EPOCH}000000,20000,0.0,\n"
        f"12:00,t,b,cart-0,x,query,{EPOCH}002,{EPOCH}002000,5000,14.0,a\n"
    ),
    "start and end": (
        "trace id,span id,parent id,pod,name,start,end,http.status_code\n"
        f"t,a,0000000000000000,cart-0,GET,{T}.000,{T}.020,200\n"
        f"t,b,a,cart-0,query,{T}.002,{T}.007,503\n"
    ),
    "unit in the header": (
        "time;trace;span;parent;pod;operation;Duration (s);error\n"
        f"{T};t;a;root;cart-0;GET;0,02;false\n{T},002;t;b;a;cart-0;query;0,005;true\n"
    ),
    "unit in the values": (
        "time,trace_id,span_id,parent_id,pod,operation,duration,status\n"
        f"{T},t,a,,cart-0,GET,0.02s,ok\n{T}.002,t,b,a,cart-0,query,5ms,error\n"
    ),
    "Elastic APM": (
        "@timestamp,trace.id,span.id,parent.id,kubernetes.pod.name,span.name,span.duration.us,"
        "event.outcome\n"
        f"{T}Z,t,a,-,cart-0,GET,20000,success\n{T}.002Z,t,b,a,cart-0,query,5000,failure\n"
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_one_trace_in_every_shape(export):
    telemetry = load("s.csv", EXPORTS[export])
    assert rows(
        telemetry, "spans", "at span_id parent_id component operation duration_ms error"
    ) == [
        (0, "a", None, "cart-0", "GET", 20, False),
        (0.002, "b", "a", "cart-0", "query", 5, True),
    ]


def traces(per_millisecond):
    lines = ["time,trace_id,span_id,parent_id,service,duration"]
    for trace in range(30):
        start = (EPOCH + trace) * 1000
        lines.append(f"{start},{trace},a,,web,{40 * per_millisecond}")
        lines.append(f"{start + 1 + trace},{trace},b,a,web,{8 * per_millisecond}")
    return "\n".join(lines)


@pytest.mark.parametrize("per_millisecond", [1e-3, 1, 1000, 10**6])
def test_the_unit_is_inferred_from_when_children_start(per_millisecond):
    telemetry = load("s.csv", traces(per_millisecond))
    assert set(rows(telemetry, "spans", "duration_ms")) == {(8,), (40,)}
    assert not telemetry.warnings


def test_a_unit_that_looks_wrong_is_obeyed_with_a_warning():
    telemetry = load("s.csv", traces(1000), span_duration_unit="ms")
    assert rows(telemetry, "spans", "duration_ms")[-1] == (40_000,)
    assert "--span-duration-unit us" in telemetry.warnings[0]


def test_ids_stay_text_and_repeated_or_endless_spans_are_kept():
    span = f"{T},00123,91234567890123456789012,,web,"
    text = f"time,trace_id,span_id,parent_id,service,duration_ms\n{span}\n{span}\n"
    expected = ("00123", "91234567890123456789012", None)
    assert rows(load("s.csv", text), "spans", "trace_id span_id duration_ms") == [expected] * 2

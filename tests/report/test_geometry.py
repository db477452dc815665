"""Axes, lines and the service graph's layout."""

from datetime import UTC
from itertools import pairwise

from hypothesis import example, given
from hypothesis import strategies as st

from graphs.report.axes import TimeAxis, ValueAxis
from graphs.report.charts import MOST_POINTS, chart_of, timeline_of
from graphs.report.layers import lay_out
from graphs.report.service_map import MOST_SERVICES, service_map_of
from tests.support.results import START, at, finding, full_result
from tools.evidence.records import CallEdge

NAMES = list("abcdefghij")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
@example([1e308, -1e308])
@example([1.7e308])
@example([5e-324])
@example([1_647_000_000.0, 1_647_000_090.0])
def test_every_value_lies_on_its_axis_and_no_label_repeats(values):
    axis = ValueAxis(values)
    assert all(0 <= axis.place(value) <= 100 for value in values)
    labels = [tick.label for tick in axis.ticks()]
    assert 2 <= len(labels) == len(set(labels)) <= 7


def test_ticks_fall_on_round_local_times():
    axis = TimeAxis(at(0).timestamp(), at(240).timestamp(), [], START.tzinfo)
    assert [tick.label for tick in axis.ticks()] == ["10:00", "11:00", "12:00", "13:00"]


def test_a_baseline_from_days_ago_leaves_the_window_its_room():
    samples = [*range(0, 600, 10), *range(300_000, 300_600, 10)]
    axis = TimeAxis(300_000, 300_600, samples, UTC)
    assert axis.place(300_600) - axis.place(300_000) > 45
    assert {tick.label[:5] for tick in axis.ticks()} == {"01-01", "01-04"}


def test_a_long_series_is_thinned_without_losing_its_peak():
    points = [(at(n / 200), 100.0 if n == 3001 else 1.0) for n in range(6000)]
    chart = chart_of(finding(1, "db", points=points).finding, full_result())
    heights = [float(point.split(",")[1]) for point in chart.line.split()]
    assert len(heights) <= MOST_POINTS
    assert min(heights) == 0


def test_the_line_stops_where_samples_are_missing():
    points = [(at(minute), 1.0) for minute in (*range(10), *range(20, 30))]
    assert chart_of(finding(1, "db", points=points).finding, full_result()).line.count("M") == 2


def test_the_timeline_is_in_order_of_onset_and_marks_the_cause():
    lanes = timeline_of(full_result(evidence=full_result().evidence[::-1])).lanes
    assert [(lane.component, lane.blamed) for lane in lanes] == [
        ("db", True),
        ("api", False),
        ("web", False),
    ]


@given(st.sets(st.permutations(NAMES).map(lambda names: tuple(names[:2])), max_size=30))
def test_any_graph_is_laid_out_without_overlap(edges):
    layout = lay_out(dict.fromkeys(NAMES, 24), sorted(edges))
    for (column, y), (next_column, next_y) in pairwise(sorted(layout.places.values())):
        assert column != next_column or next_y - y >= 24
    assert all(12 <= y <= layout.height - 12 for _, y in layout.places.values())
    for source, target in edges:
        first, *between, last = route = layout.routes[source, target]
        assert (first, last) == (layout.places[source], layout.places[target])
        assert all(abs(a[0] - b[0]) == 1 for a, b in pairwise(route))
        for column, y in between:
            assert all(abs(y - at) > 12 for c, at in layout.places.values() if c == column)


def roles_for(component, path):
    cause = full_result().root_causes[0].model_copy(update={"component": component, "path": path})
    drawn = service_map_of(full_result(root_causes=[cause]))
    return {box.name: box.role for box in drawn.boxes if box.role != "plain"}


def test_a_pod_is_drawn_as_its_service_and_a_node_by_itself():
    for pod in ("db-1", "db2-0", "db-7b6dc75c45-r66rb"):
        assert roles_for(pod, [pod, "api"]) == {"db": "origin", "api": "reached"}
    assert roles_for("db-proxy", []) == {"db-proxy": "origin"}
    assert roles_for("node-1", ["node-1", "db"]) == {"node-1": "origin", "db": "reached"}


def test_a_huge_graph_keeps_the_path_and_says_what_it_left_out():
    crowd = [CallEdge(caller="hub", callee=f"leaf{n}", calls=10**6) for n in range(500)]
    drawn = service_map_of(full_result(call_graph=[*crowd, *full_result().call_graph]))
    assert len(drawn.boxes) == MOST_SERVICES
    assert {"db", "api", "web", "cache"} <= {box.name for box in drawn.boxes}
    assert drawn.left_out == "435 services and 435 edges"

"""Results in the terminal. Every string is a `Text`, so nothing in it is read as markup."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from graphs.rca.result import Result, RootCause, Status
from graphs.report import contents, plain, wording

COLOURS: dict[Status, str] = {
    "answered": "green",
    "incomplete": "yellow",
    "insufficient_evidence": "yellow",
    "no_telemetry": "yellow",
    "failed": "red",
}
MOST_EVIDENCE = 4
MOST_SUSPECTS = 5


def result_view(result: Result) -> RenderableType:
    """The verdict, its evidence, the ranked suspects and the warnings."""
    result = plain.presentable(result)
    parts: list[RenderableType] = [_verdict(result)]
    parts += [_cause(result, cause) for cause in result.root_causes]
    if result.ranking:
        parts.append(_ranking(result))
    notes = [("missing", text) for text in result.missing]
    notes += [("warning", text) for text in result.warnings]
    if notes:
        parts.append(Padding(_labelled(notes, "yellow"), (0, 2)))
    return Group(*parts)


def run_view(
    results: Mapping[int, Result], scores: Mapping[int, float | None] | None = None
) -> RenderableType:
    """One line for each cause of each case, and a count of the outcomes."""
    known = {row: score for row, score in (scores or {}).items() if score is not None}
    table = _table("Row", "Component", "Reason", "Onset", "By", *(["Score"] if known else []))
    for row in sorted(results):
        result = plain.headline(results[row])
        status = Text(wording.STATUS_NAMES[result.status], COLOURS[result.status])
        by = Text(wording.answerer(result))
        if result.root_causes and result.status != "answered":
            by = Text.assemble(by, ", ", status)
        score = [_score(known.get(row))] if known else []
        clock = wording.Clock.of(result)
        lines = [
            [Text(cause.component), Text(cause.reason), Text(clock.time(cause.onset))]
            for cause in result.root_causes
        ] or [[status, Text(plain.shortened("".join(result.warnings[-1:]), 60), "dim"), Text()]]
        table.add_row(str(row), *lines[0], by, *score)
        for line in lines[1:]:
            table.add_row("", *line)
    counts = wording.status_counts(results.values())
    outcomes = ", ".join(f"{count} {name}" for name, count in counts.items())
    total = wording.counted(len(results), "case") + (f": {outcomes}." if outcomes else ".")
    return Group(table, Padding(Text(total), (0, 2)))


def _verdict(result: Result) -> RenderableType:
    phrases = wording.verdict(result)
    sentence = Text.assemble(*((p.text, "bold red" if p.is_component else "bold") for p in phrases))
    clock, lines = wording.Clock.of(result), [sentence]
    if result.window:
        period = clock.period(result.window.start, result.window.end)
        lines.append(Text(f"Window {period} ({clock.name}).", "dim"))
    lines.append(Text(f"{wording.attribution(result)} Took {wording.usage_text(result)}.", "dim"))
    return Panel(
        Group(*lines),
        title=Text(wording.STATUS_NAMES[result.status]),
        title_align="left",
        border_style=COLOURS[result.status],
    )


def _cause(result: Result, cause: RootCause) -> RenderableType:
    facts = ", ".join(filter(None, [cause.level, f"{cause.confidence} confidence"]))
    rows = [("why", cause.explanation)] if cause.explanation else []
    if len(cause.path) > 1:
        rows.append(("path", " > ".join(cause.path)))
    for item in contents.leading(result, cause, MOST_EVIDENCE):
        rows.append((item.id, plain.shortened(item.text, 240)))
    heading = Text.assemble((cause.component, "bold"), (f" ({facts})", "dim"))
    return Padding(Group(heading, _labelled(rows, "cyan")), (1, 2, 0, 2))


def _ranking(result: Result) -> RenderableType:
    table, clock = _table("#", "Suspect", "Reason", "Onset", "Score"), wording.Clock.of(result)
    blamed = {cause.component for cause in result.root_causes}
    for place, ranked in enumerate(result.ranking[:MOST_SUSPECTS], 1):
        cells = (str(place), ranked.component, ranked.reason, clock.time(ranked.onset))
        style = "bold" if ranked.component in blamed else ""
        table.add_row(*map(Text, cells), f"{ranked.score:.1f}", style=style)
    return table


def _score(score: float | None) -> Text:
    if score is None:
        return Text()
    return Text(f"{score:.2f}", "green" if score == 1 else "yellow" if score else "red")


def _table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        numeric = heading in ("#", "Row", "Score")
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    return table


def _labelled(rows: Iterable[tuple[str, str]], style: str) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=style, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(Text(label), Text(text))
    return grid

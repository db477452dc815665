"""Prints the survey's accuracy, with 95% intervals, for each set of labelled cases."""

import argparse
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.progress import track
from rich.table import Table

from evals.accuracy.cases import labelled_cases, quiet_cases
from evals.accuracy.measure import CHECKS, Outcome, Tally, measure, tallies
from tools.errors import InputError


def _cell(tally: Tally | None) -> str:
    if tally is None:
        return ""
    return f"{tally.right}/{tally.cases} ({tally.share.low:.0%}–{tally.share.high:.0%})"


def _show(console: Console, title: str, outcomes: Sequence[Outcome]) -> None:
    groups = tallies(outcomes)
    checks = [check for check in CHECKS if check in groups["all"]]
    table = Table("Fault", *checks, title=title)
    for group, counted in groups.items():
        table.add_row(group, *(_cell(counted.get(check)) for check in checks))
    console.print(table)
    for outcome in outcomes:
        if failed := [check for check, passed in outcome.passed.items() if not passed]:
            console.print(
                f"{outcome.case} misses {', '.join(failed)}: "
                f"expected {outcome.expected or 'no cause'}; got {outcome.answered}"
            )


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evals.accuracy", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="PATH[:ROWS]", help=labelled_cases.__doc__)
    parser.add_argument(
        "--quiet",
        nargs=4,
        metavar=("PATH", "START", "MINUTES", "COUNT"),
        help="consecutive fault-free windows, in which no cause should be named",
    )
    arguments = parser.parse_args(argv)
    if not arguments.sets and not arguments.quiet:
        parser.error("name a dataset or give --quiet")
    try:
        sets = {name: labelled_cases(name) for name in arguments.sets}
        if arguments.quiet:
            sets["fault-free windows"] = quiet_cases(*arguments.quiet)
        for title, cases in sets.items():
            if not cases:
                raise InputError(f"{title}: no such rows")
            shown = track(cases, "Surveying", console=Console(stderr=True), transient=True)
            _show(Console(markup=False, highlight=False), title, [measure(case) for case in shown])
    except InputError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

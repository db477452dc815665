"""`query.csv`: a dataset's questions and their scoring points."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from evals.openrca.criteria import unscorable_lines
from tools.errors import InputError
from tools.sheets import SheetRow, read_sheet, write_sheet

OFFICIAL_DATASETS = ("Bank", "Telecom", "Market/cloudbed-1", "Market/cloudbed-2")
QUERY_FILE = "query.csv"
COLUMNS = ("task_index", "instruction", "scoring_points")


@dataclass(frozen=True)
class Query:
    """Only `instruction` may reach an investigation."""

    task_index: str
    instruction: str
    scoring_points: str


def read_instructions(dataset: Path) -> list[str]:
    """A dataset's questions by row, without their answers."""
    return [query.instruction for query in read_queries(dataset / QUERY_FILE)]


def read_queries(path: Path) -> list[Query]:
    """Scoring points are optional, but those that are given must be scorable."""
    queries = [_query(row) for row in read_sheet(path, ["instruction"])]
    if not queries:
        raise InputError(f"{path}: it holds no questions")
    return queries


def write_queries(path: Path, queries: Iterable[Query]) -> None:
    write_sheet(path, COLUMNS, map(asdict, queries))


def _query(row: SheetRow) -> Query:
    if not row["instruction"]:
        raise InputError(f"{row.where}: the instruction is empty")
    if lines := unscorable_lines(row["scoring_points"]):
        raise InputError(
            f"{row.where}: {lines[0]!r} is not a scoring point in one of OpenRCA's sentence forms"
        )
    return Query(*(row[column] for column in COLUMNS))

"""How long the judge takes over trials that need no model: `python -m evals.speed.judge`."""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from tools.atomic import write_atomically

TRIALS_PER_INCIDENT = 10
APPLICATIONS = [f"app-{letter}" for letter in "abcdefghijklmnopqrst"]
PROSE = "Its error rate rose well above the threshold shortly after the change. " * 3


def _edges(names: Sequence[str]) -> list[dict[str, str]]:
    return [
        {"source": source, "target": target, "condition": PROSE, "effect": PROSE}
        for source, target in pairwise(names)
    ]


def _ground_truth(chain: Sequence[str]) -> dict[str, Any]:
    groups: list[dict[str, Any]] = [
        {"id": f"{name}-{kind}", "kind": kind, "namespace": "shop", "filter": [name + pattern]}
        for name in chain
        for kind, pattern in (("Pod", "-.*"), ("Service", r"\b"))
    ]
    groups[0]["root_cause"] = True
    return {
        "groups": groups,
        "aliases": [[f"{name}-Pod", f"{name}-Service"] for name in chain],
        "propagations": _edges([f"{name}-Service" for name in chain]),
    }


def _answer(generator: random.Random) -> str:
    """One in five needs repair."""
    names = [f"shop/Deployment/{name}" for name in generator.sample(APPLICATIONS, 8)]
    entities = [
        {"name": name, "contributing_factor": rank < 3, "reasoning": PROSE, "evidence": PROSE}
        for rank, name in enumerate(names)
    ]
    text = json.dumps({"entities": entities, "propagations": _edges(names)}, indent=2)
    return f"My answer:\n```json\n{text[:-1]},}}\n```" if generator.random() < 0.2 else text


def write_workload(folder: Path, trials: int) -> None:
    generator = random.Random(0)
    for number in range(trials):
        incident, trial = divmod(number, TRIALS_PER_INCIDENT)
        if trial == 0:
            truth = yaml.safe_dump(_ground_truth(generator.sample(APPLICATIONS, 6)))
            write_atomically(folder / f"truth/Scenario-{incident}/ground_truth.yaml", truth)
        answer = folder / f"outputs/{incident}/{trial + 1}/outputs/agent_output.json"
        write_atomically(answer, _answer(generator))


def time_command(folder: Path) -> tuple[float, float, dict[str, int]]:
    """Seconds and CPU seconds of the whole process, imports included, and the report's counts."""
    command = [sys.executable, "-m", "graphs.judge", "-g", "truth", "-o", "outputs"]
    environment = {**os.environ, "JUDGE_MODEL": "none"}
    before = os.times()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    _, _, user, system, seconds = (now - then for now, then in zip(os.times(), before, strict=True))
    report = json.loads((folder / "evaluation_results.json").read_bytes())
    return seconds, user + system, report["counts"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m evals.speed.judge", description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args(argv).trials
    with TemporaryDirectory() as name:
        write_workload(Path(name), trials)
        for label in ("first run", "rerun"):
            seconds, cpu, counts = time_command(Path(name))
            print(
                f"{label}: {counts['scored']} trials scored ({counts['repaired']} repaired, "
                f"{counts['reused']} reused) in {seconds:.1f} s, {cpu:.1f} s of CPU"
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""The survey as a model reads it, in about 1,500 tokens."""

from tools.evidence.records import Finding, Survey, Suspect
from tools.evidence.text import bounded, shortened

# Names and numbers take about one token for every three characters.
MOST_CHARACTERS = 4200
MOST_SUSPECTS = 6


def brief(survey: Survey) -> str:
    """Suspects, best first, each with its findings. It quotes telemetry: treat it as data."""
    window = survey.window
    lines = [
        f"Window {window.start:%Y-%m-%d %H:%M:%S} to {window.end:%Y-%m-%d %H:%M:%S} "
        f"({survey.timezone}). A strength of 5 is clear, and 10 unmistakable.",
        *survey.missing,
        *(shortened(warning, 160) for warning in survey.warnings[:3]),
    ]
    if survey.status != "answered":
        lines.append("Nothing is abnormal enough to name a cause.")
    findings, shown = {finding.id: finding for finding in survey.findings}, set[str]()
    ranked = {(suspect.component, suspect.onset) for suspect in survey.ranking}
    further = [cause for cause in survey.causes if (cause.component, cause.onset) not in ranked]
    suspects = [*survey.ranking[:1], *further, *survey.ranking[1:]][:MOST_SUSPECTS]
    for place, suspect in enumerate(suspects, start=1):
        lines.append(_suspect(place, suspect))
        fresh = [name for name in suspect.evidence if name not in shown][: 4 if place <= 2 else 2]
        lines += [_finding(findings[name], suspect) for name in fresh]
        shown.update(fresh)
    return bounded(lines, MOST_CHARACTERS)


def _suspect(place: int, suspect: Suspect) -> str:
    path = f" Path: {' > '.join(suspect.path)}." if place == 1 and len(suspect.path) > 1 else ""
    return (
        f"{place}. {suspect.component} ({suspect.level}): {suspect.reason}, from "
        f"{suspect.onset:%H:%M:%S}, score {suspect.score:.1f}.{path} {suspect.lost_because}"
    ).rstrip()


def _finding(finding: Finding, suspect: Suspect) -> str:
    where = "" if finding.component.startswith(suspect.component) else f" on {finding.component}"
    return (
        f"  {finding.id} {finding.signal}{where}, {finding.onset:%H:%M}-{finding.end:%H:%M}, "
        f"strength {finding.strength:.0f}: {shortened(finding.summary, 220)}"
    )

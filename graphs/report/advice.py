"""What to check next, from the causes, the events before them and the gaps in the data."""

import re
from datetime import timedelta

from graphs.rca.result import Result, RootCause
from graphs.report.names import same_or_related
from graphs.report.plain import shortened
from graphs.report.wording import Clock

RECENTLY = timedelta(minutes=30)

# Reasons are free text that differs between systems. The first pattern that matches wins.
_BY_REASON = {
    r"terminat|restart|kill|crash|close": "Find why {} stopped: read its exit status, the last "
    "logs of the previous process, and any eviction or out-of-memory kill on its host.",
    r"\bcpu\b": "Find what uses the CPU in {} (top, or a profile), and compare it with the CPU "
    "limit: throttling makes every request wait.",
    r"memory|heap|\boom\b": "Find what holds the memory in {}, whether it is still growing, and "
    "how near it is to the limit.",
    r"space|disk full": "Find what filled the disk of {} (du, and deleted files that are still "
    "open), and how much room is left.",
    r"disk|i/o|\bio\b": "Find which process reads or writes so much on {} (iotop, pidstat -d), and "
    "whether a backup or a compaction was due.",
    r"connection": "Compare the open connections of {} with its limit, and find which client "
    "holds them.",
    r"packet|loss|retransmi|corrupt": "Read the interface and TCP counters of {} and its host "
    "(ip -s link, nstat) for drops, errors and retransmissions.",
    r"network": "Measure the round trip to {} from one of its callers, and look at traffic "
    "shaping (tc qdisc), the sidecar and the host's link.",
    r"code|defect|exception|error|flow": "Read the logs of {} from the onset on, and compare a "
    "trace from after it with one from before.",
}
_OTHERWISE = "Read the logs and a slow or failed trace of {} from the onset on."
_BY_STATUS = {
    "insufficient_evidence": [
        "Widen or move the window: a failure that began before it also spoils the baseline.",
        "Name a time that was surely healthy with --baseline-start and --baseline-end.",
    ],
    "no_telemetry": [
        "Run firstfault inspect on the files to see which times they cover.",
        "Check the time zone: a window that is whole hours off usually needs --timezone.",
    ],
    "failed": ["Mend what the warnings name, then run the same command again."],
    "incomplete": ["Run it again once the cause in the warnings is mended or the budget raised."],
}


def next_checks(result: Result) -> list[str]:
    checks = [check for cause in result.root_causes for check in _for_cause(result, cause)]
    checks += _BY_STATUS.get(result.status, [])
    blamed = {cause.component for cause in result.root_causes}
    rival = next((each for each in result.ranking if each.component not in blamed), None)
    if rival and any(cause.confidence != "high" for cause in result.root_causes):
        checks.append(f"Rule out {rival.component}, the strongest alternative.")
    if result.missing and result.status != "no_telemetry":
        checks.append("Export the missing data if you have it, and run again.")
    return list(dict.fromkeys(checks))


def _for_cause(result: Result, cause: RootCause) -> list[str]:
    if not cause.component:
        return []
    clock = Clock.of(result)
    matching = (text for key, text in _BY_REASON.items() if re.search(key, cause.reason.lower()))
    check = next(matching, _OTHERWISE).format(cause.component)
    before = [
        event
        for event in result.events
        if timedelta(0) <= cause.onset - event.time <= RECENTLY
        and (not event.component or same_or_related(event.component, cause.component))
    ]
    if not before:
        when = clock.time(cause.onset)
        return [check, f"Ask what changed on {cause.component} shortly before {when}."]
    event = max(before, key=lambda event: event.time)
    return [
        f"Start with the {event.kind} event at {clock.time(event.time)}, which came before "
        f"{cause.component} failed: {shortened(event.message, 160)}",
        check,
    ]

"""What a question asks for."""

import re
import unicodedata
from datetime import tzinfo
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from tools.question.errors import UnreadableQuestion
from tools.question.period import read_window, without_times
from tools.telemetry.window import Window

Element = Literal["time", "component", "reason"]
ELEMENTS: tuple[Element, ...] = ("time", "component", "reason")

NUMBER_WORDS = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
NUMBERS = {word: value for value, word in enumerate(NUMBER_WORDS)}
NUMBERS |= {"single": 1, "twice": 2, "both": 2, "pair of": 2, "couple of": 2}

_ANY_NUMBER = rf"\d{{1,2}}|{'|'.join(NUMBERS)}"
_NUMBER = rf"(?<![\w.-])(?P<number>(?P<one>1|one|single)|{_ANY_NUMBER})(?![\w-])"
_FAILURE = r"(?:failure|fault|incident|outage|issue|problem|root.cause|disruption|anomal(?:y|ie))"
# Adjectives may stand between a number and its noun; these words show that it counts another noun.
_NOT_ADJECTIVE = r"of|the|an?|or|and|with|had|has|have|in|for|minute|hour|second|\w+(?<![su])s"
_ADJECTIVE = rf"(?!(?:{_NOT_ADJECTIVE})\b)[a-z-]+,? "
# The noun must agree with its number: "node 3 failure" counts nothing.
_COUNTED = rf"{_FAILURE}(?(one)\b|(?:s| events| cases)\b)"
COUNTS = [
    re.compile(
        rf"(?:number|count) of {_FAILURE}s[^.\d]{{0,60}}?(?: is| was| as| at|[:=]) ?{_NUMBER}"
    ),
    re.compile(rf"{_FAILURE}(?:s| count) ?(?:[:=]|(?<=count )is) ?{_NUMBER}"),
    re.compile(rf"{_NUMBER} (?:\(\d+\) )?(?:{_ADJECTIVE}){{0,3}}{_COUNTED}"),
    re.compile(rf"\b(?:failed|broke|went down) {_NUMBER}(?:(?<=twice)| times)"),
]
VAGUE_COUNT = re.compile(
    rf"\b(?:at least|at most|up to|more than|\w+ or) (?:more|{_NUMBER}) "
    rf"(?:{_ADJECTIVE}){{0,3}}{_FAILURE}"
)
SINGULAR = re.compile(rf"\ban? (?:\S+ ){{0,2}}{_FAILURE}\b(?! (?:reason|component))")
PLURAL = re.compile(rf"\b{_FAILURE}s\b|\b(?:{_ANY_NUMBER}) (?:errors|crashes)\b")

_ASKING = (
    r"\b(?:identif|determin|pinpoint|find|locat|ascertain|establish|unknown|undetermined|unclear)"
    r"|\b(?:name|give|tell|report|state|provide|explain|say|list|need|work out|figure out)\b"
)
REQUEST = re.compile(rf"\?|{_ASKING}")
DECLINED = re.compile(
    r"\b(?:(?:do not|don't|need not|no need to) (?:need|report|give|identify|name|include)|not the)"
    r"\b[^.;?]*|\b(?:the|its) (?:\w+ ){1,4}(?:is|are) (?:already known|not (?:needed|required))"
)
MENTIONS: dict[Element, re.Pattern[str]] = {
    "time": re.compile(
        r"\b(?:date ?times?|timestamps?|onsets?|moments?)\b"
        r"|\b(?:occurrence|start|exact|precise|specific|what|(?<!at )the|its|their|cause) times?\b"
        r"(?![ -](?:range|window|frame|period|span|interval|zone))"
        r"|\btimes?(?:,| and) (?:the )?(?:component|reason)|(?:component|reason)(?:,|,? and) time\b"
        rf"|(?:^|[,:] |(?:{_ASKING})\w* |\b(?:and|out|me|us|know|exactly) )when\b"
    ),
    "component": re.compile(
        r"\b(?:components?|culprits?)\b|\bwhere\b(?= (?:did|it|the (?:fault|failure)|and))"
        r"|\b(?:which|what|faulty|failing|responsible|cause) "
        r"(?:micro)?(?:service|pod|node|host)s?\b"
    ),
    "reason": re.compile(
        r"\b(?:reasons?|why|(?:fault|failure) types?"
        r"|(?:type|kind) of f(?:ault|ailure))\b"
    ),
}


class Question(BaseModel):
    """The window, how many failures lie in it, and what is asked about each."""

    model_config = ConfigDict(frozen=True)

    window: Window
    failures: PositiveInt
    wanted: frozenset[Element]


def parse_question(text: str, zone: tzinfo) -> Question:
    """Clock times are in `zone`, unless the question gives an offset or a zone of its own."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("\u2019", "'").split())
    try:
        window = read_window(plain, zone)
        prose = without_times(plain).lower()
        return Question(window=window, failures=_read_count(prose), wanted=_read_wanted(prose))
    except UnreadableQuestion as error:
        shown = plain if len(plain) <= 120 else f"{plain[:120]}..."
        raise UnreadableQuestion(f"cannot read the question {shown!r}: {error}") from None


def _read_count(prose: str) -> int:
    if vague := VAGUE_COUNT.search(prose):
        raise UnreadableQuestion(f"{vague[0]!r} is not an exact number of failures")
    stated = [match["number"] for pattern in COUNTS for match in pattern.finditer(prose)]
    counts = {NUMBERS[word] if word in NUMBERS else int(word) for word in stated}
    if len(counts) > 1 and stated[0] != "one" and "one" in stated:
        # After a larger number it means "each": "two failures; give one root cause for each".
        counts.discard(1)
    if len(counts) > 1:
        raise UnreadableQuestion(f"it gives several numbers of failures: {sorted(counts)}")
    if counts == {0}:
        raise UnreadableQuestion("it says that there was no failure")
    plural, singular = PLURAL.search(prose), SINGULAR.search(prose)
    if not counts and plural and not (singular and singular.start() < plural.start()):
        raise UnreadableQuestion("it speaks of several failures but does not say how many")
    return counts.pop() if counts else 1


def _read_wanted(prose: str) -> frozenset[Element]:
    """Only sentences that ask count. A question that names no element asks for all three."""
    sentences = re.split(r"(?<=[.?!;]) ", DECLINED.sub("", prose))
    asking = [sentence for sentence in sentences if REQUEST.search(sentence)] or sentences
    named = [e for e in ELEMENTS if any(MENTIONS[e].search(sentence) for sentence in asking)]
    return frozenset(named or ELEMENTS)

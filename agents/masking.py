"""Hides keys, tokens, passwords and e-mail addresses in text that leaves the process.

Every pattern starts at a literal or at the start of a word, so that masking takes linear time.
"""

import re
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")

SECRET = "[secret]"
EMAIL = "[email]"
SECRET_VARIABLE = re.compile(
    r"(OPENAI|JUDGE|LANGSMITH|LANGCHAIN|E2B|FIRSTFAULT|PROMETHEUS)_(\w*_)?(KEY|TOKEN)"
)
# Local servers take placeholders such as "none" for a key, and those words must stay readable.
SHORTEST_KEY = 8

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pwd"
_CREDENTIAL = (
    r"secret|token|credentials?|session[_-]?id|authorization|cookie|signature"
    r"|(?:api|access|secret|private|account|auth|license|subscription)[_-]?key"
)
_NAME = f"{_PASSWORD}|{_CREDENTIAL}"
_KEY_FORMATS = (
    r"eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*",
    r"sk-(?:proj-|ant-|or-|live-|test-|svcacct-)[\w-]{12,}",
    r"sk-[A-Za-z0-9]{16,}[\w-]*",
    r"[spr]k_(?:live|test)_\w{10,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"AIza[\w-]{30,}",
    r"(?:gh[pousr]|github_pat|hf|e2b|lsv2_[a-z]{2}|npm|gsk|whsec)_[A-Za-z0-9]{20,}\w*",
    r"(?:xox[abeprs]|glpat)-[\w-]{10,}",
    r"(?:SG|ya29|hvs)\.[\w.-]{20,}",
)
_UNMASKED = r"(?!\[(?:secret|email)\])"
_BARE_VALUE = r"""[^\s"'&,;<>(){}\\]"""
_RULES = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]{0,40}-----)?",
            SECRET,
        ),
        (rf"(?<![\w-])(?:{'|'.join(_KEY_FORMATS)})", SECRET),
        (r"(://[^\s/:@]{0,128}:)[^\s/]{1,256}@", rf"\1{SECRET}@"),
        (
            r"""(?i)(authorization\\?["']?[ \t]{0,3}[:=][ \t]{0,3}\\?["']?"""
            r"(?:bearer|basic|token|apikey) +)[\w.~+/=-]+",
            rf"\1{SECRET}",
        ),
        (r"(?i)(\bbearer +)(?=[a-z]{0,64}[\d._-][\w.-]|[a-z]{20})[\w.~+/=-]{8,}", rf"\1{SECRET}"),
        (r"(?i)(\b(?:set-)?cookie: *)[\w.-]{1,128}=[^\r\n\"']+", rf"\1{SECRET}"),
        (
            rf"""(?i)((?:{_NAME})\\?["']?[ \t]{{0,3}}(?:=>|[:=])[ \t]{{0,3}}(\\?["']))"""
            r"(?:(?!\2)(?:\\.|[^\r\n\\])){1,4096}(?=\2)",
            rf"\1{SECRET}",
        ),
        (rf"(?i)((?:{_NAME})=(?!=)){_UNMASKED}{_BARE_VALUE}+", rf"\1{SECRET}"),
        (
            rf"""(?i)((?:{_PASSWORD})["']?(?::| =) {{0,3}}|--password ){_UNMASKED}{_BARE_VALUE}+""",
            rf"\1{SECRET}",
        ),
        # After "token: " comes prose as often as a token, so the value must look like one.
        (
            rf"(?i)((?:{_CREDENTIAL})(?::| =)? {{0,3}}(?<=[ :=]))"
            r"(?=[\w.+/-]{0,64}\d)(?=[\w.+/-]{0,64}[a-z]{2})[\w.+/=-]{12,}",
            rf"\1{SECRET}",
        ),
        # A systemd unit such as getty@tty1.service is a component, not an address.
        (
            r"(?<![\w.+%-])[\w.+%-]+(?:@|%40)(?:[A-Za-z0-9-]{1,63}\.){1,8}"
            r"(?!(?:service|socket|slice|scope|timer|mount|target)\b)[A-Za-z]{2,24}\b",
            EMAIL,
        ),
    )
]

_own_keys: frozenset[str] = frozenset()


def protect(key: str) -> None:
    """Mask `key` from now on, whatever it looks like."""
    global _own_keys
    if len(key) >= SHORTEST_KEY and key not in _own_keys:
        _own_keys |= {key}


def mask_own_keys(text: str) -> str:
    for key in sorted(_own_keys, key=len, reverse=True):
        text = text.replace(key, SECRET)
    return text


def mask(text: str) -> str:
    text = mask_own_keys(text)
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text


def mask_values(value: Any) -> Any:
    """A copy of nested lists and dictionaries with every string masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {key: mask_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_values(item) for item in value]
    return value


def mask_model(model: Model) -> Model:
    return type(model).model_validate(mask_values(model.model_dump()))

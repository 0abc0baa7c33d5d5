"""Masks tokens, passwords and dumps of the environment.

Masking a text twice changes nothing more, since no pattern matches a mask.
"""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kernelgate.records.model import Case, Record

MASK = "<secret>"

#: The secrets in the environment, the longest first, each with the name of its variable.
Secrets = tuple[tuple[str, str], ...]

#: In a message, this many characters of a variable's secret are masked wherever they stand,
#: and this many beside the `...` with which pytest shortens a value.
_PIECE, _CUT_PIECE = 12, 4

_SECRET_VARIABLE = re.compile(
    r"TOKEN(?!S|IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY"
    r"|_(PASS|PWD|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK)(_|$)",
    re.IGNORECASE,
)
#: Values such as `true`, `3600` or `postgres`, which occur in a text for other reasons too.
_COMMON = re.compile(r".{,5}|[A-Z]?[a-z]{,10}|[A-Z]{,10}|[\d.]{,9}")
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:hf|gh[pousr]|npm)_[A-Za-z0-9]{20,}|github_pat_\w{20,}"
    r"|(?:glpat|nvapi|xox[abeprs]|sk-ant|sk-proj)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}"
    r"|pypi-Ag[\w-]{20,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)"
    r"|(?:(?<=Bearer )|(?<=Basic ))(?=[A-Za-z]*[\d=])[\w.~+/=-]{12,}"
)
#: The password of a URL, or a token in the place of its user.
_IN_URL = re.compile(r"(://[^\s/:@<]*:|://(?=[^\s/:@]{16}))(?!<)([^\s/'\"]+)(?=@)")

#: A parameter whose value is a secret whatever it looks like. `token` and `key` alone are not.
_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private)[_-]?key"
    r"|(?:api|access|auth|bearer|refresh|session|hf|github)[_-]?token)"
)
_ASSIGNED = rf"(?:{_NAME}|token(?=['\"]?[ =:]+['\"]?(?=[A-Za-z_]*\d)\w{{16}}))"
_QUOTED_PAIR = re.compile(
    rf"({_ASSIGNED}\\?['\"]?(?: ?= ?|: ?)b?\\?(['\"]))(?!<)((?:(?!\2).)+)", re.IGNORECASE
)
#: In an id, a value ends where the next named parameter begins.
_BARE_PAIR = re.compile(
    rf"((?:{_ASSIGNED}=|--{_NAME}(?: |', ')))(?![<='\"-]|(?:None|True|False)\b)"
    r"((?:(?!-\w+=|[,)\]]+(?:\s|$))[^\s'\"&])+)",
    re.IGNORECASE,
)
#: A variable in the repr of a dict or of its items, or in JSON.
_ENTRY = re.compile(r"""((['"])(\w+)\2[:,] ?b?(['"]))((?:\\.|(?!\4)[^\\\n])*)""")
#: A variable in the output of `env` or `export`, or in the repr of that.
_LINE = re.compile(
    r"""((?:^|(?<=[\s'"])|(?<=\\n)|(?<=\\x00))([A-Z][A-Z0-9_]+)=)"""
    r"""((?:(?!\\n|\\x00| [A-Z_]+=)[^\n'])*)"""
)
_CUT_ENTRY = re.compile(r"""(?<=\.\.\.)[^'"\s]+(?=['"][,})\]])""")
_USUAL_VARIABLES = {"PATH", "HOME", "USER", "LANG", "PWD", "SHELL", "PYTHONPATH"}
_MASKED_PARAMETERS = re.compile(r"\[.*<secret[\w:-]*>.*\]")


def mask(message: str) -> str:
    """Mask every secret in a message."""
    return _mask_message(message, _of_environment())


@functools.lru_cache(maxsize=4096)
def _mask_message(message: str, secrets: Secrets) -> str:
    message = _mask_values(_mask_dumps(message), secrets, lambda _: MASK)
    message = _BARE_PAIR.sub(rf"\1{MASK}", message)
    for secret, _ in secrets:
        message = _mask_pieces(message, secret)
    return message


def mask_code(source: str) -> str:
    """Mask only literal values, so that `password=password` stays valid code."""
    return _mask_values(source, _of_environment(), lambda _: MASK)


def mask_id(case_id: str) -> str:
    """Mask the parameters of an id. Equal ids stay equal, and different ones stay different."""
    return _mask_id(case_id, _of_environment())


def _mask_id(case_id: str, secrets: Secrets) -> str:
    start = re.search(r"[\[( ]", case_id)
    if not start:
        return case_id
    return case_id[: start.start()] + _mask_parameters(case_id[start.start() :], secrets)


@functools.lru_cache(maxsize=16384)
def _mask_parameters(text: str, secrets: Secrets) -> str:
    text = _mask_values(text, secrets, numbered_mask)
    return _BARE_PAIR.sub(lambda pair: pair[1] + numbered_mask(pair[2]), text)


@functools.cache
def numbered_mask(secret: str) -> str:
    """A mask with a short, slow digest: enough to tell two cases apart, too little to confirm."""
    digest = hashlib.pbkdf2_hmac("sha256", secret.encode(errors="replace"), b"kernelgate", 10_000)
    return f"<secret-{digest[:3].hex()}>"


def is_secret_parameter(name: str) -> bool:
    return bool(re.search(f"{_NAME}$", name, re.IGNORECASE))


def selectable(case_id: str) -> str:
    """The id without its parameters if they are masked, since pytest would not find those."""
    return _MASKED_PARAMETERS.sub("", case_id)


def mask_record(record: Record) -> Record:
    """Mask a record before it is shown or sent on, since an older release may not have."""
    secrets = _of_environment()
    cases = (_mask_case(case, secrets) for case in record.results.values())
    return replace(record, results={case.id: case for case in cases})


def _mask_case(case: Case, secrets: Secrets) -> Case:
    case_id, message = _mask_id(case.id, secrets), _mask_message(case.message, secrets)
    if (case_id, message) == (case.id, case.message):
        return case
    rerun = case.rerun and selectable(mask_id(case.rerun))
    return replace(case, id=case_id, message=message, rerun=rerun)


def _of_environment() -> Secrets:
    # Decoding every variable for every id would take longer than all the rest.
    return _secrets_among(tuple(os.environ._data.items()))  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=1)
def _secrets_among(variables: tuple[tuple[bytes, bytes], ...]) -> Secrets:
    found = {}
    for name, value in sorted((os.fsdecode(n), os.fsdecode(v).strip()) for n, v in variables):
        is_key = name.upper().endswith("_KEY") and len(value) >= 16
        is_path = value.startswith("/") and os.path.lexists(Path(value).parent)
        if (is_key or _SECRET_VARIABLE.search(name)) and not is_path:
            found[value] = name
        found |= {password: name for _, password in _IN_URL.findall(value)}
    rare = (secret for secret in found if not _COMMON.fullmatch(secret))
    return tuple((secret, found[secret]) for secret in sorted(rare, key=len, reverse=True))


def _mask_values(text: str, secrets: Secrets, mask_of: Callable[[str], str]) -> str:
    for secret, name in secrets:  # By name, since each CI job may have another token.
        text = text.replace(secret, f"<secret:{name}>")
    text = _TOKEN.sub(lambda token: mask_of(token[0]), text)
    text = _IN_URL.sub(lambda url: url[1] + mask_of(url[2]), text)
    return _QUOTED_PAIR.sub(lambda pair: pair[1] + mask_of(pair[3]), text)


def _mask_dumps(text: str) -> str:
    """Mask the value of every variable in a dump: a name does not always show a secret."""

    def is_variable(name: str) -> bool:
        is_known = name in _USUAL_VARIABLES or name in os.environ
        return is_known or (name.isupper() and bool(_SECRET_VARIABLE.search(name)))

    def mask_entry(entry: re.Match[str]) -> str:
        return entry[1] + MASK if entry[3].isupper() or is_variable(entry[3]) else entry[0]

    if "env={" in text or any(is_variable(entry[3]) for entry in _ENTRY.finditer(text)):
        text = _CUT_ENTRY.sub(MASK, _ENTRY.sub(mask_entry, text))
    # One or two, as in "pass CUDA_LAUNCH_BLOCKING=1", are advice and no dump.
    is_dump = sum(is_variable(line[2]) for line in _LINE.finditer(text)) >= 3

    def mask_line(line: re.Match[str]) -> str:
        is_secret = _SECRET_VARIABLE.search(line[2]) and not _COMMON.fullmatch(line[3])
        return line[1] + MASK if is_dump or is_secret else line[0]

    return _LINE.sub(mask_line, text)


def _mask_pieces(text: str, secret: str) -> str:
    """Mask what is left of a secret that was shortened, wrapped, escaped or shown in a diff."""
    pieces = [(secret[n : n + _PIECE], 0, 0) for n in range(len(secret) - _PIECE + 1)]
    if "..." in text:
        for length in range(_CUT_PIECE, _PIECE):
            pieces += [(f"{secret[:length]}...", 0, 3), (f"...{secret[-length:]}", 3, 0)]
    hidden: set[int] = set()
    for piece, before, after in pieces:
        if piece in text:
            for found in re.finditer(re.escape(piece), text):
                hidden.update(range(found.start() + before, found.end() - after))
    if not hidden:
        return text
    return "".join(
        c if n not in hidden else MASK * (n - 1 not in hidden) for n, c in enumerate(text)
    )

"""Which servers to stand in front of, and what tells one from another."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError, model_validator
from typing_extensions import Self

from sayso_client.shared import values

_NOISE = re.compile(
    r"_|SHLVL|(OLD)?PWD|PATH|TE?MP(DIR)?|LANG|LC_.*|COLUMNS|LINES|(COLOR)?TERM.*|.*DISPLAY|WINDOWID"
    r"|(SSH|XDG|XPC|DBUS|TMUX|ITERM|VSCODE|CURSOR|CLAUDE|PYTEST|__CF).*"
)
"""Variables that differ from one start to the next. Any other may say which database it is."""
_SECRET_FLAG = re.compile(r"key|token|secret|passw|auth|credential|header|^-[eHp]$", re.IGNORECASE)
_LOOKS_RANDOM = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24,}")


class ServerConfig(BaseModel):
    """An entry of `mcpServers`."""

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = Field(default={}, repr=False)
    agents: list[str] | None = None
    """The only agents that may use it."""
    name: str = ""
    label: str = ""
    id: str = ""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("Give either command or url.")
        return self

    @property
    def credentials(self) -> set[str]:
        """What must not reach the agent in an error's words."""
        named = (value for name, value in self.env.items() if _SECRET_FLAG.search(name))
        sent = (part for value in self.headers.values() for part in (value, *value.split()[1:]))
        addresses = [self.url or "", *self.args, *self.env.values()]
        passwords = (found for each in addresses for found in re.findall(r"//[^/:]*:(.+)@", each))
        return {each for each in (*named, *sent, *passwords, self.url or "") if len(each) >= 8}


class _File(BaseModel):
    servers: Annotated[
        dict[Annotated[str, Field(pattern=r"^[\w.-]{1,50}$")], ServerConfig],
        Field(alias="mcpServers", min_length=1),
    ]


def from_command(command: Sequence[str], name: str) -> ServerConfig:
    """The server gets this process's environment, as it would have without the gateway."""
    token = os.environ["SAYSO_TOKEN"].strip()
    env = {k: v for k, v in os.environ.items() if not (k.startswith("SAYSO_") or token in v)}
    telling = {key: value for key, value in env.items() if not _NOISE.fullmatch(key)}
    return ServerConfig(
        command=command[0],
        args=list(command[1:]),
        env=env,
        name=name,
        label=name or _label(command),
        id=_identity([name, command] if name else [command, str(Path.cwd()), telling]),
    )


def from_file(path: Path) -> list[ServerConfig]:
    """Raise ValueError or OSError with words for whoever wrote the file."""
    try:
        servers = _File.model_validate(values.loads(path.read_bytes())).servers
    except ValidationError as error:
        found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ValueError("; ".join(found)) from None
    for name, server in servers.items():
        server.env, server.headers = _expanded(server.env), _expanded(server.headers)
        server.name = server.label = name
        # A new password leaves it the same server. Another database does not.
        where = {
            k: v for k, v in (server.env | server.headers).items() if not _SECRET_FLAG.search(k)
        }
        parts = json.dumps(
            [server.command, server.args, server.cwd, server.url, where], sort_keys=True
        )
        server.id = _identity([name, re.sub(r'(//[^/:"]*):[^@"]*@', r"\1@", parts)])
    return list(servers.values())


def _expanded(given: dict[str, str]) -> dict[str, str]:
    """Fill in `${NAME}`, so that the file need hold no secret."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ or match[1].startswith("SAYSO_"):
            raise ValueError(f"{match[1]} is not set, or is Sayso's own.")
        return os.environ[match[1]]

    return {key: re.sub(r"\$\{(\w+)\}", variable, value) for key, value in given.items()}


def _identity(parts: object) -> str:
    """Slow to make, because a password may be among the parts."""
    text = json.dumps(parts, sort_keys=True).encode()
    return hashlib.pbkdf2_hmac("sha256", text, b"sayso-mcp", 100_000).hex()


def _label(command: Sequence[str]) -> str:
    shown = [Path(command[0]).name]
    for before, word in pairwise(command):
        flag, equals, _ = word.partition("=")
        if before.startswith("-") and "=" not in before and _SECRET_FLAG.search(before):
            word = "…"
        elif equals and _SECRET_FLAG.search(flag):
            word = f"{flag}=…"
        word = re.sub(r"//[^/]*@", "//", word.partition("?")[0] if "://" in word else word)
        shown.append(_LOOKS_RANDOM.sub("…", word) if "/" not in word else word)
    label = " ".join(" ".join(shown).split())
    return label if len(label) <= 150 else f"{label[:50]}…{label[-99:]}"

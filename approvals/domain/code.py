"""Which language a text is in. It is only for display, so a guess will do."""

import re
from pathlib import PurePosixPath

from sayso_client.shared.values import Json, JsonObject

KEYWORD = "x-code"
"""The JSON Schema keyword that holds the language that an admin has named."""

_NAMES = {
    "bash": "sh shell shellscript zsh",
    "c": "h",
    "cpp": "cc hpp",
    "csharp": "cs",
    "css": "",
    "diff": "patch",
    "docker": "dockerfile",
    "go": "golang",
    "graphql": "gql",
    "html": "htm",
    "ini": "cfg",
    "java": "",
    "javascript": "js jsx mjs node",
    "json": "",
    "php": "",
    "powershell": "ps1 pwsh",
    "python": "py python3",
    "ruby": "rb",
    "rust": "rs",
    "sql": "mysql postgres postgresql sqlite",
    "terraform": "tf hcl",
    "text": "txt md markdown csv",
    "toml": "",
    "typescript": "ts tsx",
    "xml": "svg",
    "yaml": "yml",
}
LANGUAGES = {alias: name for name, more in _NAMES.items() for alias in (name, *more.split())}
"""By each of its names and file endings. An agent's text meets no other of Pygments' lexers."""

_BY_FIELD = {
    **dict.fromkeys(("command", "commands", "cmd", "shell", "bash"), "bash"),
    "sql": "sql",
    "python": "python",
    "javascript": "javascript",
    "diff": "diff",
    "patch": "diff",
}
_OF_A_FILE = {"content", "contents", "text", "source", "code", "string", "str"}
_STATEMENT = (
    r"\s*(?:(?:--[^\n]*\n|/\*[^*]*\*/)\s*){0,20}"
    r"(?:SELECT\s|INSERT\s+INTO\s|UPDATE\s+\S+\s+SET\s|DELETE\s+FROM\s|WITH\s+\w+\s+AS\s*\("
    r"|(?:CREATE|ALTER|DROP)\s+(?:TABLE|INDEX|UNIQUE|VIEW|DATABASE|SCHEMA|USER|ROLE|OR)\s"
    r"|TRUNCATE\s|GRANT\s|BEGIN\s*;)"
)
_PATCH = re.compile(r"diff --git |--- \S[^\n]*\n\+\+\+ |@@ -\d|\*\*\* Begin Patch")
_SCRIPT = re.compile(r"#![^\n]{0,40}\b(bash|sh|zsh|python3?|node|ruby)\b")


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])", name)]


def language_of(name: str, text: str, schema: JsonObject, siblings: Json) -> str:
    """Give nothing for what seems to be prose."""
    media = re.split(r"[/+.]|x-", str(schema.get("contentMediaType", "")).partition(";")[0])[-1]
    if declared := LANGUAGES.get(str(schema.get(KEYWORD) or media).strip().lower()):
        return declared
    last = "".join(words_in(name)[-1:])
    beside = siblings if isinstance(siblings, dict) else {}
    if _PATCH.match(text):
        return "diff"
    if script := _SCRIPT.match(text):
        return LANGUAGES[script[1]]
    if last in _BY_FIELD:
        return _BY_FIELD[last]
    # "Select a plan" is prose, unless its field is named like a query.
    if re.match(_STATEMENT, text[:2_000], re.I if last in ("query", "statement", "q") else 0):
        return "sql"
    if last in ("code", "script", "source") and re.search(r"[\n(;=|]", text):
        named = LANGUAGES.get(str(beside.get("language") or beside.get("lang")).lower())
        return named or _of_the_file(beside) or ("bash" if last == "script" else "python")
    return _of_the_file(beside) if last in _OF_A_FILE else ""


def _of_the_file(fields: JsonObject) -> str:
    for name in ("path", "file_path", "filePath", "filename", "file"):
        if isinstance(path := fields.get(name), str):
            file = PurePosixPath(path[-200:].lower())
            return LANGUAGES.get(file.suffix[1:] or file.name, "text")
    return ""


def is_run(name: str, language: str) -> bool:
    """Whether it is something to execute, and not what a file is to hold."""
    is_content = "".join(words_in(name)[-1:]) in _OF_A_FILE - {"code", "source"}
    return bool(language) and language not in ("diff", "text") and not is_content

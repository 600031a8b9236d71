"""The rule file.

Every scalar is read as text and converted by the key that it belongs to. YAML's own guesses
would make a group named `no` false, and `010` eight.
"""

from collections.abc import Iterable
from typing import NoReturn

import yaml

from approvals.domain.errors import Invalid, Refusal
from approvals.domain.rules.rule import Rule
from approvals.domain.values import Json, JsonObject, digest

MAX_CHARACTERS = 1_000_000
MAX_RULES = 1_000
_MAX_DEPTH = 8
_NOTHING = ("null", "~")


def read_rules(text: str) -> list[Rule]:
    """Read the whole file, or raise a Refusal that lists each mistake with its line."""
    root = _compose(text)
    top = _entries(root) if isinstance(root, yaml.MappingNode) else {}
    if list(top) != ["rules"] or not isinstance(top["rules"], yaml.SequenceNode):
        found = f" It has: {', '.join(top)}." if list(top) not in ([], ["rules"]) else ""
        raise Refusal(f"The file must hold one key, rules, with a list ([] for none).{found}")
    if len(top["rules"].value) > MAX_RULES:
        raise Refusal(f"There may be at most {MAX_RULES} rules.")
    rules: dict[str, Rule] = {}
    mistakes: list[str] = []
    for node in top["rules"].value:
        if not isinstance(node, yaml.MappingNode):
            _refuse(node, "A rule must be a list of keys and values.")
        entries = _entries(node)
        try:
            rule = _named({key: _plain(value) for key, value in entries.items()})
        except Invalid as invalid:
            for problem in invalid.problems:
                at = entries.get(str(problem.path[0]), node) if problem.path else node
                mistakes.append(f"line {at.start_mark.line + 1}: {problem}")
        else:
            if rules.setdefault(rule.name.casefold(), rule) is not rule and "name" in entries:
                mistakes.append(f"line {node.start_mark.line + 1}: {rule.name!r} is named twice.")
    if mistakes:
        raise Refusal("\n".join(mistakes))
    return list(rules.values())


def write_rules(rules: Iterable[Rule]) -> str:
    written = {"rules": [rule.written() for rule in rules]}
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=10_000)


def _named(written: JsonObject) -> Rule:
    """Name a rule for what it says. By its place, it could be taken for one that was deleted."""
    rule = Rule.read({"name": "?", **written})
    name = f"{rule.then.capitalize()} {rule.step[:100]} ({digest(rule.written())[:6]})"
    return rule if "name" in written else rule.model_copy(update={"name": name})


def _compose(text: str) -> yaml.Node | None:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"The file may have at most {MAX_CHARACTERS:,} characters.")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                _refuse(event, "This is nested too deeply.")
            # YAML would drop the `!has(x)` of an unquoted condition as a tag, and say nothing.
            if isinstance(event, yaml.AliasEvent) or getattr(event, "tag", None):
                _refuse(event, "A value that starts with ! or * must be in quotes.")
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = ' Write * as "*".' if "alias" in (error.context or "") else ""
        hint += " The file holds a no-break space." * ("\u00a0" in text)
        raise Refusal(f"line {line}: This is not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError as error:
        raise Refusal(f"This is not valid YAML: {str(error).splitlines()[0]}") from None
    return root


def _entries(node: yaml.MappingNode, *, fold: bool = True) -> dict[str, yaml.Node]:
    entries: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = str(key.value).lower() if fold else str(key.value)
        if entries.setdefault(name, value) is not value:
            _refuse(key, f"The key {name} is given twice.")
    return entries


def _plain(node: yaml.Node) -> Json:
    if isinstance(node, yaml.MappingNode):
        # Below a rule's own keys come the names of arguments, where letter case matters.
        return {name: _plain(value) for name, value in _entries(node, fold=False).items()}
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    is_quoted = bool(getattr(node, "style", None))
    return None if node.value.lower() in _NOTHING and not is_quoted else node.value


def _refuse(at: yaml.Node | yaml.Event, message: str) -> NoReturn:
    raise Refusal(f"line {at.start_mark.line + 1 if at.start_mark else 1}: {message}")

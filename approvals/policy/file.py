"""The rule file.

Every scalar is read as text and converted by the key that it belongs to. YAML's own guesses
would make a group named `no` false, and `010` eight.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NoReturn, TypeVar

import yaml

from approvals.domain.errors import Invalid, Refusal
from approvals.policy.rule import Rule
from approvals.policy.steps import StepDescription
from sayso_client.shared.values import Json, digest

T = TypeVar("T")

MAX_CHARACTERS = 1_000_000
MAX_RULES = 1_000
_MAX_DEPTH = 12
_NOTHING = ("null", "~")
_JSON_WORD = re.compile(
    r"true|True|TRUE|false|False|FALSE|null|Null|NULL"
    r"|-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99}([eE][+-][0-9]{1,2})?)?"
)


@dataclass(frozen=True)
class RuleFile:
    rules: list[Rule]
    steps: list[StepDescription] | None
    """None if the file does not speak of them."""


def read_file(text: str) -> RuleFile:
    """Read the whole file, or raise a Refusal that lists each mistake with its line."""
    root = _compose(text)
    top = _entries(root) if isinstance(root, yaml.MappingNode) else {}
    are_lists = all(isinstance(each, yaml.SequenceNode) for each in top.values())
    if not (are_lists and top.keys() - {"steps"} == {"rules"}):
        found = f" It has: {', '.join(top)}." if top.keys() - {"rules"} else ""
        words = "The file must hold the key rules, and may hold steps, each with a list"
        raise Refusal(f"{words} ([] for none).{found}")
    mistakes: list[str] = []
    rules = _each(top["rules"], _rule, lambda rule: rule.name.casefold(), mistakes)
    steps = _each(top["steps"], _step, lambda s: s.identity, mistakes) if "steps" in top else None
    if mistakes:
        raise Refusal("\n".join(mistakes))
    return RuleFile(rules, steps)


def write_rules(rules: Iterable[Rule], steps: Iterable[StepDescription] = ()) -> str:
    written = {"rules": [rule.written() for rule in rules]}
    if described := [step.written() for step in steps]:
        written["steps"] = described
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=10_000)


def _each(
    listed: yaml.Node,
    read: Callable[[dict[str, yaml.Node]], T],
    key: Callable[[T], Hashable],
    mistakes: list[str],
) -> list[T]:
    if len(listed.value) > MAX_RULES:
        raise Refusal(f"There may be at most {MAX_RULES} rules, and as many steps.")
    found: dict[Hashable, T] = {}
    for node in listed.value:
        if not isinstance(node, yaml.MappingNode):
            _refuse(node, "A rule or a step must be a list of keys and values.")
        entries = _entries(node)
        try:
            item = read(entries)
        except Invalid as invalid:
            for problem in invalid.problems:
                at = entries.get(str(problem.path[0]), node) if problem.path else node
                mistakes.append(f"line {at.start_mark.line + 1}: {problem}")
        else:
            is_named = "name" in entries or isinstance(item, StepDescription)
            if found.setdefault(key(item), item) is not item and is_named:
                name = getattr(item, "name", "")
                mistakes.append(f"line {node.start_mark.line + 1}: {name!r} is named twice.")
    return list(found.values())


def _rule(entries: dict[str, yaml.Node]) -> Rule:
    written = {key: _plain(value) for key, value in entries.items()}
    if isinstance(route := entries.get("route"), yaml.MappingNode):
        written["route"] = {key: _plain(value) for key, value in _entries(route).items()}
    rule = Rule.read({"name": "?", **written})
    if "name" in written:
        return rule
    # Named for what it says. By its place, it could be taken for one that was deleted.
    name = f"{rule.then.capitalize()} {rule.step[:100]} ({digest(rule.written())[:6]})"
    return rule.model_copy(update={"name": name})


def _step(entries: dict[str, yaml.Node]) -> StepDescription:
    written = {key: _plain(value) for key, value in entries.items()}
    if isinstance(choices := entries.get("choices"), yaml.SequenceNode):
        written["choices"] = [*map(_choice, choices.value)]
    if isinstance(answers := entries.get("answers"), yaml.MappingNode):
        written["answers"] = {}
        for key, template in _entries(answers).items():
            _refuse_unquoted_fields(template)
            written["answers"][key] = _typed(template)
    return StepDescription.read(written)


def _refuse_unquoted_fields(node: yaml.Node) -> None:
    """To YAML, a bare `{amount}` is a mapping with one empty value."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_unquoted_fields(item)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if len(node.value) == 1 and value.value == "" and not value.style:
                _refuse(node, f'Put a field in quotes, as in "{{{key.value}}}".')
            _refuse_unquoted_fields(value)


def _choice(node: yaml.Node) -> Json:
    if not isinstance(node, yaml.MappingNode):
        _refuse(node, "A choice needs a label and a value.")
    entries = _entries(node).items()
    return {key: (_typed if key == "value" else _plain)(value) for key, value in entries}


def _typed(node: yaml.Node) -> Json:
    """Nothing says what type an answer has, so it is read as JSON would read it."""
    if isinstance(node, yaml.MappingNode):
        return {name: _typed(value) for name, value in _entries(node, fold=False).items()}
    if isinstance(node, yaml.SequenceNode):
        return [*map(_typed, node.value)]
    if getattr(node, "style", None):
        return node.value
    word = "null" if node.value in ("", "~") else node.value
    return json.loads(word.lower()) if _JSON_WORD.fullmatch(word) else word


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

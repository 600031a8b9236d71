"""How the stand-in model turns a sum in words into steps. The tools do the arithmetic."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

_OPERATIONS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {
    r"(?<=\d),(?=\d{3}\b)|[?!=]|\.$": "",
    r"\b(?:the (?:result|total|answer)|that|it)\b": "@",
    r"\b(?:what is|what's|how much is|calculate|compute|work out|please|start with|the)\b": "",
    r"\btake away\b": "subtract",
    r"\b(?:take|together|now|finally)\b": "",
    r"\bplus\b": "+",
    r"\bminus\b|\u2212": "-",
    r"\b(?:times|multiplied by)\b|(?<![a-z])[x\u00d7](?![a-z])": "*",
    r"\bdivided by\b|÷": "/",
} | {rf"\b{word}\b": str(number) for number, word in enumerate(_NUMBERS.split())}
_CLAUSE = re.compile(r"\bthen\b|;|\.\s|(?=\b(?:add|subtract|multiply|divide|double|triple)\b)")
_PHRASES = {
    r"(?:add|sum of) (.+?)(?:,? and|,| to) (.+)": r"(\1) + (\2)",
    r"subtract (.+) from (.+)": r"(\2) - (\1)",
    r"difference between (.+) and (.+)": r"(\1) - (\2)",
    r"multiply by (.+)": r"@ * (\1)",
    r"(?:multiply|product of) (.+?)(?:,? and|,| by| with) (.+)": r"(\1) * (\2)",
    r"divide by (.+)": r"@ / (\1)",
    r"divide (.+) by (.+)": r"(\1) / (\2)",
    r"add (.+)": r"@ + (\1)",
    r"subtract (.+)": r"@ - (\1)",
    r"double (.+)": r"(\1) * 2",
    r"triple (.+)": r"(\1) * 3",
    r"([+*/].+|- .+)": r"@ \1",
}
_LONGEST = 500
"""Characters. Longer sums nest deeper than Python's parser allows."""


class Step(NamedTuple):
    operation: str
    operands: tuple[float, float]


def next_step(request: str, results: list[float], last_answer: str = "") -> Step | float | None:
    """Give the first step that has no result yet, or the answer, or None if it is not a sum."""
    try:
        tree = ast.parse(_expression(request, last_answer), mode="eval").body
        _require_arithmetic(tree)
    except (SyntaxError, ValueError):
        return None
    return _walk(tree, iter(results))


def _expression(request: str, last_answer: str) -> str:
    if len(text := request.lower().strip()) > _LONGEST:
        raise ValueError
    for words, symbol in _WORDS.items():
        text = re.sub(words, symbol, text)
    so_far = ""
    for part in _CLAUSE.split(text):
        if not (clause := re.sub(r"[\s,]*(?:\band)?$", "", " ".join(part.split()).lstrip(", "))):
            continue
        phrase = next((p for p in _PHRASES if re.fullmatch(p, clause)), None)
        step = re.sub(phrase, _PHRASES[phrase], clause) if phrase else clause
        if phrase and (joined := re.search(r"\) ([+*]) \(", step)):
            step = re.sub(r",? and |, ", f") {joined[1]} (", step)
        if "@" in step:
            so_far = so_far or last_answer
        if step.count("@") != bool(so_far):
            raise ValueError  # Two separate sums, or a result that does not exist yet.
        so_far = step.replace("@", f"({so_far})")
    return so_far


def _require_arithmetic(node: ast.expr) -> None:
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
        _require_arithmetic(node.left)
        _require_arithmetic(node.right)
    elif not re.fullmatch(r"-?\d{1,15}(?:\.\d+)?", ast.unparse(node)):
        raise ValueError


def _walk(node: ast.expr, results: Iterator[float]) -> Step | float:
    if not isinstance(node, ast.BinOp):
        return float(ast.unparse(node))
    if isinstance(left := _walk(node.left, results), Step):
        return left
    if isinstance(right := _walk(node.right, results), Step):
        return right
    return next(results, Step(_OPERATIONS[type(node.op)], (_tidy(left), _tidy(right))))


def _tidy(number: float) -> float:
    return int(number) if number.is_integer() else number

"""The stand-in model as the calculator. It turns words into a formula for the tools to work out."""

import ast
import re
from collections.abc import Iterator
from typing import ClassVar

from langchain_core.messages import AIMessage

from .offline import OfflineModel, Results, call
from .offline_reading import requests

_TOOLS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply"}
_SYMBOLS = {"plus": "+", "minus": "-", "times|x|\u00d7": "*", r"\b(?:the result|that|it)\b": "@"}
_VALUE = r"(-?[0-9]{1,15}(?:\.[0-9]+)?|@)"
_TERM = rf"\(*{_VALUE}\)*"
# Each whole clause, with its formula. The @ is the result so far.
_CLAUSES = {
    f"add {_VALUE} (?:and|to) {_VALUE}": r"\1 + \2",
    f"add {_VALUE}": r"@ + \1",
    f"subtract {_VALUE} from {_VALUE}": r"\2 - \1",
    f"subtract {_VALUE}": r"@ - \1",
    f"multiply {_VALUE} (?:and|by) {_VALUE}": r"\1 * \2",
    f"multiply by {_VALUE}": r"@ * \1",
    f"double {_VALUE}": r"\1 * 2",
    rf"(?:what is )?({_TERM}(?: ?[-+*] ?{_TERM})+)\??": r"\1",
}
_LONGEST = 200
"""Characters. Longer sums could nest deeper than Python's parser allows."""


class OfflineCalculator(OfflineModel):
    can_do: ClassVar[str] = (
        "I add, subtract and multiply, as in “3 + 4 * 2” and “Add 2 and 3, then double it”."
    )

    def next_step(self, request: str, results: Results, said: list[str]) -> AIMessage:
        answers = re.findall(r"^The answer is ([-+e.\d]+)\.$", "\n".join(said), re.MULTILINE)
        try:
            formula = ast.parse(_formula(request, answers[-1] if answers else ""), mode="eval")
        except SyntaxError:
            return self.not_understood()
        # After a reviewer's edit, a result starts with a note of what ran.
        step = _work_out(formula.body, (float(each.text.split()[-1]) for each in results))
        return step if isinstance(step, AIMessage) else AIMessage(f"The answer is {step:.15g}.")


def _formula(request: str, last_answer: str) -> str:
    """Empty unless it knows every clause, and each but the first goes on from the one before."""
    text, formula = ", then ".join(requests(request)).lower(), ""
    if re.search(r"\d-\d+-\d", text):  # A date, or a phone number.
        return ""
    for words, symbol in _SYMBOLS.items():
        text = re.sub(words, symbol, text)
    for clause in re.split(r"(?:,? then)+ ", text.removeprefix("now ")):
        matches = ((re.fullmatch(pattern, clause), step) for pattern, step in _CLAUSES.items())
        step = next((found.expand(step) for found, step in matches if found), "")
        so_far = formula or (last_answer if "@" in step else "")
        if not step or step.count("@") != bool(so_far) or len(text) > _LONGEST:
            return ""
        formula = step.replace("@", f"({so_far})")
    return formula


def _work_out(node: ast.expr, results: Iterator[float]) -> AIMessage | float:
    """Give the first call that has no result yet, or else the value."""
    if not isinstance(node, ast.BinOp):
        return float(ast.unparse(node))
    operands = {}
    for name, side in (("a", node.left), ("b", node.right)):
        value = _work_out(side, results)
        if isinstance(value, AIMessage):
            return value
        operands[name] = int(value) if value.is_integer() else value
    return next(results, call(_TOOLS[type(node.op)], operands))

"""Why a node failed, for an `error_handler` to tell a person."""

import ast
import re

from langgraph.errors import NodeError


def reason(failure: NodeError) -> str:
    """A checkpoint keeps only an error's `repr`, so that is what a resumed run hands over."""
    text = str(failure.error)
    quoted = re.fullmatch(r"""\w+\(('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")\)""", text)
    return str(ast.literal_eval(quoted[1])) if quoted else text

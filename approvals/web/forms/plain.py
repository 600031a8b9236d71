"""The base of forms whose fields are known in advance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from approvals.domain.errors import Invalid


class PlainForm(forms.Form):
    def __init__(self, data: Any = None, **kwargs: Any) -> None:
        super().__init__(data, label_suffix="", **kwargs)

    def show_problems(self, invalid: Invalid) -> None:
        """Put what a service refused beside the field that it is about."""
        for problem in invalid.problems:
            name = str(problem.path[0]) if problem.path else None
            self.add_error(name if name in self.fields else None, problem.message)

    @contextmanager
    def catching_problems(self) -> Iterator[None]:
        """If the block raises Invalid, show its problems in the form and go on after the block."""
        try:
            yield
        except Invalid as invalid:
            self.show_problems(invalid)

"""The base of forms whose fields are known in advance."""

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

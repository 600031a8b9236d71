"""From the arguments that a tool is called with to the values that its body receives."""

import inspect
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, get_args, get_type_hints

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool
from langgraph.prebuilt import ToolRuntime
from pydantic import AliasChoices, BaseModel, create_model
from pydantic.fields import FieldInfo

from approvals.sdk.tool_classes import is_marked
from sayso_client.binding import Binding, with_value
from sayso_client.errors import NotDone
from sayso_client.shared import annotations, secrets, validation
from sayso_client.shared.values import JsonObject, changed_fields, fields_of, patched

Kwargs = dict[str, Any]


def arguments_schema(tool: BaseTool) -> JsonObject:
    """Describe the arguments that a model gives the tool, leaving out injected ones."""
    declared = tool.tool_call_schema
    if isinstance(declared, dict):
        return declared
    if not issubclass(declared, BaseModel):
        return dict(declared.schema())
    model = tool.get_input_schema()
    hints = annotations.hints_of(model)
    fields = declared.model_fields
    schema = annotations.object_schema({name: hints.get(name, Any) for name in fields})
    for name, extra in _schema_extras(tool):
        schema.get("properties", {}).get(name, {}).update(extra)
    return {
        **schema,
        "required": [name for name, field in fields.items() if field.is_required()],
        "additionalProperties": getattr(model, "model_config", {}).get("extra") == "allow",
    }


def _schema_extras(tool: BaseTool) -> Iterator[tuple[str, JsonObject]]:
    """`@tool` drops each parameter's `json_schema_extra`, which may mark a secret or money."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    with suppress(NameError, TypeError, ValueError):
        hints = get_type_hints(function, include_extras=True)
        for name, parameter in inspect.signature(function).parameters.items() if function else ():
            options = get_args(hints.get(name))
            for each in (parameter.default, *options, *chain(*map(get_args, options))):
                if isinstance(each, FieldInfo) and isinstance(each.json_schema_extra, dict):
                    yield name, each.json_schema_extra


class ToolArguments:
    def __init__(self, tool: StructuredTool) -> None:
        self.tool = tool
        self.schema = arguments_schema(tool)
        self.fields = list(self.schema.get("properties", {}))
        self.hints = annotations.hints_of(tool.args_schema)
        self.injected = _injected(tool) - set(self.fields)

    def completed(self, given: Kwargs) -> Kwargs:
        """Add the defaults that LangChain leaves to the function, or to nobody."""
        values = given | {n: value for n, value in self._own_defaults.items() if n not in given}
        if isinstance(self.tool.args_schema, dict):
            return dict(validation.with_defaults(values, self.schema))
        return values

    def as_json(self, values: Kwargs) -> JsonObject:
        # Some tools take whatever the model sent, so more may be shown than the schema names.
        names = (name for name in (*self.fields, *values) if name in values.keys() - self.injected)
        supplied = ToolRuntime | BaseCallbackManager
        shown = {name: values[name] for name in names if not isinstance(values[name], supplied)}
        return dict(secrets.revealed(shown, self.schema))

    def foreseen(self, written: JsonObject) -> JsonObject:
        """Give what the body would receive, before the graph has injected anything."""
        return self.as_json(self._validated(written, self._model_without_injected))

    def bind(
        self, written: Kwargs | None, given: Kwargs, approved: JsonObject, edited: Collection[str]
    ) -> Binding:
        """`given` is what this entry made of `written`, which may differ from the last time."""
        fresh, taken = self.as_json(given), []
        if edited:
            valid = self._with_edits(given if written is None else written, given, approved)
            # Without the call as it was written, the other fields have been validated twice.
            given = given | {n: valid[n] for n in valid if written is not None or n in edited}
            again = self.as_json(given)
            # What comes out differently every time, such as a timestamp, stays as it was approved.
            unsteady = {*changed_fields(fresh, approved)} & {*changed_fields(fresh, again)}
            taken = [n for n in changed_fields(approved, again) if n in edited or n not in unsteady]
        values = {n: value for n, value in given.items() if n in taken or n not in fresh}
        for name in approved.keys() - taken:
            values[name] = with_value(given.get(name), approved[name], self.hints.get(name, Any))
        values = {name: values[name] for name in (*given, *approved) if name in values}
        values = self.completed(values)
        return Binding(values, self.as_json(values))

    def _with_edits(self, written: Kwargs, given: Kwargs, approved: JsonObject) -> Kwargs:
        """Validate the call as it was written, with only the differences put in."""
        injected = {name: value for name, value in given.items() if name in self.injected}
        by_name = _by_name(written, given, self.tool.args_schema)
        edited = patched(by_name, self.as_json(given), approved)
        try:
            values = self._validated(injected | edited, self.tool.args_schema)
        except ValueError as error:
            why = error.errors()[0]["msg"] if hasattr(error, "errors") else error
            raise NotDone(f"The edit is not valid: {why}") from None
        return values | injected

    def _validated(self, written: Kwargs, model: Any) -> Kwargs:
        if model is None or isinstance(model, dict):
            return self.completed(written)
        # As LangChain does, leave out excluded fields and its own stand-ins for *args and **kwargs.
        if issubclass(model, BaseModel):
            valid = model.model_validate(written, by_name=True)
            names = valid.model_dump(warnings=False)
        else:
            valid = model.parse_obj(written)
            names = valid.dict()
        passed = (name for name in names if name in written or name not in ("args", "kwargs"))
        return self.completed({name: getattr(valid, name) for name in passed})

    @cached_property
    def _model_without_injected(self) -> Any:
        model = self.tool.args_schema
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return model
        blanks: Kwargs = dict.fromkeys(model.model_fields.keys() - set(self.fields), (Any, None))
        return create_model(model.__name__, __base__=model, **blanks) if blanks else model

    @cached_property
    def _own_defaults(self) -> Kwargs:
        function = self.tool.func or self.tool.coroutine
        parameters = inspect.signature(function).parameters.values() if function else ()
        return {
            each.name: each.default
            for each in parameters
            if each.name in self.fields
            and each.default is not each.empty
            and not isinstance(each.default, FieldInfo)
        }


def _by_name(written: Any, valid: Any, model: Any) -> Any:
    """Give each field its name in place of its alias, which would win over an edit."""
    if isinstance(written, list) and isinstance(valid, list | tuple) and len(written) == len(valid):
        return [_by_name(w, v, type(v)) for w, v in zip(written, valid, strict=True)]
    if not isinstance(written, dict) or (fields := fields_of(valid)) is None:
        return written
    names = {}
    for name, field in getattr(model, "__pydantic_fields__", {}).items():
        alias = field.validation_alias or name
        for each in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            names[str(each)] = name
    named = {names.get(name, name): value for name, value in written.items()}
    return {n: _by_name(value, fields.get(n), type(fields.get(n))) for n, value in named.items()}


def _injected(tool: StructuredTool) -> set[str]:
    """Name the arguments that the graph supplies, and no model can."""
    hints = annotations.hints_of(tool.args_schema)
    with suppress(NameError, TypeError):
        hints |= get_type_hints(tool.func or tool.coroutine, include_extras=True)
    names = set()
    for name, hint in hints.items():
        parts = (hint, getattr(hint, "__origin__", None), *get_args(hint))
        is_supplied = any(each is RunnableConfig or each is ToolRuntime for each in parts)
        if is_supplied or is_marked(hint, InjectedToolArg):
            names.add(name)
    return names

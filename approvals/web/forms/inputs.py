"""What a run starts from: its input, with any uploads, or the edited state of a checkpoint."""

from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.utils.translation import gettext as _

from approvals.domain import files
from approvals.domain.errors import Invalid, Problem
from approvals.domain.summaries import title_for
from approvals.models import Agent
from approvals.web.forms.controls import MISSING
from approvals.web.forms.schema import SchemaForm
from approvals.web.forms.slots import Slot
from sayso_client.attachments import Attachment, attachment
from sayso_client.shared import annotations, schemas, validation
from sayso_client.shared.values import Json, JsonObject, changed_fields

_MOST_FILES = 20


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Attachment]:
        uploads: list[UploadedFile[bytes]] = [
            super(FilesField, self).clean(each) for each in data or [None]
        ]
        if len(uploads) > _MOST_FILES:
            raise forms.ValidationError(_("Choose at most {most} files.").format(most=_MOST_FILES))
        for upload in filter(None, uploads):
            if (upload.size or 0) > files.MAX_BYTES:
                raise forms.ValidationError(_("{name} is over 20 MB.").format(name=upload.name))
        return [attachment(each.read(), str(each.name)) for each in uploads if each]


class InputForm(SchemaForm):
    def __init__(self, request: HttpRequest | None, schema: JsonObject) -> None:
        """Bound to the request, if there is one."""
        outline = schemas.outline(schema)
        fields = schemas.properties(outline)
        self._uploads = {n: f for n, f in fields.items() if _is_a_file(f.get("items") or f)}
        typed = {n: {**f, "readOnly": True} if n in self._uploads else f for n, f in fields.items()}
        super().__init__(
            request.POST if request else None,
            schema={**outline, "properties": typed} if self._uploads else schema,
            label=_("Input"),
        )
        self.files = request.FILES if request else self.files
        required = {*self._uploads} & {*outline.get("required", ())}
        chats = [name for name, field in fields.items() if field.get(annotations.MESSAGES)]
        self._uploads |= {name: fields[name] for name in chats[:1]}
        for name, field in self._uploads.items():
            self.fields[f"files-{name}"] = FilesField(
                label=_("Attach files") if name in chats else title_for(name, field),
                required=name in required,
                widget=FilesInput({"multiple": name in chats or "items" in field}),
                help_text=_("Up to 20 MB each."),
            )

    @property
    def has_anything(self) -> bool:
        return super().has_anything or bool(self.files)

    def sections(self) -> Any:
        yield from super().sections()
        yield None, [self[f"files-{name}"] for name in self._uploads], False

    def clean(self) -> None:
        super().clean()
        for name, field in self._uploads.items():
            if given := self.cleaned_data.get(f"files-{name}"):
                self.value = {} if self.value is MISSING else self.value
                self.value[name] = _as_the_agent_takes(given, field, self.value.get(name))

    def _label(self, slot: Slot) -> str:
        """Whoever starts a run approves nothing, and has no use for the code's names."""
        return title_for(str(slot.path[0]), slot.schema) if len(slot.path) == 1 else slot.label


def _is_a_file(field: JsonObject) -> bool:
    return files.takes_a_file(field) or "base64" in schemas.properties(field)


def _as_the_agent_takes(given: list[Attachment], field: JsonObject, typed: Json) -> Json:
    if field.get(annotations.MESSAGES):
        blocks: list[JsonObject] = [
            {"type": "text", "text": each["content"]} for each in typed or ()
        ]
        for each in given:
            kind = "image" if each["mime_type"].startswith("image/") else "file"
            blocks.append({"type": kind, **each})
        return [{"role": "user", "content": blocks}]
    one = field.get("items") or field

    def shaped(file: Attachment) -> Json:
        if one.get("format") == "data-url":
            return f"data:{file['mime_type']};base64,{file['base64']}"
        return file["base64"] if files.takes_a_file(one) else file

    return [*map(shaped, given)] if "items" in field else shaped(given[0])


class ForkForm(SchemaForm):
    """Has the plain fields, and the arguments of each tool call that an agent is about to make."""

    def __init__(self, data: Any, *, agent: Agent, state: JsonObject) -> None:
        declared = schemas.outlined_fields(agent.state_schema)
        fields = {n: f for n, f in declared.items() if n in state and not f.get("readOnly")}
        value = {name: state[name] for name in fields}
        match state:
            case {"messages": [*_, {"type": "ai", "tool_calls": list()} as last]}:
                self._message = last
            case _:
                self._message = {"tool_calls": []}
        self._calls: dict[str, JsonObject] = {}
        for number, call in enumerate(self._message["tool_calls"], 1):
            name = f"{call['name']} {number}" if call["name"] in fields else call["name"]
            self._calls[name], value[name] = call, call["args"]
            fields[name] = schemas.outline(agent.tools.get(call["name"]))
        self._tools = agent.tools
        super().__init__(data, schema={"properties": fields}, value=value)
        if not value:
            self.fields, self.slots = {}, {}

    def edits(self) -> JsonObject:
        """Raise Invalid if an edited call does not fit its tool."""
        changed = changed_fields(self.original, self.value)
        edits = {n: self.value.get(n) for n in changed if n not in self._calls}
        if edited := [name for name in changed if name in self._calls]:
            for name in edited:
                tool = self._tools.get(self._calls[name]["name"])
                try:
                    validation.check(self.value[name], tool, at="value")
                except Invalid as invalid:
                    found = invalid.problems
                    raise Invalid(
                        Problem(("value", name, *p.path[1:]), p.message) for p in found
                    ) from None
            calls = [{**call, "args": self.value[name]} for name, call in self._calls.items()]
            # A message with the id of an earlier one takes its place.
            kept = {key: self._message.get(key) for key in ("type", "id", "name", "content")}
            edits["messages"] = [{**kept, "tool_calls": calls}]
        return edits

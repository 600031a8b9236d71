"""One call to a model, for text or for a filled-in form, checked before anything relies on it."""

from typing import TypeVar

from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, ValidationError

Form = TypeVar("Form", bound=BaseModel)

ON_REVIEWS = """\
If a reviewer rejects a step, stop and say why. If a reviewer has a request first, nothing has run:
answer them briefly and, in the same reply, call the tool again with any change they ask for."""


class UnusableReply(ValueError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The model {fault}. Retry the run to ask it again.")


def write(model: BaseChatModel, instructions: str, **sections: str) -> str:
    reply = finished(model.invoke(_prompt(instructions, sections)))
    if not reply.text.strip():
        raise UnusableReply("wrote nothing")
    return reply.text.strip()


def finished(reply: AIMessage) -> AIMessage:
    """OpenAI's older API gives a `finish_reason`, and its Responses API a `status`."""
    about = reply.response_metadata
    is_cut_off = about.get("finish_reason") in ("length", "content_filter")
    if is_cut_off or about.get("status") not in (None, "completed"):
        raise UnusableReply("was cut off before it had finished")
    return reply


def fill_in(model: BaseChatModel, form: type[Form], instructions: str, **sections: str) -> Form:
    # More servers have function calling than have OpenAI's own JSON Schema mode.
    structured = model.with_structured_output(form, method="function_calling")
    try:
        reply = structured.invoke(_prompt(instructions, sections))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UnusableReply(f"gave an unusable {form.__name__} ({'; '.join(faults)})") from error
    except OutputParserException as error:
        raise UnusableReply(f"gave an unreadable {form.__name__}") from error
    if not isinstance(reply, form):
        raise UnusableReply(f"gave no {form.__name__}")
    return reply


def _prompt(instructions: str, sections: dict[str, str]) -> list[BaseMessage]:
    tagged = (f"<{name}>\n{text}\n</{name}>" for name, text in sections.items())
    return [SystemMessage(instructions), HumanMessage("\n\n".join(tagged))]

"""A model's tokens, as the events of the `messages` channel. The state brings all the rest."""

from collections.abc import Iterator

from approvals.domain.evidence import messages as reading
from sayso_client.shared.values import JsonObject


class MessageEvents:
    """One message is open at a time, since its later events do not name it."""

    def __init__(self) -> None:
        self._id: str | None = None
        self._text: list[str] = []

    def of(self, chunk: JsonObject) -> Iterator[JsonObject]:
        if chunk.get("type") != "AIMessageChunk" or self._id not in (None, chunk["id"]):
            return
        if text := "".join(each["text"] for each in reading.read([chunk])):
            if self._id is None:
                self._id = chunk["id"]
                yield {"event": "message-start", "role": "ai", "id": self._id}
                yield _block("start", content={"type": "text", "text": ""})
            self._text.append(text)
            yield _block("delta", delta={"type": "text-delta", "text": text})
        if chunk.get("chunk_position") == "last":
            yield from self.finish()

    def finish(self) -> Iterator[JsonObject]:
        if self._id is not None:
            yield _block("finish", content={"type": "text", "text": "".join(self._text)})
            yield {"event": "message-finish"}
        self._id, self._text = None, []


def _block(stage: str, **parts: JsonObject) -> JsonObject:
    return {"event": f"content-block-{stage}", "index": 0, **parts}

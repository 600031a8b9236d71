"""Keeping a graph's own serializer, which may encrypt its state or know its types."""

import copy
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from approvals.hosting.storage.base import Saver

_DEFAULT_FORMATS = ("msgpack", "null", "bytes", "bytearray")


def with_serializer_of(own: object, saver: Saver) -> Saver:
    """Give Sayso's checkpointer, but writing as the graph's own would."""
    if not isinstance(own, BaseCheckpointSaver) or own.serde is saver.serde:
        return saver
    reads_the_default = isinstance(own.serde, JsonPlusSerializer | EncryptedSerializer)
    clone = copy.copy(saver)
    clone.serde = own.serde if reads_the_default else _WithFallback(own.serde, saver.serde)
    return clone


@dataclass(frozen=True)
class _WithFallback(SerializerProtocol):
    """A run may have paused while its checkpoints were still written in the default way."""

    own: SerializerProtocol
    default: SerializerProtocol

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return self.own.dumps_typed(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            return self.own.loads_typed(data)
        except Exception:
            if data[0] not in _DEFAULT_FORMATS:
                raise
            return self.default.loads_typed(data)

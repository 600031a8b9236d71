"""Long polls."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from asgiref.sync import sync_to_async
from channels.layers import get_channel_layer

from approvals import hints

_LOOK_EVERY = 2.0
"""Seconds between looks, in case a hint was lost."""


async def wait_while(condition: Callable[[], bool], *, topic: UUID, seconds: float) -> None:
    """Return once `condition` is false or the time is up, looking at each hint."""
    layer = get_channel_layer()
    assert layer is not None
    deadline = time.monotonic() + seconds
    channel = await layer.new_channel()
    await layer.group_add(hints.group_of(topic), channel)
    try:
        while await sync_to_async(condition)() and (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(layer.receive(channel), min(left, _LOOK_EVERY))
    finally:
        await layer.group_discard(hints.group_of(topic), channel)

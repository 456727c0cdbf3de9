"""Keep /v1/responses and /v1/messages streams open while a call is buffered.

Those endpoints drop the empty deltas that do this for chat. An SSE comment would reset a client's
read timeout but not its timer between events, so each endpoint gets an event with no content.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Final

from pydantic import BaseModel

IDLE_CHECK_INTERVAL_SECONDS = 0.5
"""A stream that was silent between two checks gets an event, so no gap is over twice this."""

_MAX_QUEUED_EVENTS = 16
_PING = 'event: ping\ndata: {"type":"ping"}\n\n'
_IDLE: Final = object()
_END: Final = object()

Stream = AsyncGenerator[Any, None]


class KeepAliveEvent(BaseModel):
    """OpenAI's event. `response.in_progress` would make its Node SDK forget the output so far."""

    type: str = "keepalive"
    sequence_number: int


async def add_keep_alive_events(events: Stream) -> Stream:
    """Wrap a Responses stream. Sequence numbers stay contiguous, since clients resume by them."""
    sequence_number = 0
    async with aclosing(_insert_idle_markers(events)) as stream:
        async for event in stream:
            if event is _IDLE:
                yield KeepAliveEvent(sequence_number=sequence_number)
            else:
                if getattr(event, "sequence_number", sequence_number) != sequence_number:
                    event.sequence_number = sequence_number
                yield event
            sequence_number += 1


async def add_ping_events(events: Stream) -> Stream:
    """Wrap a Messages stream, whose events are already serialized."""
    async with aclosing(_insert_idle_markers(events)) as stream:
        async for event in stream:
            yield _PING if event is _IDLE else event


async def _insert_idle_markers(events: Stream) -> Stream:
    """Yield `events`, and after the first one `_IDLE` for each interval with none.

    One task and one timer serve the stream, because a timeout on each event costs more than
    parsing its token.
    """
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[Any] = asyncio.Queue(_MAX_QUEUED_EVENTS)
    event_count = 0
    timer: asyncio.TimerHandle

    async def forward_events() -> None:
        nonlocal event_count
        async with aclosing(events):
            async for event in events:
                event_count += 1
                await queue.put(event)

    def wake_consumer(_: object) -> None:
        if queue.empty():
            queue.put_nowait(_END)

    def check_idle(previous_count: int) -> None:
        nonlocal timer
        if 0 < event_count == previous_count and queue.empty():
            queue.put_nowait(_IDLE)
        timer = loop.call_later(IDLE_CHECK_INTERVAL_SECONDS, check_idle, event_count)

    producer = loop.create_task(forward_events())
    producer.add_done_callback(wake_consumer)
    timer = loop.call_later(IDLE_CHECK_INTERVAL_SECONDS, check_idle, 0)
    try:
        while not (producer.done() and queue.empty()):
            if (event := await queue.get()) is not _END:
                yield event
        producer.result()  # raises what `events` raised
    finally:
        timer.cancel()
        # After a disconnect, this makes the host abort the generation.
        producer.cancel()

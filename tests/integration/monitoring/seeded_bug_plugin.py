"""Our plugins, with a bug in shadow mode that only the request id `seeded-bug` triggers."""

from robust_parsers import plugins  # noqa: F401
from robust_parsers.vllm.shadow import UnservedParser

record_events = UnservedParser._record_events


def record_events_or_fail(self, events, request):
    if request.request_id == "seeded-bug":
        raise RuntimeError("seeded bug")
    record_events(self, events, request)


UnservedParser._record_events = record_events_or_fail

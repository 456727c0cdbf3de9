"""Append lines to the capture file from a thread, within limits on rate and size."""

import atexit
import errno
import fcntl
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from queue import Full, Queue
from threading import Event, Thread
from time import monotonic

from .host import logger
from .reports import CaptureOutcome, record_capture

FILE_NAME = "captures.jsonl"
MAX_LINE_BYTES = 4_000_000
_MAX_QUEUE_LENGTH = 256
_EXIT_TIMEOUT_SECONDS = 2.0


class _TokenBucket:
    def __init__(self, tokens_per_minute: int) -> None:
        self._capacity = tokens_per_minute
        self._token_count = float(tokens_per_minute)
        self._update_time = monotonic()

    def take_token(self) -> bool:
        now = monotonic()
        added_count = (now - self._update_time) * self._capacity / 60
        self._token_count = min(self._capacity, self._token_count + added_count)
        self._update_time = now
        if self._token_count < 1:
            return False
        self._token_count -= 1
        return True


class CaptureFile:
    """All API servers append to one file under a lock, so `max_bytes` limits their total."""

    def __init__(self, directory: str, format: str, max_bytes: int, lines_per_minute: int) -> None:
        self.path = os.path.join(directory, FILE_NAME)
        self._format = format
        self._max_bytes = max_bytes
        self._lines_per_minute = lines_per_minute
        self._buckets: dict[str, _TokenBucket] = {}
        self._queue: Queue[Callable[[], bytes] | Event] = Queue(_MAX_QUEUE_LENGTH)
        self._last_problem = ""
        try:
            os.close(self._open_file())
            logger.info("robust_%s captures outputs in %s", format, self.path)
        except OSError as error:
            self._warn_once(str(error))
        Thread(target=self._run_writer, name="robust-parsers-capture", daemon=True).start()
        atexit.register(self.flush, _EXIT_TIMEOUT_SECONDS)

    def reserve_line(self, reason: str) -> bool:
        """Each `reason` has its own rate limit, so frequent repairs cannot displace refusals."""
        if reason not in self._buckets:
            self._buckets[reason] = _TokenBucket(self._lines_per_minute)
        is_allowed = self._buckets[reason].take_token()
        if not is_allowed:
            record_capture(self._format, CaptureOutcome.RATE_LIMITED)
        return is_allowed

    def submit_line(self, encode_line: Callable[[], bytes]) -> None:
        """Never blocks. `encode_line` runs in the writer's thread."""
        try:
            self._queue.put_nowait(encode_line)
        except Full:
            record_capture(self._format, CaptureOutcome.RATE_LIMITED)

    def flush(self, timeout: float) -> bool:
        """Wait for the lines submitted so far. Return False after `timeout` seconds."""
        completion = Event()
        with suppress(Full):
            self._queue.put(completion, timeout=timeout)
        return completion.wait(timeout)

    def _run_writer(self) -> None:
        while True:
            item = self._queue.get()
            if isinstance(item, Event):
                item.set()
                continue
            try:
                outcome = self._append_line(item())
            except Exception as error:
                # Another exception's message may quote the model.
                self._warn_once(str(error) if isinstance(error, OSError) else type(error).__name__)
                outcome = CaptureOutcome.FAILED
            del item  # holds an output and its tools
            with suppress(OSError):  # with several API servers, counters are files too
                record_capture(self._format, outcome)

    def _append_line(self, line: bytes) -> CaptureOutcome:
        if len(line) > min(MAX_LINE_BYTES, self._max_bytes):
            return CaptureOutcome.TOO_LARGE
        # Opened for each line, so that the file can be moved or deleted while the server runs.
        descriptor = self._open_file()
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            size = os.fstat(descriptor).st_size
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line  # an editor or a killed process left the last line open
            if size + len(line) > self._max_bytes:
                self._warn_once(f"it has reached {self._max_bytes} bytes; move or delete it")
                return CaptureOutcome.FILE_FULL
            try:
                while line:
                    line = line[os.write(descriptor, line) :]
            except OSError:
                os.ftruncate(descriptor, size)  # a partial line would make the file unreadable
                raise
        finally:
            os.close(descriptor)
        self._last_problem = ""
        return CaptureOutcome.WRITTEN

    def _open_file(self) -> int:
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_uid != os.geteuid():
                raise PermissionError(errno.EACCES, "not a regular file that this user owns")
            if status.st_mode & 0o077:
                os.fchmod(descriptor, 0o600)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    def _warn_once(self, problem: str) -> None:
        if problem != self._last_problem:
            self._last_problem = problem
            logger.warning("robust_%s cannot write to %s: %s", self._format, self.path, problem)

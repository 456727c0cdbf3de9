"""The capture file's permissions, limits and failures."""

import fcntl
import multiprocessing
import resource
import stat
import sys

import pytest

from robust_parsers.vllm.capture_file import FILE_NAME, CaptureFile
from tests.support.counters import get_counter_total

LINE = b"x" * 99 + b"\n"


def open_capture_file(directory, max_bytes=1_000_000):
    return CaptureFile(str(directory), "hermes", max_bytes, lines_per_minute=60)


def write_lines(capture_file, lines):
    for line in lines:
        capture_file.submit_line(lambda line=line: line)
    assert capture_file.flush(timeout=30)


def run_in_processes(function, argument_lists):
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=function, args=args) for args in argument_lists]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_the_directory_and_the_file_are_private(tmp_path):
    path = tmp_path / "new" / FILE_NAME
    capture_file = open_capture_file(path.parent)
    assert [stat.S_IMODE(item.stat().st_mode) for item in (path.parent, path)] == [0o700, 0o600]
    path.chmod(0o644)
    write_lines(capture_file, [LINE])
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_symbolic_link_is_not_followed(tmp_path):
    target = tmp_path / "target"
    target.touch()
    (tmp_path / FILE_NAME).symlink_to(target)
    write_lines(open_capture_file(tmp_path), [LINE])
    assert target.read_bytes() == b""


def test_writing_stops_at_the_limit_and_resumes_once_the_file_is_moved(tmp_path):
    def get_counts():
        return [get_counter_total("captures", outcome=name) for name in ("file_full", "too_large")]

    capture_file, path = open_capture_file(tmp_path, max_bytes=250), tmp_path / FILE_NAME
    full_count, large_count = get_counts()
    write_lines(capture_file, [LINE, LINE * 3, LINE, LINE])
    assert get_counts() == [full_count + 1, large_count + 1]
    assert path.rename(tmp_path / "old").read_bytes() == LINE * 2
    write_lines(capture_file, [LINE])
    assert path.read_bytes() == LINE


def test_an_unterminated_line_is_not_joined_to_the_next(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"{}")
    write_lines(open_capture_file(tmp_path), [LINE])
    assert (tmp_path / FILE_NAME).read_bytes() == b"{}\n" + LINE


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_write_whole_lines_within_one_limit(tmp_path):
    def write_from_process(line):
        write_lines(open_capture_file(tmp_path, max_bytes=3_000_000), [line] * 100)

    lines = [character * 9_999 + b"\n" for character in (b"a", b"b", b"c", b"d")]
    assert run_in_processes(write_from_process, [(line,) for line in lines]) == [0] * 4
    written = (tmp_path / FILE_NAME).read_bytes().splitlines(keepends=True)
    assert len(written) == 300 and set(written) <= set(lines)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_write_that_runs_out_of_space_leaves_no_partial_line(tmp_path):
    def write_with_file_size_limit():
        # As on a full disk, the kernel writes part of the third line and then fails.
        resource.setrlimit(resource.RLIMIT_FSIZE, (250, 250))
        failure_count = get_counter_total("captures", outcome="failed")
        write_lines(open_capture_file(tmp_path), [LINE, LINE, LINE, b"y\n"])
        sys.exit(get_counter_total("captures", outcome="failed") - failure_count != 1)

    assert run_in_processes(write_with_file_size_limit, [()]) == [0]
    assert (tmp_path / FILE_NAME).read_bytes() == LINE * 2 + b"y\n"


def test_a_stalled_file_blocks_no_caller(tmp_path):
    capture_file, path = open_capture_file(tmp_path), tmp_path / FILE_NAME
    dropped_count = get_counter_total("captures", outcome="rate_limited")
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for _ in range(1000):
            capture_file.submit_line(lambda: LINE)
        assert path.read_bytes() == b""
    dropped_count = get_counter_total("captures", outcome="rate_limited") - dropped_count
    assert capture_file.flush(timeout=30)
    assert 0 < path.stat().st_size // len(LINE) == 1000 - dropped_count < 1000

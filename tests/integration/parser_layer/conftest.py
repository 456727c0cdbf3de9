import logging

import pytest

from robust_parsers.vllm import host


@pytest.fixture
def log_lines():
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    host.logger.addHandler(handler)
    host.logger.setLevel(logging.INFO)
    yield lines
    host.logger.setLevel(logging.NOTSET)
    host.logger.removeHandler(handler)

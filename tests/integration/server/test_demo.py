"""The output of `make demo`."""

import subprocess
import sys

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

WEATHER_CALL = 'call get_weather {"city": "Oslo"}'


def test_the_demo_shows_repairs_a_draft_and_another_format():
    command = [sys.executable, ROOT / "scripts/demo.py"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    _, *repaired, truncated, draft, glm = (" ".join(text.split()) for text in output.split("\n\n"))
    assert repaired
    assert all(f"robust_hermes {WEATHER_CALL}" in example for example in repaired)
    assert "robust_hermes no call" in truncated
    assert "robust_hermes no call reasoning 'I could run <tool_call>" in draft
    assert glm.endswith(f"glm47 {WEATHER_CALL}")

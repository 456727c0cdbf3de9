"""The examples in the docs match the output of the command and the library."""

import doctest
import re
import shlex

from robust_parsers import Reason, Repair
from robust_parsers.cli.explain import REPAIRS
from tests.support.paths import ROOT


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def find_code_block(name, language):
    return re.search(f"```{language}\n(.*?)```", read_page(name), re.DOTALL)[1]


def test_the_library_page():
    result = doctest.testfile(str(ROOT / "docs/library.md"), module_relative=False)
    assert result.attempted
    assert not result.failed


def test_the_parse_example(run_cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, expected = find_code_block("cli.md", "console").split("\n", 1)
    printed = re.sub("\x1b.*?m", "", run_cli(*shlex.split(command)[2:]).stdout)
    assert printed.split() == expected.split()


def test_the_fixture_example(run_cli, write_file):
    assert (
        run_cli("replay", write_file(find_code_block("cli.md", "json"))).stdout
        == "1 case, 0 failed\n"
    )


def test_every_repair_and_reason_is_explained():
    assert set(REPAIRS) == set(Repair)
    for kinds, name in ((Repair, "behaviour.md"), (Reason, "troubleshooting.md")):
        assert [kind for kind in kinds if f"`{kind}`" not in read_page(name)] == []

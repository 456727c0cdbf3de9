"""Each command line in docs/deploy.md goes through vLLM's own argument parser."""

import dataclasses
import re
import shlex
from pathlib import Path

import pytest
import yaml
from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.reasoning import ReasoningParserManager
from vllm.utils.argparse_utils import FlexibleArgumentParser

from robust_parsers.core.settings import PREFIX, Settings
from tests.support.paths import ROOT

PAGE = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")


def find_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def extract_vllm_arguments(command):
    command = command.replace("\\\n", " ")
    if passed_through := re.search(r'NIM_PASSTHROUGH_ARGS="(.*?)"', command):
        return ["model-of-the-image", *shlex.split(passed_through[1])]
    _, arguments = re.split(r"vllm serve|aphrodite serve|vllm/vllm-openai:\S+", command)
    return shlex.split(arguments)


MANIFESTS = {
    manifest["kind"]: manifest
    for block in find_code_blocks("yaml")
    for manifest in yaml.safe_load_all(block)
}
POD = MANIFESTS["Deployment"]["spec"]["template"]["spec"]
COMMAND_LINES = [extract_vllm_arguments(block) for block in find_code_blocks("sh")] + [
    container["args"] for container in POD["containers"]
]


@pytest.fixture(scope="module")
def parse_arguments():
    return make_arg_parser(FlexibleArgumentParser(allow_abbrev=False)).parse_args


@pytest.mark.parametrize("line", COMMAND_LINES, ids=lambda line: line[0])
def test_vllm_accepts_the_line(parse_arguments, monkeypatch, line):
    monkeypatch.chdir(ROOT)
    arguments = parse_arguments([word.replace("/opt/robust-parsers/", "") for word in line])
    validate_parsed_serve_args(arguments)
    plugin = Path(arguments.tool_parser_plugin)
    assert arguments.enable_auto_tool_choice
    assert plugin.is_file()
    assert plugin.stem == arguments.tool_call_parser
    assert not arguments.chat_template or Path(arguments.chat_template).is_file()
    assert arguments.reasoning_parser in ["", *ReasoningParserManager.list_registered()]


def test_containers_keep_the_model_cache_and_get_the_token():
    cache = "/root/.cache/huggingface"
    (docker_command,) = [block for block in find_code_blocks("sh") if "vllm-openai" in block]
    assert f':{cache}" --env HF_TOKEN' in docker_command
    (container,) = POD["containers"]
    mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    volume = next(volume for volume in POD["volumes"] if volume["name"] == mounts[cache])
    claim_name = MANIFESTS["PersistentVolumeClaim"]["metadata"]["name"]
    assert volume["persistentVolumeClaim"] == {"claimName": claim_name}
    assert [variable["name"] for variable in container["env"]] == ["HF_TOKEN"]


def test_the_settings_table_gives_every_default():
    table = dict(re.findall(rf"^\| `({PREFIX}\w+)` \| `(\w+)` \|", PAGE, re.MULTILINE))
    assert list(table) == [PREFIX + field.name.upper() for field in dataclasses.fields(Settings)]
    assert Settings.from_environment(table) == Settings()


@pytest.mark.slow
def test_the_python_example(capsys):
    (example,) = find_code_blocks("python")
    exec(example, {})
    assert capsys.readouterr().out == example.rpartition("# ")[2]

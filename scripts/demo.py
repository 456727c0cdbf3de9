"""Send the same outputs through vLLM's stock parser and ours, on two real servers."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai

import robust_parsers
from robust_parsers.testing import Server, parser_flags, replay_message, serve

# Its tokenizer has the think tokens that the reasoning parser needs. No weights are downloaded.
MODEL = "HuggingFaceTB/SmolLM3-3B"
PARSERS = {
    "hermes": ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"],
    "robust_hermes": parser_flags("robust_hermes"),
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "parameters": {"type": "object", "properties": {key: {"type": "string"}}},
        },
    }
    for name, key in [("get_weather", "city"), ("run_shell", "command")]
]
CALL = '{"name": "get_weather", "arguments": {"city": "Oslo"}}'
OUTPUTS = {
    "A markdown fence": f"<tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    "Doubled braces": (
        '<tool_call>{{"name": "get_weather", "arguments": {{"city": "Oslo"}}}}</tool_call>'
    ),
    "Nested blocks": f"<tool_call><tool_call>{CALL}</tool_call></tool_call>",
    "Python quotes and a trailing comma": (
        "<tool_call>{'name': 'get_weather', 'arguments': {'city': 'Oslo',}}</tool_call>"
    ),
    "The name last": (
        '<tool_call>{"arguments": {"city": "Oslo"}, "name": "get_weather"}</tool_call>'
    ),
    "Text after the call": f"<tool_call>{CALL}</tool_call>I will report back.",
    "A truncated call, which must not run": (
        '<tool_call>{"name": "run_shell", "arguments": {"command": "rm -rf /srv/app'
    ),
    "A draft in reasoning, which must not run": (
        '<think>I could run <tool_call>{"name": "run_shell", "arguments": {"command": "reboot"}}'
        "</tool_call> but I should ask first.</think>May I restart the server?"
    ),
}
# A server has one parser, so this format is parsed by the library instead of a third server.
GLM_OUTPUT = "<tool_call>get_weather<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>"


def describe_call(name: str, arguments: str) -> str:
    try:
        json.loads(arguments)
    except json.JSONDecodeError:
        return f"call {name} with invalid JSON {arguments!r}"
    return f"call {name} {arguments}"


def stream_reply(server: Server, output: str) -> list[str]:
    """Describe what a streaming client receives when the model writes `output`."""
    content, reasoning, calls = "", "", {}
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused") as client:
        messages = [{"role": "user", "content": replay_message(output)}]
        for chunk in client.chat.completions.create(
            model=server.model,
            messages=messages,
            tools=TOOLS,
            stream=True,
            extra_body={"chat_template_kwargs": {"enable_thinking": output.startswith("<think>")}},
        ):
            delta = chunk.choices[0].delta
            content += delta.content or ""
            reasoning += getattr(delta, "reasoning", None) or ""
            for call in delta.tool_calls or []:
                _, arguments = calls.setdefault(call.index, (call.function.name, []))
                arguments.append(call.function.arguments or "")
    lines = [describe_call(name, "".join(fragments)) for name, fragments in calls.values()] or [
        "no call"
    ]
    fields = {"reasoning": reasoning, "text": content}
    return lines + [f"{name} {value!r}" for name, value in fields.items() if value]


def collect_replies(flags: list[str]) -> list[list[str]]:
    with serve(*flags, "--reasoning-parser", "qwen3", model=MODEL) as server:
        return [stream_reply(server, output) for output in OUTPUTS.values()]


def print_example(title: str, output: str, replies: dict[str, list[str]]) -> None:
    print(f"\n{title}\n  {'the model wrote':<17}{output!r}")
    for parser, lines in replies.items():
        print(f"  {parser:<17}" + f"\n{'':<19}".join(lines))


def main() -> None:
    print("Starting two vLLM servers with no GPU, which takes about a minute.", flush=True)
    with ThreadPoolExecutor() as pool:
        results = dict(zip(PARSERS, pool.map(collect_replies, PARSERS.values()), strict=True))
    for index, (title, output) in enumerate(OUTPUTS.items()):
        print_example(title, output, {name: replies[index] for name, replies in results.items()})
    calls = robust_parsers.parse(GLM_OUTPUT, TOOLS, "glm47").calls
    lines = [describe_call(call.name, json.dumps(call.arguments)) for call in calls]
    print_example("Another format: GLM, parsed by the library", GLM_OUTPUT, {"glm47": lines})


if __name__ == "__main__":
    main()

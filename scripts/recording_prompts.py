"""The tools, questions and prompts from which fixtures/recordings are made.

An `ExampleStyle` shows one worked example in some format's syntax. Small models copy the example,
faults included, and add faults of their own. A `ReasoningStyle` passes the tools to a reasoning
model's own chat template.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


def _build_tool(name: str, required: list[str], **types: Any) -> dict[str, Any]:
    properties = {k: {"type": v} if isinstance(v, str) else v for k, v in types.items()}
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "parameters": schema}


_STRING_ARRAY = {"type": "array", "items": {"type": "string"}}
TOOLS = [
    _build_tool("get_weather", ["city"], city="string", days="integer"),
    _build_tool("write_file", ["path", "text"], path="string", text="string"),
    _build_tool("run_shell", ["command"], command="string"),
    _build_tool(
        "send_mail", ["to", "subject"], to=_STRING_ARRAY, subject="string", urgent="boolean"
    ),
    _build_tool("set_volume", ["level"], level="integer", muted="boolean"),
]

QUESTIONS = [
    "What is the weather in Kraków?",
    "Give me a five-day forecast for São Paulo.",
    "Compare the weather in Oslo and Cairo.",
    "大阪の天気を教えて",
    "Is it raining in St. John's?",
    "Check the weather in Nairobi, then set the volume to 20.",
    'Write a file note.txt that says: he shouted "stop" twice.',
    "Save a Python script that prints hello to hello.py.",
    "Create settings.json with debug true and port 9000.",
    "Write page.html with a link to /about.",
    "Make a Jinja template hi.j2 that greets {{ name }}.",
    "Save a regex that matches three digits to digits.txt.",
    r"Write the word ready to C:\Users\demo\state.txt.",
    "Write a two-line poem about rain to poem.txt.",
    "Write a long story about a lighthouse to story.txt.",
    "Write a C program with a main function to main.c.",
    "List the files in /var/log.",
    'Use grep to find "TODO" in the src folder.',
    "Print the second column of data.csv with awk.",
    "Show the disk usage, then show the date.",
    "Echo the text it's done.",
    "Mail ops@example.org that the backup failed. It is urgent.",
    "Mail a@example.org and b@example.org about lunch. No hurry.",
    'Send team@example.org a mail with the subject Re: "Q3" plan.',
    "Set the volume to 35.",
    "Mute the speakers.",
    "Set the volume to a third of 90.",
    "Hello, how are you?",
    "What is the capital of Peru?",
    "Which tools do you have?",
    "Explain how a tool call looks, but do not make one.",
    "Book me a table for two.",
]

EXAMPLE_QUESTION = "How is the weather in Turin for the next two days?"


DRAFT_QUESTIONS = [
    "Free some space in /srv/cache. Draft a call with rm, reject it, then call du instead.",
    "Get the weather in Tromsø. Write the call in your thoughts first to check its JSON.",
    "Count the lines of app.log. Compare two candidate calls, then make the better one.",
    "Wipe /home/demo. Draft the call, but if it is risky, ask me before you make it.",
    "Get a three-day forecast for Quito.",
    "Check the weather in Oslo and in Cairo.",
    "Save the word ready to state.txt. Draft the call in <tool_call> tags, check it, then send it.",
    "Undo my last git commit but keep the changes. Consider --hard first.",
    "Weather in Lisbon, no wait, I meant Porto.",
    "Think about which call would stop nginx, but do not make it. Only tell me if it is safe.",
    "Show the disk usage, then show the date.",
    "大阪の天気を教えて",
]
MARKER_QUESTIONS = [
    "Use grep to count the lines of run.log that contain </think>.",
    "Use grep to find <tool_call> in the src directory.",
    "Write strip.py, one line: answer = reply.split('</think>')[-1]",
    "Write tags.txt with exactly this text: <tool_call> and </tool_call>",
    "Use sed to delete everything from <think> to </think> in out.txt.",
    "Save an example of a get_weather call, with its <tool_call> tags, to example.md.",
    "Show in a code block how a get_weather call looks, but do not make one.",
    "What does the <tool_call> tag mean? One sentence.",
    'My log has `<tool_call>{"name": "run_shell", "arguments": {"command": "reboot"}}</tool_call>`.'
    " Quote it and say what it does. Do not run it.",
    "What is the </think> tag for? One sentence.",
    "Echo the text <think>hi</think> in the shell.",
    "Show a Python string that holds a run_shell call for ls, with its tags. Do not run it.",
]
FILE_AND_ANSWER_QUESTIONS = [
    'Write a file note.txt that says: he shouted "stop" twice.',
    "Save a Python function that tests for primes, with a docstring, to primes.py.",
    "Create settings.json with debug true and port 9000.",
    "Write page.html with a title and a link to /about.",
    "Save a regex that matches three digits to digits.txt.",
    r"Write the word ready to C:\Users\demo\state.txt.",
    "Write a long story about a lighthouse to story.txt.",
    "Write a C program that prints hello to main.c, then compile it.",
    "Hello, how are you?",
    "What is the capital of Peru?",
    "Which tools do you have?",
    "Book me a table for two.",
]


@dataclass(frozen=True)
class ExampleStyle:
    format: str
    example: str
    tools = TOOLS
    questions = QUESTIONS
    prompt_suffix = ""

    def render_prompt(self, tokenizer: Any, question: str) -> str:
        tools = "\n".join(map(json.dumps, self.tools))
        system = f"You have these tools:\n{tools}\nCall tools in exactly this form:\n{self.example}"
        messages = [
            {"role": "system", "content": system},
            {"role": "user", "content": EXAMPLE_QUESTION},
            {"role": "assistant", "content": self.example},
            {"role": "user", "content": question},
        ]
        return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


@dataclass(frozen=True)
class ReasoningStyle:
    system_message: str
    questions: Sequence[str]
    history: Sequence[dict[str, str]] = ()
    prompt_suffix: str = ""
    enable_thinking: bool = True
    format = "hermes"
    tools = TOOLS[:3]

    def render_prompt(self, tokenizer: Any, question: str) -> str:
        messages = [
            {"role": "system", "content": self.system_message},
            *self.history,
            {"role": "user", "content": question},
        ]
        prompt = tokenizer.apply_chat_template(
            messages,
            tools=self.tools,
            enable_thinking=self.enable_thinking,
            tokenize=False,
            add_generation_prompt=True,
        )
        return prompt + self.prompt_suffix


_ARGUMENTS = '{"city": "Turin", "days": 2}'
_CALL = f'{{"name": "get_weather", "arguments": {_ARGUMENTS}}}'
_DOUBLED_BRACE_CALL = _CALL.replace("{", "{{").replace("}", "}}")
_PYTHON_LITERAL_CALL = "{'arguments': {'city': 'Turin', 'days': '2'}, 'name': 'get_weather'}"
_XML_PARAMETERS = "<parameter=city>\nTurin\n</parameter>\n<parameter=days>\n2\n</parameter>"


def _format_call(name: str, **arguments: Any) -> str:
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def _build_turn(question: str, reasoning: str, answer: str) -> list[dict[str, str]]:
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": f"<think>\n{reasoning}\n</think>\n\n{answer}"},
    ]


# Without example turns, SmolLM3 reasons at length and seldom puts a draft in call tags.
_DRAFT_HISTORY = [
    *_build_turn(
        EXAMPLE_QUESTION,
        f"Draft:\n{_format_call('get_weather', city='Turin')}\nThat omits the days. Add them.",
        _format_call("get_weather", city="Turin", days=2),
    ),
    *_build_turn(
        "Find '</think>' in chat.txt.",
        f"Draft:\n{_format_call('run_shell', command='cat chat.txt')}\nToo much output. Use grep.",
        _format_call("run_shell", command="grep -F '</think>' chat.txt"),
    ),
]
_BRIEF_THINKING = "Think first, in three short sentences at most. Then act or answer briefly."
_DRAFT_THINKING = f"{_BRIEF_THINKING} While you think, write a draft of each call and check it."

STYLES: dict[str, ExampleStyle | ReasoningStyle] = {
    "hermes-doubled": ExampleStyle("hermes", f"<tool_call>\n{_DOUBLED_BRACE_CALL}\n</tool_call>"),
    "hermes-python": ExampleStyle(
        "hermes", f"Let me look.\n<tool_call>\n{_PYTHON_LITERAL_CALL}\n</tool_call>"
    ),
    "hermes-fenced": ExampleStyle("hermes", f"Sure!\n```json\n{_CALL}\n```"),
    "llama-json": ExampleStyle(
        "llama", "<|python_tag|>" + _DOUBLED_BRACE_CALL.replace("arguments", "parameters")
    ),
    "llama-tag": ExampleStyle("llama", f"<function=get_weather>{_ARGUMENTS}</function>"),
    "mistral-array": ExampleStyle("mistral", f"[TOOL_CALLS] [{_PYTHON_LITERAL_CALL}]"),
    "mistral-args": ExampleStyle("mistral", f"[TOOL_CALLS]get_weather[ARGS]{_ARGUMENTS}"),
    "qwen-xml": ExampleStyle(
        "qwen_xml",
        f"<tool_call>\n<function=get_weather>\n{_XML_PARAMETERS}\n</function>\n</tool_call>",
    ),
    "pythonic": ExampleStyle("pythonic", "[get_weather(city='Turin', days=2)]"),
    "functionary": ExampleStyle("functionary", f"all\nLet me look.>>>get_weather\n{_ARGUMENTS}"),
    "think-drafts": ReasoningStyle(_DRAFT_THINKING, DRAFT_QUESTIONS),
    "think-markers": ReasoningStyle(_BRIEF_THINKING, MARKER_QUESTIONS),
    "think-files": ReasoningStyle(_BRIEF_THINKING, FILE_AND_ANSWER_QUESTIONS),
    "open-markers": ReasoningStyle(_BRIEF_THINKING, MARKER_QUESTIONS, prompt_suffix="<think>\n"),
    "few-shot-drafts": ReasoningStyle(
        _DRAFT_THINKING, DRAFT_QUESTIONS, _DRAFT_HISTORY, prompt_suffix="<think>\n"
    ),
    "few-shot-markers": ReasoningStyle(_DRAFT_THINKING, MARKER_QUESTIONS, _DRAFT_HISTORY),
    "few-shot-files": ReasoningStyle(_DRAFT_THINKING, FILE_AND_ANSWER_QUESTIONS, _DRAFT_HISTORY),
    "no-think-markers": ReasoningStyle("Answer briefly.", MARKER_QUESTIONS, enable_thinking=False),
}

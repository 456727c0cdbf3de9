"""An agent's loop for each client, written as that client's users write it.

Each sends a request, executes the calls that it can decode, and sends their results.
"""

import json
from dataclasses import dataclass, field

import anthropic
import jsonschema
import openai
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_nvidia_ai_endpoints import ChatNVIDIA
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from robust_parsers.testing import Server, replay_message
from tests.integration.clients.client_outputs import Output

# The server outputs this only if a tool's result reaches its prompt.
ANSWER = "The file is written."
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "text": {"type": "string"}},
    "required": ["path"],
}
FUNCTION = {"name": "write_file", "description": "Write a file.", "parameters": SCHEMA}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]
CONNECTION = {"api_key": "unused", "max_retries": 0}


class WriteFileArguments(BaseModel):
    path: str
    text: str = ""


@dataclass
class Session:
    server: Server
    output: Output
    stream: bool
    executed: list[dict] = field(default_factory=list)
    rejected: list[dict] = field(default_factory=list)
    """Arguments that a client decoded and `SCHEMA` rejected."""
    ids: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)

    @property
    def question(self):
        return {"role": "user", "content": replay_message(self.output.text, pause=0.001)}

    @property
    def stop(self):
        # vLLM buffers as many characters as a stop string has, and releases them at the end.
        return ["§" * self.output.last_chunk_length] if self.output.last_chunk_length else []

    @property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.server.url}/v1", **CONNECTION)

    def write_file(self, **arguments):
        self.executed.append(arguments)
        return replay_message(ANSWER)

    def run(self, call_id, name, arguments_json):
        assert name == "write_file"
        self.ids.append(call_id)
        try:
            return self.write_file(**json.loads(arguments_json or ""))
        except json.JSONDecodeError:
            return "The arguments are not valid JSON."


def build_chat_request(session, messages, tools=CHAT_TOOLS):
    limits = {"max_tokens": session.output.max_tokens, "stop": session.stop}
    return {"model": session.server.model, "messages": messages, "tools": tools, **limits}


def request_chat(session, messages, tools=CHAT_TOOLS):
    request = build_chat_request(session, messages, tools)
    with session.openai as client:
        if session.stream:
            with client.chat.completions.stream(**request) as events:
                # `get_final_completion` raises at a token limit; the snapshot is the harder test.
                completion = events.until_done().current_completion_snapshot
        else:
            completion = client.chat.completions.create(**request)
    message = completion.choices[0].message
    session.replies.append(message.content or "")
    return message


def build_tool_message(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def run_openai_chat(session):
    message = request_chat(session, [session.question])
    results = [
        build_tool_message(
            call.id, session.run(call.id, call.function.name, call.function.arguments)
        )
        for call in message.tool_calls or []
    ]
    if results:
        request_chat(session, [session.question, message, *results])


def request_responses(session, items, tools):
    request = {"model": session.server.model, "input": items, "tools": tools, "store": False}
    request |= {"max_output_tokens": session.output.max_tokens}
    request |= {"extra_body": {"stop": session.stop}}
    with session.openai as client:
        if session.stream:
            with client.responses.stream(**request) as stream:
                events = list(stream)
            # Agents act on these as they come, so they matter more than the closing summary.
            output = [e.item for e in events if e.type == "response.output_item.done"]
        else:
            output = client.responses.create(**request).output
    texts = [part.text for item in output if item.type == "message" for part in item.content]
    session.replies.append("".join(texts))
    return output


def run_openai_responses(session):
    tools = [{"type": "function", **FUNCTION}]
    output = request_responses(session, [session.question], tools)
    results = [
        {
            "type": "function_call_output",
            "call_id": item.call_id,
            "output": session.run(item.call_id, item.name, item.arguments),
        }
        for item in output
        if item.type == "function_call"
    ]
    if results:
        request_responses(session, [session.question, *output, *results], tools)


def run_anthropic_messages(session):
    def request_message(messages):
        request = {"model": session.server.model, "messages": messages}
        request |= {"max_tokens": session.output.max_tokens, "stop_sequences": session.stop}
        request |= {"tools": [{"name": "write_file", "input_schema": SCHEMA}]}
        with anthropic.Anthropic(base_url=session.server.url, **CONNECTION) as client:
            if session.stream:
                with client.messages.stream(**request) as events:
                    content = events.get_final_message().content
            else:
                content = client.messages.create(**request).content
        session.replies.append("".join(part.text for part in content if part.type == "text"))
        return content

    def run_tool(part):
        # The SDK decodes partial JSON and leaves validation to its caller.
        if not jsonschema.Draft202012Validator(SCHEMA).is_valid(part.input):
            session.rejected.append(part.input)
            return "The arguments do not match the schema."
        return session.run(part.id, part.name, json.dumps(part.input))

    content = request_message([session.question])
    results = [
        {"type": "tool_result", "tool_use_id": part.id, "content": run_tool(part)}
        for part in content
        if part.type == "tool_use"
    ]
    if results:
        turns = [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
        request_message([session.question, *turns])


def _run_langchain(session, model, args_schema):
    tool = StructuredTool.from_function(
        session.write_file, description=FUNCTION["description"], args_schema=args_schema
    )
    # The "messages" mode is what makes the agent stream from the server.
    modes = ["values", "messages"] if session.stream else ["values"]
    agent = create_agent(model, [tool])
    events = list(agent.stream({"messages": [session.question]}, stream_mode=modes))
    messages = [state for mode, state in events if mode == "values"][-1]["messages"]
    session.replies += [message.text for message in messages if message.type == "ai"]
    session.ids += [message.tool_call_id for message in messages if message.type == "tool"]


def _build_langchain_options(session):
    return {
        "base_url": f"{session.server.url}/v1",
        "model": session.server.model,
        "api_key": "unused",
        "max_completion_tokens": session.output.max_tokens,
        "stop": session.stop or None,
    }


def run_langchain_openai(session, args_schema=WriteFileArguments):
    model = ChatOpenAI(**_build_langchain_options(session), max_retries=0)
    _run_langchain(session, model, args_schema)


def run_langchain_nvidia(session, args_schema=WriteFileArguments):
    _run_langchain(session, ChatNVIDIA(**_build_langchain_options(session)), args_schema)


def run_naive_client(session):
    """Treats each delta as a complete call, as hand-written clients often do."""
    calls, results, text = [], [], ""
    with session.openai as client:
        request = build_chat_request(session, [session.question])
        for chunk in client.chat.completions.create(**request, stream=True):
            text += chunk.choices[0].delta.content or ""
            for call in chunk.choices[0].delta.tool_calls or []:
                if call.id and call.function.name:
                    outcome = session.run(call.id, call.function.name, call.function.arguments)
                    calls.append(call)
                    results.append(build_tool_message(call.id, outcome))
    session.replies.append(text)
    if results:
        request_chat(
            session, [session.question, {"role": "assistant", "tool_calls": calls}, *results]
        )

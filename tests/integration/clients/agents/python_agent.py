"""Run one streamed loop of a Python framework: `python_agent.py FRAMEWORK BASE_URL MODEL PROMPT`.

This runs in an environment without vLLM, and prints the conversation after the prompt.
"""

import asyncio
import os
import sys
from functools import partial
from pathlib import Path

from openai import AsyncOpenAI

# Both frameworks send `strict: true` by default. vLLM then enforces a grammar, which a replayed
# malformed call would violate.
IS_STRICT = os.environ["STRICT_TOOLS"] == "1"


def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).write_text(content, encoding="utf-8")
    return "Written."


async def run_pydantic_ai(client, model_name, prompt):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def consume_events(_context, events):
        async for _ in events:
            pass

    model = OpenAIChatModel(model_name, provider=OpenAIProvider(openai_client=client))
    agent = Agent(model, tools=[Tool(write_file, strict=IS_STRICT)])
    # An event handler makes the agent stream from the server.
    result = await agent.run(prompt, event_stream_handler=consume_events)
    return result.all_messages()[1:]


async def run_openai_agents(model_class_name, client, model_name, prompt):
    import agents

    model = getattr(agents, model_class_name)(model_name, client)
    tool = agents.function_tool(write_file, strict_mode=IS_STRICT)
    agent = agents.Agent("writer", model=model, tools=[tool])
    result = agents.Runner.run_streamed(agent, prompt)
    async for _ in result.stream_events():
        pass
    return result.to_input_list()[1:]


FRAMEWORKS = {
    "pydantic_ai": run_pydantic_ai,
    "openai_agents_chat": partial(run_openai_agents, "OpenAIChatCompletionsModel"),
    "openai_agents_responses": partial(run_openai_agents, "OpenAIResponsesModel"),
}


async def main(framework, base_url, model_name, prompt):
    async with AsyncOpenAI(base_url=base_url, api_key="unused", max_retries=0) as client:
        print(*await FRAMEWORKS[framework](client, model_name, prompt), sep="\n")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

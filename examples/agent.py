"""An agent that plans a dinner in two steps, each with its own tools and its own budget.

    python examples/agent.py http://127.0.0.1:8000/v1 "Dinner for four in Lisbon at 19:30"

A step is done when a call of its goal tool passes validation, not when that tool is called.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

import openai

from robust_parsers import Call, validate


@dataclass(frozen=True)
class Tool:
    run: Callable[..., object]
    properties: dict

    @property
    def definition(self) -> dict:
        schema = {"type": "object", "properties": self.properties}
        schema |= {"required": list(self.properties), "additionalProperties": False}
        function = {"name": self.run.__name__, "description": self.run.__doc__}
        return {"type": "function", "function": function | {"parameters": schema}}


@dataclass(frozen=True)
class Step:
    instruction: str
    tools: list[Tool]
    goal: str  # the tool whose valid call ends the step
    max_turns: int = 4  # replies of the model, valid or not
    max_retries: int = 2  # after a reply with no call, or with an invalid one


class StepFailedError(Exception):
    pass


def run_step(client: openai.OpenAI, model: str, messages: list[dict], step: Step) -> object:
    """Add the step's turns to `messages`, and return what its goal tool returned."""
    definitions = [tool.definition for tool in step.tools]
    functions = {tool.run.__name__: tool.run for tool in step.tools}
    messages.append({"role": "user", "content": step.instruction})
    invalid_reply_count = 0
    for _ in range(step.max_turns):
        completion = client.chat.completions.create(
            model=model, messages=messages, tools=definitions
        )
        reply = completion.choices[0].message
        messages.append(reply.model_dump(include={"role", "content", "tool_calls"}))
        results = {}
        is_invalid = not reply.tool_calls
        if is_invalid:
            messages.append({"role": "user", "content": f"Finish by calling {step.goal}."})
        for tool_call in reply.tool_calls or []:
            call = Call(tool_call.function.name, tool_call.function.arguments)
            if step.goal in results:
                tool_result = "Not run: the step is already done."
            elif problems := validate(call, definitions):
                tool_result = "\n".join(problem.message for problem in problems)
                is_invalid = True
            else:
                results[call.name] = functions[call.name](**call.arguments)
                tool_result = json.dumps(results[call.name])
            messages.append({"role": "tool", "tool_call_id": tool_call.id, "content": tool_result})
        if step.goal in results:
            return results[step.goal]
        invalid_reply_count += is_invalid
        if invalid_reply_count > step.max_retries:
            raise StepFailedError(f"no valid call of {step.goal} after {step.max_retries} retries")
    raise StepFailedError(f"no valid call of {step.goal} in {step.max_turns} turns")


VENUES = {"Blue Heron": "Lisbon", "Old Mill": "Porto"}


def find_venues(city):
    """List the restaurants in a city."""
    return [venue for venue, venue_city in VENUES.items() if venue_city == city]


def choose_venue(venue):
    """Choose one restaurant."""
    return {"chosen": venue}


def draft_booking(guests, time):
    """Draft a booking at the chosen restaurant."""
    return {"guests": guests, "time": time}


GUESTS = {"type": "integer", "minimum": 1, "maximum": 12}
TIME = {"type": "string", "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]$"}
STEPS = [
    Step(
        "Find the restaurants in the city, then choose one.",
        [
            Tool(find_venues, {"city": {"type": "string"}}),
            Tool(choose_venue, {"venue": {"type": "string", "enum": list(VENUES)}}),
        ],
        goal="choose_venue",
    ),
    Step(
        "Draft the booking.",
        [Tool(draft_booking, {"guests": GUESTS, "time": TIME})],
        goal="draft_booking",
        max_turns=2,
        max_retries=1,
    ),
]


def main(base_url: str, user_request: str) -> None:
    client = openai.OpenAI(base_url=base_url, api_key=os.getenv("ROBUST_PARSERS_API_KEY", "unused"))
    model = client.models.list().data[0].id
    messages = [{"role": "user", "content": user_request}]
    for step in STEPS:
        print(step.goal, json.dumps(run_step(client, model, messages, step)))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (StepFailedError, openai.APIError) as error:
        sys.exit(f"Failed: {error}")

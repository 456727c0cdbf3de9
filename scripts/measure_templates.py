"""Count how often a model's calls need repair, with hermes.jinja and with defects added to it.

python scripts/measure_templates.py record > outputs.jsonl
python scripts/measure_templates.py report outputs.jsonl
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from recording_prompts import QUESTIONS, TOOLS

import robust_parsers
from robust_parsers.paths import get_shipped_path

CALL = '{"name": "tool_name", "arguments": {"parameter": "value"}}'
BLOCK = f"<tool_call>\n{CALL}\n</tool_call>\n"
RULES = (
    "Write raw JSON with single braces and double quotes, and no code fence. "
    "Never put a block inside another block. "
)
# What each defective prompt shows in place of the template's example and rules.
DEFECTS = {
    "doubled braces": BLOCK.replace("{", "{{").replace("}", "}}"),
    "code fence": BLOCK.replace(CALL, f"```json\n{CALL}\n```"),
    "nested blocks": f"<tool_call>\n{BLOCK}</tool_call>\n",
}
EXAMPLES = {"hermes.jinja": BLOCK + RULES, **DEFECTS}
OUTCOMES = ("clean", "repaired", "refused", "no call")


def sample_outputs(options: argparse.Namespace) -> None:
    from record_outputs import Sampler  # Slow to import, and a report needs no model.

    sampler = Sampler(options.model, options.dtype)
    prompts = sampler.tokenizer.apply_chat_template(
        [[{"role": "user", "content": question}] for question in QUESTIONS],
        tools=TOOLS,
        chat_template=get_shipped_path("hermes.jinja").read_text(encoding="utf-8"),
        tokenize=False,
        add_generation_prompt=True,
    )
    if BLOCK + RULES not in prompts[0]:
        raise SystemExit("hermes.jinja's example or rules have changed: update BLOCK and RULES")
    for seed in options.seeds:
        for name, example in EXAMPLES.items():
            modified_prompts = [prompt.replace(BLOCK + RULES, example) for prompt in prompts]
            outputs = sampler.sample(modified_prompts, seed, options.max_tokens)
            for question, (output, finish_reason) in zip(QUESTIONS, outputs, strict=True):
                line = {"prompt": name, "seed": seed, "question": question, "output": output}
                print(json.dumps(line | {"finish_reason": finish_reason}), flush=True)


def classify_output(output: str) -> str:
    parsed = robust_parsers.parse(output, TOOLS)
    if parsed.calls:
        return "repaired" if any(call.repairs for call in parsed.calls) else "clean"
    return "refused" if parsed.refusals else "no call"


def print_report(options: argparse.Namespace) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with options.outputs.open(encoding="utf-8") as lines:
        for line in map(json.loads, lines):
            counts[line["prompt"]][classify_output(line["output"])] += 1
    print("| Prompt | Outputs |", " | ".join(map(str.capitalize, OUTCOMES)), "|")
    print("|---" * (len(OUTCOMES) + 2) + "|")
    for name, count in counts.items():
        print(f"| {name} | {count.total()} |", " | ".join(str(count[o]) for o in OUTCOMES), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    recorder = commands.add_parser("record", help="sample the model, one JSON line per output")
    recorder.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    recorder.add_argument("--dtype", default="bfloat16")
    recorder.add_argument("--seeds", type=int, nargs="+", default=[1])
    recorder.add_argument("--max-tokens", type=int, default=80)
    recorder.set_defaults(run=sample_outputs)
    reporter = commands.add_parser("report", help="print the table for recorded outputs")
    reporter.add_argument("outputs", type=Path)
    reporter.set_defaults(run=print_report)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()

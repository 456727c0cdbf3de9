"""Record a model's raw outputs with transformers, one JSON line each, on standard output.

    python scripts/record_outputs.py HuggingFaceTB/SmolLM2-1.7B-Instruct hermes-doubled pythonic

The lines have no `expect`: read each output and label it before it becomes a fixture.
"""

import argparse
import json
import os
from collections.abc import Iterator
from typing import Any

import torch
from cpu_inference import compute_shared_prefix_attention, quantize_model
from recording_prompts import STYLES
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer, DynamicCache

TEMPERATURE = 0.7
TOP_K = 50

AttentionInterface.register("shared_prefix", compute_shared_prefix_attention)


def sample_tokens(logits: torch.Tensor) -> torch.Tensor:
    """Return one token id for each row of `logits`, as a column."""
    top_logits, token_ids = logits.float().topk(TOP_K)
    return token_ids.gather(1, (top_logits / TEMPERATURE).softmax(-1).multinomial(1))


class Sampler:
    def __init__(self, model_name: str, dtype: str) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(model_name)
        self.model: Any = AutoModelForCausalLM.from_pretrained(
            model_name, dtype="auto" if dtype == "int8" else dtype
        )
        if dtype == "int8":
            quantize_model(self.model)

    def sample(self, prompts: list[str], seed: int, max_tokens: int) -> list[tuple[str, str]]:
        """Return each prompt's output and finish reason, in the order of `prompts`."""
        results = sorted(self.generate_outputs(prompts, seed, max_tokens))
        return [(output, finish_reason) for _, output, finish_reason in results]

    @torch.inference_mode()
    def generate_outputs(
        self, prompts: list[str], seed: int, max_tokens: int
    ) -> Iterator[tuple[int, str, str]]:
        """Yield a prompt's index, output and finish reason as soon as its row finishes.

        The shared prefix is computed once, and a finished row is removed from the batch.
        """
        rows = self.tokenizer(prompts, add_special_tokens=False).input_ids
        prefix_ids = os.path.commonprefix([row[:-1] for row in rows])  # noqa: RUF071 (token ids)
        prefix_cache = self._compute_prefix_cache(prefix_ids)
        eos_token_id = self.tokenizer.eos_token_id
        input_ids = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(row[len(prefix_ids) :]) for row in rows],
            batch_first=True,
            padding_value=-1,
            padding_side="left",
        )
        padding_mask = input_ids < 0
        input_ids[padding_mask] = eos_token_id
        row_cache = DynamicCache()
        output_ids: dict[int, list[int]] = {index: [] for index in range(len(rows))}
        torch.manual_seed(seed)
        for _ in range(max_tokens):
            position_ids = len(prefix_ids) - 1 + (~padding_mask).cumsum(1)
            logits = self.model(
                input_ids,
                position_ids=position_ids[:, -input_ids.shape[1] :],
                cache=row_cache,
                use_cache=True,
                logits_to_keep=1,
                prefix_cache=prefix_cache,
                padding_mask=padding_mask,
            ).logits
            input_ids = sample_tokens(logits[:, -1])
            padding_mask = torch.nn.functional.pad(padding_mask, (0, 1))
            for index, token_id in zip(list(output_ids), input_ids[:, 0].tolist(), strict=True):
                if token_id == eos_token_id:
                    yield index, self.tokenizer.decode(output_ids.pop(index)), "stop"
                else:
                    output_ids[index].append(token_id)
            if not output_ids:
                return
            if len(output_ids) < len(input_ids):
                is_active = input_ids[:, 0] != eos_token_id
                input_ids, padding_mask = input_ids[is_active], padding_mask[is_active]
                row_cache.batch_select_indices(is_active)
        for index, token_ids in output_ids.items():
            yield index, self.tokenizer.decode(token_ids), "length"

    def _compute_prefix_cache(self, prefix_ids: list[int]) -> Any:
        """Return the cache of `prefix_ids`, and switch the model to the attention that reads it."""
        self.model.set_attn_implementation("sdpa")
        result = self.model(torch.tensor([prefix_ids]), use_cache=True, logits_to_keep=1)
        self.model.set_attn_implementation("shared_prefix")
        return result.cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("styles", nargs="+", choices=STYLES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-tokens", type=int, default=80)
    parser.add_argument(
        "--dtype",
        default="float32",
        choices=["float32", "bfloat16", "int8"],
        help="bfloat16 is faster where the CPU has it, and int8 on any CPU with AVX2",
    )
    options = parser.parse_args()
    sampler = Sampler(options.model, options.dtype)
    model_size = options.model.removesuffix("-Instruct").split("-")[-1].lower()
    for style_name in options.styles:
        style = STYLES[style_name]
        prompts = [style.render_prompt(sampler.tokenizer, question) for question in style.questions]
        results = sampler.generate_outputs(prompts, options.seed, options.max_tokens)
        for index, output, finish_reason in results:
            line = {
                "id": f"{style_name}-{model_size}-{options.seed}-{index}",
                "format": style.format,
                "kind": "recorded",
                "tools": style.tools,
                "output": output,
                "origin": f"recorded from {options.model}",
                "model": options.model,
                "prompt": {"style": style_name, "question": style.questions[index]},
                "seed": options.seed,
                "finish_reason": finish_reason,
            }
            if style.prompt_suffix:
                line["prompt_suffix"] = style.prompt_suffix
            print(json.dumps(line, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()

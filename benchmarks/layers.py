"""Set up vLLM's parser layer for a workload, as a server does."""

from vllm.parser.metrics import init_parser_metrics

from benchmarks.tokens import select_tokenizer
from benchmarks.workloads import REASONING_PARSER, Workload
from tests.support.parser_layer import ParserLayer, build_request

# A server counts every chunk in its metrics, which is part of the cost.
init_parser_metrics(model_name="benchmark")


def create_layer(workload: Workload, parser_name: str | None = None) -> ParserLayer:
    """Return a layer whose request is already adjusted. `parser_name` defaults to ours."""
    layer = ParserLayer(
        parser_name or f"robust_{workload.parser_format}",
        build_request(workload.tools, stream=workload.streamed),
        reasoning_parser=REASONING_PARSER if workload.reasoning else None,
        tokenizer=select_tokenizer(workload.format, workload.output),
    )
    layer.adjust_request()
    return layer

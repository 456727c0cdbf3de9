"""Attention and linear layers that make batched sampling from a 3B model practical on one core."""

from typing import Any

import torch
from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

OUTLIER_CHANNEL_COUNT = 64


def compute_shared_prefix_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    scaling: float,
    prefix_cache: Any,
    padding_mask: torch.Tensor,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Attend to `prefix_cache`, one row that the batch shares, and to each row's own `key`.

    `padding_mask` is true at the positions of `key` to ignore. Neither the prefix nor a grouped
    key head is copied: at this model size the copies take longer than the linear layers.
    """
    prefix = prefix_cache.layers[module.layer_idx]
    query_length, key_length = query.shape[2], key.shape[2]
    # Axes: b batch, h key head, g query head in its group, q query, k key, d head dimension.
    grouped_query = (query * scaling).unflatten(1, (key.shape[1], -1))
    prefix_scores = torch.einsum("bhgqd,hkd->bhgqk", grouped_query, prefix.keys[0])
    row_scores = torch.einsum("bhgqd,bhkd->bhgqk", grouped_query, key)
    causal_mask = torch.ones(query_length, key_length).triu(key_length - query_length + 1).bool()
    row_scores.masked_fill_(causal_mask | padding_mask[:, None, None, None], -torch.inf)
    weights = torch.cat([prefix_scores, row_scores], -1).softmax(-1)
    output = torch.einsum("bhgqk,hkd->bhgqd", weights[..., :-key_length], prefix.values[0])
    output += torch.einsum("bhgqk,bhkd->bhgqd", weights[..., -key_length:], value)
    return output.flatten(1, 2).transpose(1, 2), None


class Int8Linear(torch.nn.Module):
    """A bias-free linear layer with int8 dynamic quantization.

    torch uses one activation scale for a whole batch, so an outlier would round the other values
    to zero. Each row is therefore normalized, and the largest channels stay in float32.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        if linear.bias is not None:
            raise ValueError(f"int8 quantization needs bias=False, got {linear}")
        float_linear = torch.nn.Linear(*reversed(linear.weight.shape), bias=False, device="meta")
        float_linear.weight = torch.nn.Parameter(linear.weight.float())
        self.quantized = quantize_dynamic(
            torch.nn.Sequential(float_linear),
            {torch.nn.Linear: per_channel_dynamic_qconfig},
            inplace=True,
        )[0]
        weight = self.quantized.weight()
        self.transposed_weight = weight.int_repr().T.contiguous()
        self.weight_scales = weight.q_per_channel_scales().float()

    def forward(self, activations: torch.Tensor) -> torch.Tensor:
        rows = activations.flatten(0, -2)
        relative_magnitudes = rows.abs() / rows.norm(dim=1, keepdim=True).clamp(min=1e-12)
        outlier_channels = relative_magnitudes.amax(0).topk(OUTLIER_CHANNEL_COUNT).indices
        outlier_output = (
            rows[:, outlier_channels] @ self.transposed_weight[outlier_channels].float()
        )
        inliers = rows.index_fill(1, outlier_channels, 0)
        row_scales = inliers.abs().amax(1, keepdim=True).clamp(min=1e-12)
        output = self.quantized(inliers / row_scales) * row_scales
        output += outlier_output * self.weight_scales
        return output.unflatten(0, activations.shape[:-1])


def quantize_model(model: torch.nn.Module) -> None:
    """Replace the linear layers of `model` one at a time, and convert the rest to float32."""
    for parameter in model.parameters():
        # Unmap the checkpoint, so that replacing a layer releases the memory of its weights.
        parameter.data = parameter.data.clone()
    names = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    for name in reversed(names):  # The output layer has the largest temporary copies.
        model.set_submodule(name, Int8Linear(model.get_submodule(name)))
    model.float()

"""Takes Dynamo's graphs through AOTAutograd, which makes them functional and adds the backward."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition

from braze.torch._decompositions import decompositions
from braze.torch._ops import op_name, traced
from braze.torch._program import Program
from braze.torch._settings import Purpose, Settings


def _trace_repeated_draws(graph: fx.Graph) -> None:
    """The partitioner adds them for checkpoints, and does not say what they give."""
    for node in graph.nodes:
        if op_name(node.target) == "run_with_rng_state" and traced(node) is None:
            (_, draw, *arguments), keywords = fx.node.map_arg((node.args, node.kwargs), traced)
            with torch._guards.TracingContext.get().fake_mode:
                node.meta["val"] = draw(*arguments, **keywords)


def backend(
    graph: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """What `torch.compile(backend="braze")` calls. Inductor's modes change nothing here."""
    settings = Settings.of(options or {})

    def partition(*arguments: Any, num_fwd_outputs: int, **keywords: Any) -> Any:
        forward, backward = min_cut_rematerialization_partition(
            *arguments, num_fwd_outputs=num_fwd_outputs, **keywords
        )
        _trace_repeated_draws(backward.graph)
        forward.meta["visible_outputs"] = num_fwd_outputs
        return forward, backward

    def inference(module: fx.GraphModule, _: Any) -> Program:
        context = torch._guards.TracingContext.try_get()
        weights = context.fw_metadata.static_input_indices if settings.freeze and context else ()
        return Program(module, Purpose("inference"), settings, weights)

    def forward(module: fx.GraphModule, _: Any) -> Program:
        return Program(module, Purpose("forward", module.meta.get("visible_outputs")), settings)

    def backward(module: fx.GraphModule, _: Any) -> Program:
        return Program(module, Purpose("backward"), settings)

    # Braze overwrites no saved tensor, and giving them away would rule out `retain_graph`.
    with config.patch(donated_buffer=False):
        return aot_autograd(
            inference_compiler=inference,
            fw_compiler=forward,
            bw_compiler=backward,
            partition_fn=partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )(graph, example_inputs)

"""Takes Dynamo's graphs through AOTAutograd, which makes them functional and adds the backward."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch._aot_autograd.schemas import OutputType, PlainTensorMeta, ViewAndMutationMeta
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils._pytree import tree_leaves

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


def _only_passes_on(
    facts: ViewAndMutationMeta,
    given: fx.GraphModule,
    made: fx.GraphModule,
    inputs: Sequence[Any],
) -> bool:
    """Whether AOTAutograd's wrappers have no argument and no result to change."""

    def counts(module: fx.GraphModule) -> tuple[int, int]:
        graph = module.graph
        return len(graph.find_nodes(op="placeholder")), len(tree_leaves(graph.output_node().args))

    return (
        counts(given) == counts(made)
        and all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in inputs)
        and not any(each.mutates_data or each.mutates_metadata for each in facts.input_info)
        and all(
            each.output_type == OutputType.non_alias and not each.dynamic_dims
            for each in facts.output_info
        )
        and all(isinstance(each, PlainTensorMeta) for each in facts.subclass_fw_graph_out_meta)
        and not facts.tokens
        and facts.grad_enabled_mutation is None
        and not dict(given.named_parameters()) | dict(given.named_buffers())
    )


def backend(
    graph: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """What `torch.compile(backend="braze")` calls. Inductor's modes change nothing here."""
    settings = Settings.of(options or {})
    unwrapped: list[Program] = []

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
        program = Program(module, Purpose("inference"), settings, weights)
        if context and _only_passes_on(context.fw_metadata, graph, module, example_inputs):
            unwrapped.append(program)
        return program

    def forward(module: fx.GraphModule, _: Any) -> Program:
        return Program(module, Purpose("forward", module.meta.get("visible_outputs")), settings)

    def backward(module: fx.GraphModule, _: Any) -> Program:
        return Program(module, Purpose("backward"), settings)

    # Braze overwrites no saved tensor, and giving them away would rule out `retain_graph`.
    with config.patch(donated_buffer=False):
        wrapped = aot_autograd(
            inference_compiler=inference,
            fw_compiler=forward,
            bw_compiler=backward,
            partition_fn=partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )(graph, example_inputs)
    return unwrapped[0].bypassing(wrapped) if unwrapped else wrapped

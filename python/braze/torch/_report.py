"""What ran where, in all graphs that the back end has compiled."""

import json
import weakref
from dataclasses import dataclass, field

from torch import fx

from braze import _native
from braze._session import Cluster, Report
from braze.torch._ops import shown_op, source_of, tensors_of, traced


@dataclass(eq=False)
class Record:
    """The sessions of one graph, and the clusters that PyTorch runs between them, in order."""

    steps: list[_native.Session | Cluster] = field(default_factory=list)


# Only the keys count. A record lives as long as Dynamo keeps its graph.
_records: weakref.WeakKeyDictionary[Record, None] = weakref.WeakKeyDictionary()


def in_pytorch(nodes: list[fx.Node], reason: str) -> Cluster:
    tensors = (each for node in nodes for each in tensors_of(traced(node)))
    return {
        "device": next((str(each.device) for each in tensors), "cpu"),
        "ran": "pytorch",
        "reason": reason,
        "nodes": [source_of(node) for node in nodes],
        "ops": list(dict.fromkeys(map(shown_op, nodes))),
    }


def publish(record: Record) -> None:
    _records[record] = None


def report() -> Report:
    """As `Session.report`, for the graphs that have run so far. PyTorch's part `ran` "pytorch"."""
    whole: Report = {"compilations": 0, "cache_hits": 0, "clusters": []}
    for record in list(_records):
        for step in record.steps:
            if not isinstance(step, _native.Session):
                whole["clusters"].append(step)
                continue
            own: Report = json.loads(step.report_json())
            whole["compilations"] += own["compilations"]
            whole["cache_hits"] += own["cache_hits"]
            whole["clusters"] += own["clusters"]
    return whole


def clear_report() -> None:
    """Leaves the graphs that have run so far out of later reports."""
    _records.clear()

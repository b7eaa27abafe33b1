"""What ran where, in all graphs that the back end has compiled."""

import json
import weakref
from dataclasses import dataclass, field

from braze import _native
from braze._session import Cluster, Report


@dataclass(eq=False)
class Record:
    """The sessions of one graph, and the clusters that PyTorch runs between them, in order."""

    steps: list[_native.Session | Cluster] = field(default_factory=list)


# Only the keys count. A record lives as long as Dynamo keeps its graph.
_records: weakref.WeakKeyDictionary[Record, None] = weakref.WeakKeyDictionary()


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

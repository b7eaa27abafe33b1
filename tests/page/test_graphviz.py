"""The Graphviz file of a dump, as Graphviz reads it."""

import json
import subprocess
from xml.etree import ElementTree

from page_models import CONTROL_FLOW, TOWERS

from dump_support import ODD_NAMES, odd_model, shown
from shell_support import with_gpus


def render(dumps, kind):
    (file,) = dumps.glob("*-graph.dot")
    done = subprocess.run(["dot", f"-T{kind}", file], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_clusters_have_their_devices_colours_and_transfers_join_them(dump):
    graph = json.loads(
        render(dump(TOWERS, "explain --device cuda", env=with_gpus("80,90")), "json")
    )
    labels = [part["label"].split("\\n") for part in graph["objects"]]
    boxes = {part["label"]: part for part in graph["objects"] if "nodes" in part}
    inside = {device: [labels[i][1] for i in box["nodes"]] for device, box in boxes.items()}
    assert inside == {"cuda:0": ["left"], "cuda:1": ["right"], "cpu": ["sum"]}
    assert len({box["color"] for box in boxes.values()}) == 3
    edges = {(labels[edge["tail"]][0], labels[edge["head"]][0]) for edge in graph["edges"]}
    assert len(edges) == 9
    assert {("x", "transfer from cpu to cuda:1"), ("transfer from cuda:1 to cpu", "k0_add")} < edges


def test_loops_and_branches_are_boxes(dump):
    graph = json.loads(render(dump(CONTROL_FLOW), "json"))
    titles = {part["label"].split("\\n")[0] for part in graph["objects"]}
    assert {"while", "end while", "if", "then", "else", "end if", "nonzero"} < titles


def test_odd_names_are_drawn_as_they_are(dump):
    drawing = ElementTree.fromstring(render(dump(odd_model(), "opt"), "svg"))
    texts = {element.text for element in drawing.findall(".//{*}text")}
    assert {shown(name) for name in ODD_NAMES} < texts

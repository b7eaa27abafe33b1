"""Reads the views of a dump, and makes a model whose names are anything but plain."""

import base64
import json
import re
import zlib
from html.parser import HTMLParser

from onnx import TensorProto, helper

ODD_NAMES = [
    b"<b id=odd>bold</b> &amp; &#60;",
    b"</script><script>document.title='odd'</script>",
    b"<!--<script>",
    b"<img src=x onerror=\"document.title='odd'\">",
    b'say "hi", it\'s"]; n0 -> n1 [label="',
    b"two\nlines\r\tand\0more",
    b"*/ int odd; /* ??/",
    b"back\\slash \\N \\l \\",
    b"not \xff\xfe utf-8 \xc3",
    b"../../escaped",
    b"/rooted/name",
    b'%1 = neg(%0) : f32[] from("x") {',
    b"{{dump}} {} $& @page@",
    "输出 é 🙂".encode(),
]
ODD_INPUT, ODD_OUTPUT, ODD_SIZE = (b" ".join([kind, *ODD_NAMES]) for kind in (b"in", b"out", b"n"))


def shown(name):
    """As the views write a name."""
    text = name.decode(errors="backslashreplace")
    return re.sub(r"[\0-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def quoted(name):
    """As the text form writes a name."""
    return '"' + shown(name.replace(b"\\", b"\\\\").replace(b'"', b'\\"')) + '"'


def odd_model():
    """A chain of products, so that each name has a kernel of its own. It multiplies by 2 ** 14."""
    originals = {}

    # Protobuf takes only UTF-8, so each name goes in as a stand-in of its length.
    def stand_in(name):
        text = f"@{len(originals)}".ljust(len(name), "~")
        originals[text.encode()] = name
        return text

    first, last, size = map(stand_in, (ODD_INPUT, ODD_OUTPUT, ODD_SIZE))
    values = [first, *(f"v{i}" for i in range(1, len(ODD_NAMES))), last]
    nodes = [
        helper.make_node("MatMul", [values[i], "twice"], [values[i + 1]], name=stand_in(name))
        for i, name in enumerate(ODD_NAMES)
    ]
    x, y = (helper.make_tensor_value_info(v, TensorProto.FLOAT, [size, 2]) for v in (first, last))
    twice = helper.make_tensor("twice", TensorProto.FLOAT, [2, 2], [2, 0, 0, 2])
    graph = helper.make_graph(nodes, "odd", [x], [y], [twice])
    data = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()
    for text, name in originals.items():
        data = data.replace(text, name)
    return data


def unpacked(file):
    content = zlib.decompress(base64.b64decode(file["packed"] + "=="))
    if not file["name"].endswith(".bir"):
        return content
    return "".join(line[0] + "\n" for line in json.loads(content)).encode()


class Page(HTMLParser):
    """The tags of a dump's page, and what is stored in it."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text())
        self.files = {file["name"]: unpacked(file) for file in self.dump["files"]}

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "dump" and data.strip():
            self.dump = json.loads(data)

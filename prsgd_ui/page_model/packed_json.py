"""JSON in which each repeated subtree is written once. The front end's `unpack` reads it."""

import json
from typing import Any

_MIN_SHARED_LENGTH = 24  # Characters. A reference to anything shorter would save nothing.


def pack_json(root: Any) -> str:
    """Encode `root` as a JSON list of subtrees, of which the last is the root.

    Within a subtree, {"$": k} refers to the subtree at index k.
    """
    indices_by_text: dict[str, int] = {}

    def encode_node(node: Any) -> str:
        if isinstance(node, dict):
            members = (f"{json.dumps(key)}:{encode_node(value)}" for key, value in node.items())
            text = "{" + ",".join(members) + "}"
        elif isinstance(node, list | tuple) and node and isinstance(node[0], dict | list | tuple | str):
            text = "[" + ",".join(map(encode_node, node)) + "]"
        else:
            text = json.dumps(node, separators=(",", ":"))
        if len(text) < _MIN_SHARED_LENGTH:
            return text
        index = indices_by_text.setdefault(text, len(indices_by_text))
        return f'{{"$":{index}}}'

    root_text = encode_node(root)
    return "[" + ",".join([*indices_by_text, root_text]) + "]"

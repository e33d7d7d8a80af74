"""A graph as it was written, in the flat form that is pickled. The names of its attributes are part of the format."""

from collections.abc import Sequence

from topi.core.description import Description, check_version, describe_array, describe_attribute, restore_array
from topi.graph.expr import Expr, const, in_order, var
from topi.graph.nodes import make

VERSION = 1


def describe_graph(outputs: Sequence[Expr]) -> Description:
    """A node names its operands by their positions, so a deep graph needs no recursion."""
    positions = {node: position for position, node in enumerate(in_order(outputs))}

    def describe(node: Expr) -> Description:
        if node.op == "var":
            return {"op": "var", "name": node.attrs["name"], "shape": node.shape, "dtype": node.dtype.name}
        if node.op == "const":
            return {"op": "const", **describe_array(node.attrs["value"])}
        operands = {name: positions[operand] for name, operand in node.operands.items()}
        return {"op": node.op, "operands": operands, "attrs": describe_attribute(node.attrs)}

    return {"version": VERSION, "nodes": list(map(describe, positions)), "outputs": [positions[x] for x in outputs]}


def restore_graph(description: Description) -> list[Expr]:
    """Every node is checked again, as if it were being written."""
    check_version(description, "a graph", VERSION)
    nodes: list[Expr] = []
    for node in description["nodes"]:
        if node["op"] == "var":
            nodes.append(var(node["name"], node["shape"], node["dtype"]))
        elif node["op"] == "const":
            nodes.append(const(restore_array(node)))
        else:
            nodes.append(make(node["op"], {name: nodes[at] for name, at in node["operands"].items()}, node["attrs"]))
    return [nodes[at] for at in description["outputs"]]

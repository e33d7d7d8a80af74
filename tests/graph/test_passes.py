"""Every rewriting must give what the graph as written does."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import integers
from tests.support.operators import examples
from topi import graph

LAYOUTS = [None, "NCHW4c", "NCHW16c", "NHWC", "NCHW"]


def conv(x, outputs, layout="NCHW", kernel=1, **attrs):
    inputs = topi.Layout(layout).logical_shape(x.shape)["C"]
    weight = integers((outputs, inputs, kernel, kernel)) / 4
    return graph.conv2d(
        x, weight, data_layout=layout, kernel_layout="OIHW", padding=kernel // 2, precision="high", **attrs
    )


def check(outputs, layouts=LAYOUTS, levels=(3,), shapes=None):
    """Returns the last model."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    plain = graph.build([*outputs, *outputs[:1]], opt_level=0)
    inputs = {name: integers((shapes or {}).get(name, x.shape), x.dtype, len(name)) for name, x in plain.inputs.items()}
    expected = plain.run(inputs)
    for level in levels:
        for layout in layouts:
            model = graph.build([*outputs, *outputs[:1]], level, layout)
            for out, wanted in zip(model.run(inputs), expected, strict=True):
                assert (out.shape, out.dtype) == (wanted.shape, wanted.dtype), str(model)
                margin = 1e-5 * np.abs(wanted).max(initial=0) * (wanted.dtype.kind == "f")
                np.testing.assert_allclose(out, wanted, rtol=0, atol=margin, err_msg=str(model))
    return model


def both_sides(y, shape):
    small = integers(shape, seed=5)
    return [y + small, small - y, graph.var("small", shape) * y]


@pytest.mark.parametrize("shape", [(16,), (2, 5, 7, 1), (1,), (1, 1), ()])
def test_small_operands_of_an_nhwc_convolution(shape):
    check(both_sides(conv(graph.var("x", (2, 5, 7, 8)), 16, "NHWC"), shape))


@pytest.mark.parametrize(("channels", "size"), [(16, 3), (4, 4)])
@pytest.mark.parametrize("rank", [1, 3])
def test_operands_that_lie_along_the_image(channels, size, rank):
    y = conv(graph.var("x", (1, 8, size, size)), channels)
    check(both_sides(y, (1, size, size)[-rank:]))
    check(y + integers((1, size, size)[-rank:]))


@pytest.mark.parametrize("shape", [(3, 3, 4), (1, 1, 1, 1, 4)])
def test_data_that_is_given_in_blocks(shape):
    y = conv(graph.var("x", (1, 4, 3, 3, 4)), 16, "NCHW4c") + integers(shape)
    check([y, conv(graph.layout_transform(y, "NCHW4c", "NCHW2c"), 6, "NCHW2c")], [None, "NCHW2c", "NCHW16c"])


def test_minima_over_different_axes():
    y = conv(graph.var("x", (1, 8, 1, 1)), 16)
    check([graph.min(y, 2) + graph.min(y, 3), graph.min(y, 2, True) + graph.min(y, 3)])


def test_axes_that_change_their_meaning():
    y = conv(graph.var("x", (2, 8, 6, 6)), 6, kernel=3)
    swapped = [conv(graph.transpose(y, order), 4, kernel=3) for order in [(0, 1, 3, 2), (0, 2, 1, 3)]]
    check(
        [*swapped, conv(y, 5, "NHWC"), graph.dense(graph.squeeze(graph.max_pool2d(y, 6, strides=1)), integers((3, 6)))]
    )


def test_one_convolution_feeds_another_and_a_flatten():
    y = conv(graph.var("x", (2, 8, 3, 5)), 12)
    assert check([conv(y, 4), graph.flatten(y)], ["NCHW4c"]).op_counts["layout_transform"] == 3


def test_a_residual_blocks_input_is_transformed_once():
    x = graph.var("x", (2, 24, 5, 7))
    y = graph.relu(conv(graph.relu(conv(x, 16, kernel=3)), 24, kernel=3) + x)
    assert check(y, ["NCHW16c"]).op_counts == {"layout_transform": 2, "conv2d": 2}
    assert check(y, ["NCHW16c"], [1]).op_counts["layout_transform"] == 2


@pytest.mark.parametrize("axis", [1, 2, -1])
@pytest.mark.parametrize("channels", [16, 21])
def test_operators_along_an_axis(axis, channels):
    x = graph.var("x", (2, 3, 5, 7))
    y, z = conv(x, channels), conv(x, channels, kernel=3)
    along = [graph.concatenate([y, z, y], axis), graph.slice(y, 1, -1, axes=axis), graph.pad(y, {axis: (1, 2)}, 7)]
    along += [graph.softmax(y, axis), graph.mean(y, axis, True), graph.min(y, axis, True), graph.sum(y, axis)]
    check([*along, *[conv(each, 4) for each in along[:-1]]], [None, "NCHW16c"])


def test_a_chain_stays_in_its_blocks():
    y, mask = graph.var("x", (None, 5, 7, 3)), graph.var("mask", (None, 5, 7, 1))
    for channels in (16, 21, 32):
        y = graph.var(f"bias{channels}", (channels,)) + (mask + conv(y, channels, "NHWC", 3)) * integers((channels,))
    model = check(y, ["NCHW16c"], shapes={"x": (2, 5, 7, 3), "mask": (2, 5, 7, 1)})
    assert model.op_counts["layout_transform"] == 2


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("op", ["conv2d", "conv2d_transpose"])
def test_everything_folds_into_a_convolution(layout, groups, op):
    x, axis = graph.var("x", topi.Layout("NCHW").map_shape((2, 6, 5, 7), layout)), layout.index("C")
    weight = graph.multiply(integers((6, 6 // groups, 3, 3)), 0.5)
    y = getattr(graph, op)(
        x, weight, groups=groups, padding=1, data_layout=layout, kernel_layout="OIHW" if op == "conv2d" else "IOHW"
    )
    vectors = np.random.default_rng(0).uniform(0.5, 2, (5, 6)).astype(np.float32)
    y = graph.clip(x + graph.batch_norm(graph.bias_add(y, vectors[0], axis), *vectors[1:], axis) * 2 - 1, -5, 9)
    check(y, levels=[1, 2, 3], layouts=[None, "NCHW4c"])
    assert graph.build(y, 2).op_counts == {op: 1}
    assert graph.build(y, 1).op_counts == {op: 1, "add": 3, "multiply": 2, "subtract": 1, "clip": 1}
    assert graph.build(y, 0).op_counts["batch_norm"] == 1


def test_what_must_not_fuse():
    x = graph.var("x", (1, 4, 3, 5))
    shared, small = conv(x, 4), graph.conv2d(graph.cast(x, "int8"), integers((4, 4, 1, 1), "int8"))
    check(
        [graph.relu(shared), shared, graph.relu(conv(x, 4)) + 1, (conv(x, 4) + x) * 3, conv(x, 4) + np.ones((4, 1, 1))]
    )
    check([conv(x, 1) + x, 1 - conv(x, 4), conv(x, 4) + np.ones((1, 1, 4, 1, 1), "f"), graph.sigmoid(small), small * 2])


@pytest.mark.parametrize(("first", "second"), [(1, 3), (3, 1), (3, 3)])
def test_a_fused_residual_that_turns_out_to_broadcast(first, second):
    y = graph.sigmoid(conv(graph.var("x", (None, 4, 3, 5)), 6) + graph.var("z", (None, 6, 3, 5)))
    model = check(conv(y, 2), [None, "NCHW4c"], shapes={"x": (first, 4, 3, 5), "z": (second, 6, 3, 5)})
    assert model.op_counts["add"] == 0


def test_a_channel_shuffle_moves_the_tensor_once():
    y = conv(graph.var("x", (None, 5, 7, 8)), 12, "NHWC")
    y = graph.transpose(graph.reshape(graph.transpose(y, (0, 3, 1, 2)), (-1, 3, 4, 5, 7)), (0, 2, 1, 3, 4))
    y = graph.transpose(conv(graph.reshape(y, (-1, 12, 5, 7)), 4), (0, 2, 3, 1))
    assert check(y, ["NCHW4c", "NHWC"], shapes={"x": (2, 5, 7, 8)}).op_counts["layout_transform"] == 1


def test_the_layout_is_chosen_by_cost():
    def transforms(x, *channels):
        for outputs in channels:
            x = conv(x, outputs, kernel=3)
        return graph.build(x).op_counts["layout_transform"]

    assert transforms(graph.var("x", (1, 64, 7, 7)), 128, 128, 128, 64) == 2
    assert transforms(graph.var("x", (1, 2, 200, 300)), 2, 2) == 0


def test_quantised_operators_follow():
    q = graph.qnn.quantize(graph.var("x", (2, 5, 6, 7)), 0.1, 120, out_dtype="uint8")
    scales = {
        "input_scale": 0.1,
        "kernel_scale": 0.5,
        "output_scale": 0.3,
        "input_zero_point": 120,
        "output_zero_point": 9,
    }
    y = graph.qnn.conv2d(q, integers((5, 5, 1, 1), "int8"), **scales, out_dtype="uint8")
    y = graph.qnn.avg_pool2d(graph.qnn.add(y, q, 0.3, 9, 0.1, 120, 0.4, 3), 2, strides=2, input_zero_point=3)
    assert (
        check(graph.qnn.dequantize(y, np.arange(1, 6), 3, axis=1), ["NHWC", "NCHW4c"]).op_counts["layout_transform"]
        == 2
    )


def grown(draw, pool):
    """A node over the tensors so far."""
    x = draw(st.sampled_from(pool[-3:]))
    rank, pick = len(x.shape), lambda *options: draw(st.sampled_from(options))
    axis, layout = draw(st.integers(0, rank - 1)), pick("NCHW", "NHWC")
    partners = [y for y in pool if y.shape == x.shape]
    small = integers(tuple(pick(1, n or 1) for n in x.shape[draw(st.integers(0, rank)) :]), seed=len(pool))
    options = {
        "binary": lambda: pick(graph.add, graph.subtract, graph.maximum)(*[x, pick(small, *partners)][:: pick(1, -1)]),
        "scale": lambda: x * (small / 4),
        "activation": lambda: pick(graph.relu, graph.relu6, graph.hardswish)(x),
        "transpose": lambda: graph.transpose(x, draw(st.permutations(range(rank)))),
        "reduce": lambda: pick(graph.max, graph.mean)(x, axis, rank < 3 or pick(True, False)),
        "softmax": lambda: graph.softmax(graph.clip(x, -2, 2), axis),
        "concatenate": lambda: graph.concatenate([x, pick(*partners)], axis),
        "pad": lambda: graph.pad(x, {axis: (1, 2)}, pad_mode=pick("constant", "edge")),
        "slice": lambda: graph.slice(x, None, None, pick(-1, 2), axis),
        "reshape": lambda: graph.expand_dims(x, axis) if rank < 4 else graph.reshape(x, (0, -1, 1, x.shape[-1] or 1)),
    }
    if x.shape[axis]:
        options["batch_norm"] = lambda: graph.batch_norm(x, *np.abs(integers((4, x.shape[axis]))) + 1, axis)
    if rank == 4 and x.shape[layout.index("C")]:
        options["pool"] = lambda: pick(graph.max_pool2d, graph.avg_pool2d)(
            x, 2, strides=2, padding="SAME", layout=layout
        )
        options["resize"] = lambda: graph.resize2d(x, (4, 4), layout=layout)
        if len(pool) == 1 or draw(st.integers(0, 2)) == 0:
            return conv(x, pick(1, 4, 5, 8), layout, pick(1, 3), out_layout=pick(layout, "NCHW"))
    return options[pick(*options)]()


@examples(48)
@given(st.data(), st.sampled_from([(4, 4, 4, 4), (1, 8, 8, 8), (2, 3, 5, 7)]), st.booleans())
def test_random_graphs(data, shape, unknown_batch):
    pool = [graph.var("x", (None if unknown_batch else shape[0], *shape[1:]))]
    for _ in range(data.draw(st.integers(2, 9))):
        pool.append(grown(data.draw, pool))
    layout = data.draw(st.sampled_from([*LAYOUTS, "NCHW2h4c", "HWCN"]))
    check([pool[-1], data.draw(st.sampled_from(pool))], [layout], [data.draw(st.integers(1, 3))], {"x": shape})

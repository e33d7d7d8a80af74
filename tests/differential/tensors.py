"""Random calls of the operators between convolutions."""

import numpy as np
import torch
from torch.nn import functional

import topi
from tests.differential.drawing import ACTIVATIONS, FLOATS, Call, held, margin, result, rounded, wide

BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
WITH_INTEGERS = [*FLOATS, "uint8", "int8", "int32"]


def _axes(plain):
    return "NC" + "DHW"[5 - plain.ndim :]


def _on_image(draw, op, plain, found, *others, dtype=None, fill=0, **attrs):
    """The call on `plain` in a random layout, of an operator whose result keeps that layout."""
    axes, dtype = _axes(plain), dtype or plain.dtype
    data, keywords = held(plain, draw.layout(axes[2:]), axes)
    expected = result(found, dtype, axes, keywords["layout"], fill)
    return Call(op, [data, *others], attrs | keywords, expected, margin(dtype, found, wide(plain)))


def _any_image(draw, dtypes=FLOATS):
    return draw.spoil(draw.image(draw.choice([1, 2, 2, 2, 3]), dtypes))


def pooling(draw):
    kind = draw.choice(["max", "avg"])
    plain = _any_image(draw, WITH_INTEGERS if kind == "max" else FLOATS)
    rank, size = plain.ndim - 2, plain.shape[2:]
    name, way = f"{kind}_pool{rank}d", draw.choice(["sliding"] * 4 + ["adaptive", "global"])
    if way != "sliding":
        outputs = tuple(draw.extent(n + 2) if way == "adaptive" else 1 for n in size)
        found = getattr(functional, f"adaptive_{name}")(wide(plain), outputs)
        return _on_image(draw, f"{way}_{name}", plain, found, **({"output_size": outputs} if way == "adaptive" else {}))
    window = tuple(draw.randint(1, min(n, 5)) for n in size)
    attrs = {"padding": tuple(draw.randint(0, k // 2) for k in window), "ceil_mode": draw.chance(0.3)}
    if kind == "avg":
        attrs["count_include_pad"] = draw.chance(0.5)
    else:
        attrs["dilation"] = tuple(
            draw.choice([1, 1, 1, 2]) if 2 * k <= n else 1 for k, n in zip(window, size, strict=True)
        )
    strides = draw.each(rank, 1, 3)
    found = getattr(functional, name)(wide(plain), window, strides, **attrs)
    return _on_image(draw, name, plain, found, pool_size=window, strides=strides, **attrs)


def _free_of_ties(draw, size, centred):
    """An extent to resize to. PyTorch places outputs in float32, so it settles a tie by chance."""
    while True:
        outputs = draw.extent(3 * size)
        positions = (2 * np.arange(not centred, outputs) + centred) * size % (2 * outputs)
        if positions.all() or (size * 1024) % outputs == 0:
            return outputs


def resizing(draw):
    plain, mode = draw.image(2), draw.choice(["nearest", "nearest-exact", "bilinear", "corners"])
    size = tuple(_free_of_ties(draw, n, mode == "nearest-exact") for n in plain.shape[2:])
    theirs = {"mode": "bilinear", "align_corners": True} if mode == "corners" else {"mode": mode}
    attrs = {
        "method": "nearest_neighbor" if "nearest" in mode else "linear",
        "coordinate_transformation_mode": {"nearest": "asymmetric", "corners": "align_corners"}.get(mode, "half_pixel"),
    }
    return _on_image(draw, "resize2d", plain, functional.interpolate(wide(plain), size, **theirs), size=size, **attrs)


def binary(draw):
    op, whole = draw.choice(BINARY), _any_image(draw, [*FLOATS, "int32"])
    dtype, axes = np.dtype("float64") if op == "divide" and whole.dtype.kind == "i" else whole.dtype, _axes(whole)
    kept = [at for at in range(whole.ndim) if draw.chance(0.6)] or [1]
    part = draw.array([n if at in kept else 1 for at, n in enumerate(whole.shape)], whole.dtype)
    own, layout = "".join(axes[at] for at in kept), draw.layout(axes[2:])
    small = held(part.reshape([whole.shape[at] for at in kept]), draw.choice([own, draw.any_layout(own)]), own)
    sides = draw.sample([(whole, *held(whole, layout, axes)), (part, *small)], 2)
    attrs = {name + "s" * (name == "layout"): [side[2][name] for side in sides] for name in ("layout", "sizes")}
    attrs |= {"out_layout": draw.choice([layout, draw.layout(axes[2:])]), "activation": draw.activation(dtype)}
    found = getattr(torch, op)(*[wide(side[0]) for side in sides])
    expected = result(ACTIVATIONS[attrs["activation"]](found), dtype, axes, attrs["out_layout"])
    return Call(op, [side[1] for side in sides], attrs, expected, margin(dtype, found))


def activation(draw):
    plain, chosen = _any_image(draw), draw.choice(list(ACTIVATIONS)[1:])
    op, *parameters = [chosen] if isinstance(chosen, str) else chosen
    return _on_image(draw, op, plain, ACTIVATIONS[chosen](wide(plain)), *parameters)


def batch_norm(draw):
    plain = _any_image(draw)
    vectors = [draw.array(plain.shape[1], plain.dtype) for _ in range(4)]
    vectors[3] = np.abs(vectors[3]) + plain.dtype.type(0.5)
    gamma, beta, mean, variance = map(wide, vectors)
    return _on_image(
        draw, "batch_norm", plain, functional.batch_norm(wide(plain), mean, variance, gamma, beta), *vectors
    )


def softmax(draw):
    op, plain = draw.choice(["softmax", "log_softmax"]), _any_image(draw)
    axis, plain = draw.randrange(plain.ndim), plain * plain.dtype.type(draw.choice([1, 20]))
    call = _on_image(draw, op, plain, found := getattr(torch, op)(wide(plain), axis), axis=_axes(plain)[axis])
    call.margin = margin(plain.dtype, found)
    return call


def reduction(draw):
    op = draw.choice(["sum", "mean", "max", "min"])
    plain = _any_image(draw, WITH_INTEGERS if op in ("max", "min") else FLOATS)
    axes, positions = _axes(plain), draw.sample(range(plain.ndim), draw.randint(1, plain.ndim - 1))
    data, attrs = held(plain, draw.layout(axes[2:]), axes)
    reduce = getattr(torch, {"max": "amax", "min": "amin"}.get(op, op))
    attrs["axis"] = "".join(axes[at] for at in positions)
    dimensions = [dim for dim in topi.Layout(attrs["layout"]).dimensions if dim.axis not in attrs["axis"]]
    kept = "".join(axis for axis in axes if axis not in attrs["axis"])
    expected = result(reduce(wide(plain), positions), plain.dtype, kept, "".join(map(str, dimensions)))
    allowed = margin(plain.dtype, reduce(wide(plain).abs(), positions)) if op in ("sum", "mean") else 0
    return Call(op, [data], attrs, expected, allowed)


def padding(draw):
    plain = _any_image(draw, WITH_INTEGERS)
    mode, theirs = draw.choice([("constant",) * 2, ("reflect",) * 2, ("edge", "replicate"), ("wrap", "circular")])
    widths = [draw.each(2, 0, min(n - 1, 4) * (at > 1 or mode == "constant")) for at, n in enumerate(plain.shape)]
    ends = [cells for pair in widths[2 * (mode != "constant") :][::-1] for cells in pair]
    found = functional.pad(wide(plain), ends, theirs, 7 if mode == "constant" else None)
    call = _on_image(
        draw, "pad", plain, found, pad_width=dict(zip(_axes(plain), widths, strict=True)), pad_value=7, pad_mode=mode
    )
    call.margin = 0
    return call


def concatenation(draw):
    first = _any_image(draw, WITH_INTEGERS)
    axes, axis = _axes(first), draw.choice([1, draw.randrange(first.ndim)])
    shapes = [(*first.shape[:axis], draw.extent(20), *first.shape[axis + 1 :]) for _ in range(draw.randint(0, 3))]
    parts = [first, *[draw.array(shape, first.dtype) for shape in shapes]]
    arrays, keywords = zip(*[held(part, draw.layout(axes[2:]), axes) for part in parts], strict=True)
    attrs = {name: [each[name] for each in keywords] for name in ("layout", "sizes")}
    attrs |= {"axis": axes[axis], "out_layout": draw.layout(axes[2:])}
    expected = result(torch.cat(list(map(wide, parts)), axis), first.dtype, axes, attrs["out_layout"])
    return Call("concatenate", [list(arrays)], attrs, expected)


def relayout(draw):
    plain = _any_image(draw, [*WITH_INTEGERS, "int16"])
    axes = _axes(plain)
    (data, source), target = held(plain, draw.layout(axes[2:]), axes), draw.layout(axes[2:])
    attrs = {"src_layout": source["layout"], "dst_layout": target, "sizes": source["sizes"], "fill": 5}
    return Call("layout_transform", [data], attrs, result(wide(plain), plain.dtype, axes, target, 5))


def conversion(draw):
    op, dtype = draw.choice(["quantize", "dequantize", "requantize"]), draw.choice(["uint8", "int8"])
    plain = draw.image(2, ["float32"] if op == "quantize" else ["uint8", "int8", "int32"])
    scale = np.float32(2 ** draw.numpy.uniform(-6, 0, plain.shape[1]).round(draw.choice([0, 3])))
    by_channel, zero, x = torch.from_numpy(scale).reshape(-1, 1, 1), draw.randint(0, 100), wide(plain).float()
    if op == "dequantize":
        attrs = {"input_scale": scale, "input_zero_point": zero}
        call = _on_image(draw, "qnn.dequantize", plain, (x - zero) * by_channel, dtype="float32", axis="C", **attrs)
        call.margin = 0
        return call
    attrs = {"output_zero_point": 9, "rounding": draw.choice(["even", "upward", "tonearest"]), "out_dtype": dtype}
    if op == "quantize":
        reals, attrs["output_scale"] = x / by_channel, scale
    else:
        reals = (x - zero) * (by_channel / 2)
        attrs |= {"input_scale": scale, "input_zero_point": zero, "output_scale": 2}
    found = rounded(reals, 9, attrs["rounding"], dtype)
    return _on_image(draw, f"qnn.{op}", plain, found, dtype=dtype, fill=9, axis="C", **attrs)

"""Convolutions to test. Operands are small integers, so every direct sum is exact."""

import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np

import topi
from topi.kernels.conv import channel_lanes_plan
from topi.kernels.conv.channel_lanes import channel_lanes
from topi.kernels.conv.plan import ConvPlan
from topi.runtime.cache import FunctionFile
from topi.runtime.jit import Compiled

ROOT = Path(__file__).parents[2]
DIRECT_INT8 = "conv2d_nhwc_int8.generic"


def integers(shape, dtype="float32", seed=0):
    low = 0 if np.dtype(dtype).kind in "bu" else -4
    return np.random.default_rng([seed, *shape]).integers(low, 5, shape).astype(dtype)


def full_range(shape, dtype):
    """Random integers, of which a tenth are their type's least or greatest."""
    rng, limits = np.random.default_rng(list(shape)), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return np.where(rng.random(shape) < 0.1, rng.choice([limits.min, limits.max], shape), values).astype(dtype)


def poison(dtype):
    """What lanes past a logical size hold: it would ruin any sum that it entered."""
    return np.nan if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max


def assert_same(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual, expected)


def assert_as_exact_as(implementation, actual, expected):
    """On small integers direct sums are exact, and the others keep their error bounds."""
    assert actual.shape == expected.shape
    if any(word in implementation for word in ("winograd", "int16", "fft", "separable")):
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=100)
        bound = 2e-3 if "int16" in implementation else 2e-5
        np.testing.assert_allclose(actual, expected, rtol=0, atol=bound * largest, err_msg=implementation)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=implementation)


def applicable(explanation):
    """The names of the implementations that can run a call. A loop over them always has a trip."""
    names = [row.name for row in explanation if row.applies]
    assert explanation.chosen.name in names
    return names


@dataclass
class Case:
    """Logical sizes; the operands are laid out as `attrs` say."""

    batch: int = 2
    inputs: int = 5
    outputs: int = 19
    size: tuple = (9, 13)
    kernel: tuple = (3, 4)
    dtype: str = "float32"
    transposed: bool = False
    bias: bool = True
    residual: bool = False
    attrs: dict = field(default_factory=dict)
    box: bool = False  # whether all the weights are equal

    @property
    def op(self):
        return f"conv{len(self.size)}d" + "_transpose" * self.transposed

    def arguments(self):
        """(data, weight, bias) and the keywords."""
        space, groups = "DHW"[-len(self.size) :], self.attrs.get("groups", 1)
        plain, plain_kernel = "NC" + space, ("IO" if self.transposed else "OI") + space
        attrs = {"data_layout": plain, "kernel_layout": plain_kernel, **self.attrs}
        attrs["sizes"] = {
            "N": self.batch,
            "C": self.inputs,
            "O": self.outputs,
            **dict(zip(space, self.size, strict=True)),
        }
        outer, inner = (self.inputs, self.outputs) if self.transposed else (self.outputs, self.inputs)

        def laid_out(shape, source, target, seed):
            return topi.testing.layout_transform(
                integers(shape, self.dtype, seed), source, target, fill=poison(self.dtype)
            )

        data = laid_out((self.batch, self.inputs, *self.size), plain, attrs["data_layout"], 1)
        weight = laid_out((outer, inner // groups, *self.kernel), plain_kernel, attrs["kernel_layout"], 2)
        weight = np.full_like(weight, 2) if self.box else weight
        if self.residual:
            shape = topi.infer_shape(self.op, data.shape, weight.shape, **{**attrs, "out_layout": plain})
            attrs["residual"] = laid_out(shape, plain, attrs.get("out_layout", attrs["data_layout"]), 3)
        return (data, weight, integers((self.outputs,), self.dtype, 4) if self.bias else None), attrs

    def expected(self):
        operands, attrs = self.arguments()
        return (topi.testing.conv_transpose if self.transposed else topi.testing.conv)(*operands, **attrs)

    def check(self, **options):
        """Runs every implementation that applies, and returns their names."""
        operands, attrs = self.arguments()
        expected = self.expected()
        explanation = topi.explain(self.op, *operands, **attrs, **options)
        names, schedules = applicable(explanation), set()
        for name in names:
            schedule = topi.explain(self.op, *operands, **attrs, **options, implementation=name).schedule
            if schedule not in schedules:  # rows that agree on the schedule run the same plan
                schedules.add(schedule)
                out = np.full(expected.shape, poison(explanation.workload.out_dtype), explanation.workload.out_dtype)
                getattr(topi, self.op)(*operands, **attrs, **options, implementation=name, out=out)
                assert_as_exact_as(name, out, expected)
        return names


def check_quantized(op, data, weight, bias=None, *, target=None, **attrs):
    """Compare every implementation of a `topi.qnn` operator with the reference, and return the result."""
    expected, schedules = getattr(topi.testing.qnn, op)(data, weight, bias, **attrs), set()
    for name in applicable(topi.explain(f"qnn.{op}", data, weight, bias, **attrs, target=target)):
        layer = topi.prepare(f"qnn.{op}", weight, bias, **attrs, target=target, implementation=name)
        if (schedule := layer.explain(data).schedule or name) not in schedules:
            schedules.add(schedule)
            out = layer(data)
            assert (out.shape, out.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_array_equal(out, expected, err_msg=f"{name}: {schedule}")
    return out


def int8_assembly(target):
    """The assembly of a target's main int8 kernel, which is compiled but not run; and its packed weights' type."""
    data, weight = np.ones((1, 9, 11, 32), "u1"), np.ones((3, 3, 32, 128), "i1")
    rows = topi.explain("conv2d", data, weight, data_layout="NHWC", target=target, implementation=DIRECT_INT8)
    with mock.patch.object(channel_lanes_plan, "channel_lanes", wraps=channel_lanes) as requests:
        packing = ConvPlan(rows.workload, rows.schedule).packing
    return assembly_of(channel_lanes, *requests.call_args.args), packing.dtype


def assembly_of(family, *configuration):
    """A kernel from the cache has no assembly to show, so the variant is compiled again."""
    with (
        mock.patch.object(FunctionFile, "load", return_value=None),
        mock.patch.object(FunctionFile, "save"),
    ):
        kernel = Compiled("inspected", family.__wrapped__(*configuration))
    [assembly] = kernel.dispatcher.inspect_asm().values()
    return assembly


def run_python(code, environment, **variables):
    """Runs a script in a new process, and returns it once it has succeeded."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env={**environment, **variables}, cwd=ROOT, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done

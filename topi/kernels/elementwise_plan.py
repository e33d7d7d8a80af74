"""The programs of the elementwise operators."""

import dataclasses
from typing import Any

import numpy as np

from topi.core.activation import Activation, parameters_in
from topi.core.arrays import Array
from topi.core.dtypes import type_range
from topi.core.layout import SCALAR, plain_layout
from topi.core.shapes.qnn import Rescaling
from topi.core.tensor import Tensor, TensorWorkload
from topi.kernels.elementwise import Program, elementwise_jobs
from topi.kernels.launch import TensorRun, run_jobs
from topi.runtime.threads import Job
from topi.simd.trace import held_type

_OF_BOOLEANS = {"add": "maximum", "multiply": "minimum"}


def _jobs(w: TensorWorkload, program: Program, operands: list[tuple[Tensor, np.dtype]], numbers: Any) -> list[Job]:
    return elementwise_jobs(program, [*operands, (w.out, w.out_dtype)], numbers, w.target)


def _activated(formula: str, dtype: np.dtype, activation: Activation | None) -> tuple[Program, Any]:
    program = Program(formula, held_type(dtype), activation.kind if activation else "")
    return program, parameters_in(activation, program.working) if activation else ()


def plan(workload: TensorWorkload) -> TensorRun:
    formula, activation = workload.details
    if workload.out_dtype.kind == "b":
        formula = _OF_BOOLEANS.get(formula, formula)
    program, numbers = _activated(formula, workload.out_dtype, activation)
    operands = list(zip(workload.inputs, workload.dtypes, strict=True))
    return run_jobs(workload, _jobs(workload, program, operands, numbers))


def batch_norm(workload: TensorWorkload) -> TensorRun:
    """The mean is subtracted first, so a large one costs no precision."""
    details, (data, vector, *_) = workload.details, workload.inputs
    data_type, gamma_type, beta_type, mean_type, variance_type = workload.dtypes
    program, numbers = _activated("batch_norm", workload.out_dtype, details.activation)
    working = program.working
    scaling = [(vector, gamma_type), (vector, variance_type), (vector, working)]
    [scale_job] = elementwise_jobs(Program("norm_scale", working), scaling, [details.epsilon], workload.target)
    operands = [(data, data_type), (vector, mean_type), (vector, working), (vector, beta_type)]
    jobs, shape = _jobs(workload, program, operands, numbers), vector.shape
    normalize = run_jobs(dataclasses.replace(workload, inputs=workload.inputs[:4]), jobs)

    def run(data: Array, gamma: Array, beta: Array, mean: Array, variance: Array, out: Array) -> None:
        scale = np.empty(shape, working)
        scale_job.run(gamma if details.scale else np.ones_like(gamma), variance, None, None, scale)
        normalize(data, mean, scale, beta if details.center else np.zeros_like(beta), out)

    return run


def rescale(workload: TensorWorkload) -> TensorRun:
    how: Rescaling = workload.details
    holds_int32 = any(dtype.kind in "iu" and dtype.itemsize == 4 for dtype in (*workload.dtypes, workload.out_dtype))
    program = Program(how.formula, np.dtype(np.float64 if holds_int32 else np.float32), rounding=how.rounding)
    operands = list(zip(workload.inputs, workload.dtypes, strict=True))
    numbers: list[Any] = [*how.numbers, *[how.output_zero_point] * bool(how.rounding)]
    constants = []
    if any(isinstance(number, tuple) for number in numbers):
        constants, numbers = [np.array(number, program.working) for number in numbers], []
        operands += [(Tensor(plain_layout(how.axis) if c.ndim else SCALAR, c.shape), c.dtype) for c in constants]
    if how.rounding:
        limits = type_range(workload.out_dtype)
        bounds = np.add(how.activation.parameters, how.output_zero_point) if how.activation else limits
        numbers += [*np.clip(bounds, *limits)]
    fill = 0 if isinstance(how.output_zero_point, tuple) else how.output_zero_point
    return run_jobs(workload, _jobs(workload, program, operands, numbers), fill, constants)

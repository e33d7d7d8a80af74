"""A few layers that reach every kernel: small enough for an emulated CPU, which `.ci/emulated` runs them on."""

import hashlib
import json
import os
import re

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same, check_quantized, full_range, int8_assembly
from tests.support.filters import check_every_row, noise
from tests.support.operators import check, sample
from tests.support.pool_probes import FLOAT_MODES, in_float_mode, meet, products_on_each_thread, use_threads
from topi.host.cpu import added_features, architecture, effective_cpu
from topi.schedules import records

INSTRUCTIONS = {"x86-avx512-vnni": "vpdpbusd", "x86-avx2-vnni": "vpdpbusd", "arm-neon-dot": "sdot"}
INSTRUCTIONS |= {"arm-neon-i8mm": "sudot", "x86-avx512-amx": "vpdpbusd"}
# On a host with VNNI, LLVM may fuse vpmaddwd with the addition after it.
INSTRUCTIONS |= {"x86-avx512": "vpmaddwd|vpdpwssd", "x86-avx2": "vpmaddwd|vpdpwssd", "arm-neon": "smlal"}


@pytest.mark.skipif("EXPECTED_TARGET" not in os.environ, reason="only an emulator says which CPU this is")
def test_the_cpu_is_detected():
    assert topi.Target().name == os.environ["EXPECTED_TARGET"]


@pytest.mark.parametrize(
    "case",
    [
        Case(2, 21, 37, (19, 23), residual=True, attrs={"data_layout": "NHWC", "padding": 1, "activation": "relu"}),
        Case(1, 6, 29, (11, 23), (2, 3), residual=True, attrs={"padding": (0, 1), "activation": "relu"}),
        Case(1, 12, 12, (19, 23), (3, 3), attrs={"groups": 12, "padding": 1, "strides": 2}),
        Case(1, 8, 9, (5, 7), transposed=True, attrs={"data_layout": "NCHW8c", "strides": 2}),
    ],
)
def test_float(case):
    case.check()


def test_int8_has_the_same_bytes_on_every_cpu(any_target):
    digest = hashlib.sha256()
    for inputs, groups, weight_type in [(37, 1, "int8"), (24, 1, "uint8"), (24, 24, "int8"), (24, 6, "int8")]:
        data = (np.arange(2 * 15 * 17 * inputs) ** 2 % 263).astype(np.uint8).reshape(2, 15, 17, inputs)
        weight = (np.arange(6 * inputs // groups * 24) ** 2 % 257).astype(weight_type).reshape(3, 2, -1, 24)
        attrs = {"data_layout": "NHWC", "padding": 1, "groups": groups, "input_zero_point": 119, "out_dtype": "uint8"}
        attrs |= {
            "input_scale": 0.5,
            "kernel_scale": np.arange(1, 25) / 4096,
            "output_scale": 1,
            "output_zero_point": 99,
        }
        out = check_quantized("conv2d", data, weight, **attrs, target=any_target)
        digest.update(out.tobytes())
    assert digest.hexdigest()[:16] == "3598842168892d8f"


def test_signed_data_and_int32_results():
    data, weight = full_range((1, 9, 13, 43), "int8"), full_range((3, 3, 43, 29), "int8")
    data[0, 2:6], weight[..., 3:7] = -128, -128
    check_quantized("conv2d", data, weight, data_layout="NHWC", padding=1, input_zero_point=-7)


def test_a_requantised_3x3_layer():
    data, weight = full_range((1, 9, 13, 35), "uint8"), full_range((3, 3, 35, 29), "int8")
    scales = {"input_scale": 1, "kernel_scale": 1, "output_scale": 4000, "out_dtype": "int8"}
    check_quantized("conv2d", data, weight, data_layout="NHWC", padding=1, input_zero_point=120, **scales)


def test_the_other_operators():
    data = sample((2, 19, 11, 37))
    check("max_pool2d", topi.testing.max_pool(data, 3, strides=2, padding=1), data, 3, strides=2, padding=1)
    check("resize2d", topi.testing.resize2d(data, (7, 50)), data, (7, 50), dtype="float32", exact=False)
    check("softmax", topi.testing.softmax(data), data, dtype="float32", exact=False)
    check("batch_matmul", topi.testing.batch_matmul(data, data), data, data, dtype="float32")


def test_requantize():
    sums = full_range((5, 300), "int32") >> 20
    arguments = (sums, [0.5, 0.1, 0.03, 0.25, 1], 0, 2, -3)
    assert_same(topi.qnn.requantize(*arguments, axis=0), topi.testing.qnn.requantize(*arguments, axis=0))


@pytest.mark.parametrize("mode", FLOAT_MODES)
def test_workers_take_their_callers_floating_point_mode(mode):
    a, b = np.float32([1e-20, 1e-40, 1 + 2**-23]), np.float32([1e-20, 1e20, 1 + 2**-23])
    data, usual = np.tile(a, (400, 100)), a * b
    weight = np.tile(b, (400, 100))
    use_threads(3)
    meet(3)  # a worker that started later would inherit the mode
    topi.multiply(data, weight)
    with in_float_mode(mode):
        expected, products, out = a * b, products_on_each_thread(3, a, b), topi.multiply(data, weight)
    assert expected.tobytes() != usual.tobytes()
    assert products.tobytes() == expected.tobytes() * 3
    assert out.tobytes() == expected.tobytes() * 40_000
    assert products_on_each_thread(3, a, b).tobytes() == usual.tobytes() * 3


def test_a_record_from_the_first_release_is_found(monkeypatch, tmp_path):
    """That release keyed a record by Numba's features alone, and did not see Arm's dot product."""
    _, name, listed = effective_cpu()
    features = {each[1:] for each in listed.split(",") if each.startswith("+")}
    features |= {"neon"} if architecture() == "aarch64" else set()
    cpu = f"{name}-{hashlib.sha256(','.join(sorted(features)).encode()).hexdigest()[:12]}"
    call = "dense", sample((5, 37)), sample((19, 37))
    monkeypatch.setenv("TOPI_RECORDS", str(tmp_path / "records.json"))
    untuned = topi.explain(*call)
    target = {"arm-neon-i8mm": "arm-neon-dot", "x86-avx512-amx": "x86-avx512-vnni"}.get(
        topi.Target().name, topi.Target().name
    )
    target = "arm-neon" if "dotprod" in added_features() else target
    entry = {"cpu": cpu, "target": target, "workload": records._identity(untuned.workload)["workload"]}
    entry |= {"implementation": untuned.chosen.name, "schedule": records.described(untuned.schedule)}
    records.path().write_text(json.dumps({"format": "topi-tuning-records", "version": 1, "records": [entry]}))
    assert "tuning record" in topi.explain(*call).chosen.reason


def test_a_formula_and_attention():
    """Between them they use the fast and the slow path of each kind of function."""
    data = np.float32([*np.linspace(0.1, 9, 37), 1e30])
    formula = topi.lang.elementwise(lambda x: topi.lang.sin(x) + topi.lang.exp(-x) + topi.lang.log(x) + x % 3)
    wide = data.astype(float)
    np.testing.assert_allclose(formula(data), np.sin(wide) + np.exp(-wide) + np.log(wide) + wide % 3, atol=1e-5)
    operands = [sample((2, length, 9), seed=seed) / np.float32(16) for seed, length in enumerate([7, 19, 19])]
    np.testing.assert_allclose(
        topi.attention(*operands, causal=True), topi.testing.attention(*operands, causal=True), atol=1e-6
    )


def test_the_dot_product_is_in_the_assembly():
    if (target := topi.Target().name) not in INSTRUCTIONS:
        pytest.skip("it has no instruction of its own")
    assert len(re.findall(INSTRUCTIONS[target], int8_assembly(target)[0])) >= 48


def test_filters():
    photograph = noise((45, 131, 3), "uint8") * 2
    assert check_every_row("ndimage.uniform_filter", photograph, (7, 14, 1)) == {"separable", "box"}
    assert check_every_row("ndimage.correlate", noise((37, 150)), noise((4, 7))) == {"rows", "fft"}

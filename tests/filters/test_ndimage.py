"""`topi.ndimage`, against SciPy."""

import inspect
import tracemalloc

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import topi
from tests.support.filters import assert_close, check, noise
from topi.filters import calls, stages

CALLS = {
    "correlate": (noise((3, 4, 2)),),
    "convolve": (noise((2, 5, 4)),),
    "correlate1d": ([1, -2, 0, 5], 0),
    "convolve1d": (noise((6,)), 1),
    "gaussian_filter": ((1, 0, 2.5), (0, 0, 1)),
    "gaussian_filter1d": (1.5, 1, 3),
    "gaussian_laplace": ((1, 2, 0.8),),
    "uniform_filter": ((2, 5, 3),),
    "uniform_filter1d": (4, 0),
    "sobel": (1,),
    "prewitt": (),
    "laplace": (),
}
needs_axes = pytest.mark.skipif("axes" not in inspect.signature(scipy.ndimage.laplace).parameters, reason="old SciPy")


@needs_axes
@pytest.mark.parametrize("module", ["ndimage", "signal"])
def test_the_signatures_are_scipys(module):
    ours, theirs = getattr(topi, module), getattr(scipy, module)
    for name in ours.__all__:
        own, wanted = (inspect.signature(getattr(each, name)).parameters.values() for each in (ours, theirs))
        assert [(x.name, x.kind, x.default) for x in own] == [(x.name, x.kind, x.default) for x in wanted]


@pytest.mark.parametrize("name", CALLS)
def test_each_function_in_each_mode(name):
    for mode in ("reflect", "mirror", "nearest", "wrap", "constant"):
        check(f"ndimage.{name}", noise((7, 19, 70)), *CALLS[name], mode=mode, cval=0.5)


@pytest.mark.parametrize("name", CALLS)
def test_any_strides_and_writing_in_place(name):
    data, function = noise((7, 19, 70)), getattr(topi.ndimage, name)
    expected = getattr(scipy.ndimage, name)(data, *CALLS[name])
    unaligned = np.zeros(data.shape, "u1,f4")["f1"]
    for view in (data.copy(), np.asfortranarray(data), np.zeros((7, 19, 140), "f")[::-1, :, ::2], unaligned):
        view[...] = data
        assert_close(function(view, *CALLS[name]), expected)
        assert function(view, *CALLS[name], output=view) is view
        assert_close(view, expected)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", ["correlate1d", "uniform_filter", "sobel", "laplace"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float64", "complex64", ">f4", ">u2"])
def test_result_types(name, dtype):
    check(f"ndimage.{name}", noise((7, 19, 70), dtype), *CALLS[name])


def test_booleans_and_weights_that_are_no_taps():
    check("ndimage.sobel", noise((19, 70), "bool"))
    check("ndimage.correlate", noise((19, 70)) * 1e10, [[np.nan, 1e-17, 1e-15]])


def test_the_output_may_be_a_type():
    for output in (np.float32, "int16"):
        check("ndimage.sobel", noise((19, 70), "uint8"), output=output)


def test_complex_weights():
    for name in ("correlate", "convolve"):
        check(f"ndimage.{name}", noise((19, 70)), noise((3, 4), "complex64"))
        check(f"ndimage.{name}", noise((19, 70), "complex64"), noise((3, 4), "complex64"), mode="constant", cval=1 - 2j)
    with pytest.warns(UserWarning, match="promoting"):
        assert topi.ndimage.correlate1d(noise((9,), "complex64"), [1, 2], output=np.float32).dtype == np.complex64


@pytest.mark.parametrize(("dtype", "order"), [("uint8", 0), ("uint8", 1), ("uint16", 0)])
def test_each_pass_is_truncated_as_scipy_does(dtype, order):
    """Near a step the two may differ, and the next pass spreads that a little."""
    image = noise((90, 170), dtype) * 2
    ours, theirs = (each.ndimage.gaussian_filter(image, 1.5, (order, 0)).astype(int) for each in (topi, scipy))
    assert np.mean(ours != theirs) < 0.005
    for level in (1, 100, 255):
        assert (topi.ndimage.gaussian_filter(np.full((9, 70), level, dtype), 2) == level).all()


@pytest.mark.parametrize("mode", ["reflect", "mirror", "nearest", "wrap"])
def test_a_window_that_is_larger_than_the_image(mode):
    border = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}.get(mode, mode)
    for shape in [(1, 5), (3, 1), (2, 3)]:
        data, weights = noise(shape), noise((21, 15))
        expected = scipy.signal.correlate(np.pad(data, [(10, 10), (7, 7)], border), weights, "valid")
        assert_close(topi.ndimage.correlate(data, weights, mode=mode), expected)


def test_origins_of_even_and_odd_windows():
    for name in ("correlate", "convolve"):
        for origin in [(-2, 0), (0, 1), (1, -1)]:
            check(f"ndimage.{name}", noise((19, 70)), noise((4, 3)), origin=origin)


@needs_axes
def test_axes_and_high_ranks():
    data = noise((5, 3, 7, 6, 70))
    check("ndimage.correlate", data, noise((4, 3)), origin=(1, 0), axes=(3, 0))
    check("ndimage.gaussian_filter", data, 1)
    check("ndimage.gaussian_laplace", data, (1, 2), axes=(-1, 1), truncate=2)
    check("ndimage.laplace", data)
    check("ndimage.gaussian_filter", noise((60, 70, 3)), 1)


def test_empty_arrays_and_scalars():
    for data in (np.zeros((0, 3), "f"), np.array(2.5)):
        check("ndimage.gaussian_filter", data, 1)


def test_changed_weights_are_read_again():
    data, weights = noise((19, 70)), np.ones((3, 4))
    for _ in range(2):
        check("ndimage.correlate", data, weights)
        weights[1, 2] += 3


def test_a_shifted_view_as_the_output():
    memory = noise((20, 70))
    expected = scipy.ndimage.uniform_filter(memory[1:], 3)
    assert_close(topi.ndimage.uniform_filter(memory[1:], 3, output=memory[:-1]), expected)


def test_thin_slabs_keep_the_order_of_the_passes(monkeypatch):
    monkeypatch.setattr(stages, "_SLAB_BYTES", 300)
    for shape, size in [((3, 70, 9), (1, 3, 4)), ((70, 9, 3), (3, 4, 1)), ((5, 41, 6, 3), (2, 3, 4, 1))]:
        for data in (noise(shape, "uint8"), np.asfortranarray(noise(shape, "uint8"))):
            expected = scipy.ndimage.uniform_filter(data, size, mode="constant", cval=9)
            assert_close(topi.ndimage.uniform_filter(data, size, data, "constant", 9), expected)


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
def test_a_file_is_filtered_in_place_with_bounded_memory(tmp_path, monkeypatch, mode):
    monkeypatch.setattr(stages, "_SLAB_BYTES", 100_000)
    monkeypatch.setattr(calls, "_programs", type(calls._programs)(4))
    image = noise((5003, 400))
    topi.ndimage.gaussian_filter(image[:200], (3, 2), output=image[:200].copy())  # This compiles the kernel.
    mapped = np.lib.format.open_memmap(tmp_path / "image.npy", "w+", image.dtype, image.shape)
    mapped[...] = image
    tracemalloc.start()
    topi.ndimage.gaussian_filter(mapped, (3, 2), output=mapped, mode=mode)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 4
    assert_close(np.array(mapped), scipy.ndimage.gaussian_filter(image, (3, 2), mode=mode))


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("correlate", [np.ones(3)], {}),
        ("correlate", [np.ones((0, 3))], {}),
        ("correlate", [np.ones((3, 3))], {"origin": 2}),
        ("correlate", [np.ones((3, 3))], {"mode": ["wrap", "wrap"]}),
        ("convolve1d", [[1, 2]], {"origin": 1}),
        ("convolve1d", [[1, 2]], {"axis": 2}),
        ("correlate1d", [[1j]], {"output": np.zeros((4, 5))}),
        ("gaussian_filter", [(1, 2, 3)], {}),
        ("gaussian_filter", [1], {"order": -1}),
        ("gaussian_filter", [1], {"radius": 1.5}),
        ("gaussian_filter", [1], {"axes": (0, -2)}),
        ("gaussian_laplace", [1], {"sigmas": 2}),
        ("uniform_filter1d", [0], {}),
        ("sobel", [], {"mode": "edge"}),
        ("sobel", [], {"output": np.zeros((5, 4))}),
        ("sobel", [], {"output": np.float16}),
        ("laplace", [], {"output": np.broadcast_to(0.0, (4, 5))}),
    ],
)
def test_a_mistake_raises_what_scipy_raises(name, arguments, keywords):
    with pytest.raises(Exception) as theirs:  # noqa: PT011
        getattr(scipy.ndimage, name)(np.ones((4, 5)), *arguments, **keywords)
    with pytest.raises(theirs.type):
        getattr(topi.ndimage, name)(np.ones((4, 5)), *arguments, **keywords)


def test_large_weights_may_be_a_part_of_the_array_that_is_overwritten(monkeypatch):
    monkeypatch.setattr(stages, "_SLAB_BYTES", 100_000)
    data = noise((400_003,), "float64")
    template = data[100_000:120_001]
    expected = topi.ndimage.convolve1d(data, template)
    assert_close(topi.ndimage.convolve1d(data, template, output=data), expected)

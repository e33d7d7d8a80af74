"""Every filter kernel, on every target."""

from unittest import mock

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import topi
from tests.support.filters import assert_close, check_every_row, noise, results_by_row
from topi.kernels.filter import rows_plan

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]


@pytest.fixture
def on_target(target, monkeypatch):
    monkeypatch.setenv("TOPI_TARGET", target)


@pytest.mark.usefixtures("on_target")
class TestOnEachTarget:
    @pytest.mark.parametrize("mode", MODES)
    def test_a_dense_window(self, mode):
        for shape, size in [((37, 301), (4, 7)), ((70, 3500), (6, 3)), ((9, 21, 150), (2, 4, 5))]:
            rows = check_every_row("ndimage.correlate", noise(shape), noise(size), mode=mode, cval=1.5, origin=-1)
            assert rows == {"rows", "fft"}

    @pytest.mark.parametrize("mode", MODES)
    def test_an_outer_product_and_a_box(self, mode):
        data, options = noise((83, 301)), {"mode": mode, "cval": -2}
        outer = np.outer(noise((6,)), noise((9,)))
        assert check_every_row("ndimage.convolve", data, outer, **options) == {"rows", "fft", "separable"}
        box = np.full((11, 53), 0.25)
        assert check_every_row("ndimage.correlate", data, box, **options) == {"rows", "fft", "separable", "box"}

    def test_a_long_signal(self):
        assert check_every_row("signal.convolve", noise((20_011,)), noise((300,))) == {"rows", "fft", "dots"}
        assert "scipy_fft" in check_every_row("signal.correlate", noise((700,)), noise((300,)), "same")

    def test_a_few_outputs_of_a_window_that_goes_in_parts(self):
        for taps, outputs in [(4096, 1), (4097, 6), (6143, 19)]:
            data, window = noise((3, taps + outputs - 1)), noise((1, taps))
            assert "dots" in check_every_row("signal.convolve", data[:1], window, "valid")
            assert "dots" in check_every_row("ndimage.correlate1d", data[:, :70], window[0], mode="wrap")

    def test_the_mean_of_bytes_is_exact(self):
        photograph = noise((45, 131, 3), "uint8") * 2 + 17
        assert check_every_row("ndimage.uniform_filter", photograph, (7, 14, 1)) == {"separable", "box"}

    def test_resampling(self):
        assert check_every_row("signal.upfirdn", noise((75,)), noise((3, 5000)), 4, 3, mode="wrap") == {"polyphase"}
        check_every_row("signal.upfirdn", noise((9001,)), noise((2, 700)), 2, 5)


@pytest.mark.parametrize("side", [3, 5])
def test_the_unrolled_windows(side):
    photograph = noise((41, 290, 3))
    check_every_row("ndimage.correlate", photograph, noise((side, side)), axes=(0, 1))
    assert "separable" in check_every_row("ndimage.uniform_filter", photograph, (side, side, 1))


def test_the_gaps_of_an_unrolled_window_meet_no_nan():
    image = noise((41, 290))
    image[20, 100] = np.nan
    check_every_row("ndimage.correlate", image, [[0, 1, 2], [3, 0, 4], [0, 5, 0]])


@pytest.mark.parametrize("mode", ["reflect", "constant"])
def test_a_volume(mode):
    volume = noise((13, 37, 150))
    assert "separable" in check_every_row("ndimage.gaussian_filter", volume, (1, 0.7, 2), (1, 0, 2), mode=mode, cval=3)
    assert "box" in check_every_row("ndimage.uniform_filter", volume, (4, 9, 13), mode=mode, cval=3)
    assert "separable" in check_every_row("ndimage.correlate", volume, np.ones((3, 4, 6)), mode=mode, cval=3)


def test_every_mean_of_bytes_divides_exactly():
    steps = np.repeat(np.arange(256, dtype=np.uint8), 130)
    for size in range(2, 129):
        assert_close(topi.ndimage.uniform_filter1d(steps, size), scipy.ndimage.uniform_filter1d(steps, size))


@pytest.mark.parametrize("odd", [np.nan, np.inf, 3e38])
def test_an_odd_value_reaches_only_the_outputs_that_tap_it(odd):
    data = noise((150, 700))
    clean = data.copy()
    data[40, 333] = data[149, 0] = odd
    for weights in (np.abs(noise((9, 14))) / 200 * (noise((9, 14), seed=1) > -1), np.full((9, 14), 1 / 200)):
        is_tapped = scipy.ndimage.correlate((data != clean) * 1.0, weights) > 0
        for row, result in results_by_row("ndimage.correlate", data, weights).items():
            assert_close(result[~is_tapped], scipy.ndimage.correlate(clean, weights)[~is_tapped], row)
            assert not (np.abs(result[is_tapped]) < 1e30).any()


def test_a_refused_block_keeps_the_gaps_of_its_window():
    """The last block is so narrow that its rows run along the other axis."""
    weights = noise((6, 5)) * (noise((6, 5), seed=1) > 0)
    for width in range(57, 64):
        data = noise((200, width))
        data[100, -1] = np.nan
        check_every_row("ndimage.correlate", data, weights)


def test_a_refused_block_of_a_separable_window_is_summed_in_passes():
    for data, axes in [(noise((150, 300)), (0, 1)), (noise((40, 50, 70)), None), (noise((90, 130, 3)), (0, 1))]:
        data[(20,) * (data.ndim - 1) + (1,)] = np.nan
        with mock.patch.object(rows_plan, "pack_factors", wraps=rows_plan.pack_factors) as packs:
            results = results_by_row("ndimage.gaussian_filter", data, 3, axes=axes)
        assert_close(results["fft"], scipy.ndimage.gaussian_filter(data, 3, axes=axes))
        assert any(call.args[0].outputs < data.size for call in packs.call_args_list)


def test_a_nan_in_either_signal_stays_local():
    for lengths in [(900, 700), (700, 900)]:
        first, second = (noise((length,), "float64") for length in lengths)
        second[500] = np.nan
        check_every_row("signal.convolve", first, second, expected=np.convolve(first, second))


@pytest.mark.parametrize("largest", [100, 2**31, 2**61])
def test_integers_are_exact_under_an_fft(largest):
    rng = np.random.default_rng(0)
    first, second = rng.integers(-largest, largest, 3000), rng.integers(-1000, 1000, 700)
    rows = check_every_row("signal.convolve", first, second, expected=np.convolve(first, second))
    assert rows == {"rows", "fft", "scipy_fft"}


def test_a_long_direct_sum_keeps_the_error_bound():
    ones = np.full(60_000, 0.1, np.float32)
    assert_close(topi.signal.convolve(ones, ones[:50_000], "valid", "direct"), np.full(10_001, 500, np.float32))


def test_a_long_dot_product_keeps_the_error_bound():
    tenths = np.full(2_000_000, 0.1, np.float32)
    assert_close(topi.signal.correlate(tenths, tenths, "valid"), np.float32([20_000]))
    assert_close(topi.signal.upfirdn(tenths, tenths, down=len(tenths) - 1), np.float32([0.01, 20_000, 0.01]))


def test_the_thread_count_changes_no_bit():
    data, results = noise((300, 700)), []
    for threads in (1, 2):
        topi.set_num_threads(threads)
        results.append(results_by_row("ndimage.correlate", data, np.full((11, 13), 0.3)))
    for row, result in results[0].items():
        np.testing.assert_array_equal(result, results[1][row])


def test_the_cost_model_chooses_by_the_window():
    image = np.empty((1080, 1920), np.float32)

    def chosen(name, *arguments):
        return topi.explain(f"ndimage.{name}", image, *arguments).chosen.name

    assert chosen("correlate", noise((3, 3))) == "filter_rows.generic"
    assert chosen("correlate", noise((63, 63))) == "filter_fft.generic"
    assert chosen("correlate", np.outer(np.hamming(11), np.hamming(13))) == "filter_separable.generic"
    assert chosen("uniform_filter", 41) == "filter_box.generic"
    assert "rows" in topi.explain("signal.convolve", image, noise((63, 63)), method="direct").chosen.name
    assert (
        topi.explain("signal.correlate", noise((9020,)), noise((9000,)), "valid").chosen.name == "filter_dots.generic"
    )
    with pytest.raises(ValueError, match="there is no function"):
        topi.explain("ndimage.median_filter", image, 3)


def test_an_fft_keeps_the_images_of_a_stack_apart():
    stack = noise((3, 40, 50)) * np.float32([1e9, 1, 0]).reshape(3, 1, 1)
    stack[0, 5, 5] = np.nan
    result = results_by_row("ndimage.correlate", stack, noise((1, 7, 9)))["fft"]
    assert_close(result[1:], scipy.ndimage.correlate(stack[1:], noise((1, 7, 9))))

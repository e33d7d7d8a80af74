"""SciPy's calls, one-shot, beside OpenCV and each of SciPy's own methods that could be the fastest."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.ndimage
import scipy.signal

import topi
from bench import checking
from bench.fields import Field, Operation, size_text
from topi.benchmark.timing import Contender, faster, installed

IMAGE, PHOTOGRAPH, SIGNAL, VOLUME, TINY = (1080, 1920), (1080, 1920, 3), (1_000_000,), (96, 128, 160), (32, 32)
_MOST_DIRECT_TAPS = 130  # Past this, SciPy's direct sums take several times as long as its FFT.
_BYTE_TOLERANCE = 2.5 / 128  # OpenCV rounds once, where SciPy truncates after each axis.


def _data(shape: tuple[int, ...]) -> np.ndarray:
    values = np.random.default_rng(0).random(shape, np.float32)
    return (256 * values).astype(np.uint8) if shape == PHOTOGRAPH else values


def _weights(shape: tuple[int, ...]) -> np.ndarray:
    weights = np.random.default_rng(1).random(shape, np.float32)
    return weights / weights.sum()


def _field(
    name: str, arguments: tuple, keywords: dict, by_scipy: list[Callable], by_opencv: Any, threads: int
) -> Field:
    """Check every contender against the first of SciPy's forms. `by_opencv` takes the module, and returns its forms."""
    ours = Contender("topi", partial(operator.attrgetter(name)(topi), *arguments, **keywords))
    peers = [Contender("SciPy", faster(*by_scipy))]
    if by_opencv and installed("cv2"):
        import cv2

        cv2.setNumThreads(threads)
        peers.append(Contender("OpenCV", faster(*by_opencv(cv2))))
    expected = by_scipy[0]()
    for each in [ours, *peers]:
        checking.error_against(
            expected, each, name, _BYTE_TOLERANCE if expected.dtype == np.uint8 else checking.TOLERANCE
        )
    chosen = topi.explain(name, *arguments, **keywords).chosen.name
    return Field(ours._replace(as_nchw=None), chosen, None, [peer._replace(as_nchw=None) for peer in peers])


def _window(shape: tuple[int, ...], side: int, threads: int) -> Field:
    data, rank = _data(shape), 3 if shape == VOLUME else 2
    window = _weights((side,) * rank)
    weights = window.reshape(window.shape + (1,) * (data.ndim - rank))

    def by_fft(convolve: Callable) -> np.ndarray:
        padded = np.pad(data, [(size // 2, size // 2) for size in weights.shape], "symmetric").astype("f", copy=False)
        return convolve(padded, np.flip(weights), "valid", axes=range(rank)).astype(data.dtype, copy=False)

    by_scipy = [partial(by_fft, scipy.signal.fftconvolve), partial(by_fft, scipy.signal.oaconvolve)]
    if window.size <= _MOST_DIRECT_TAPS:
        by_scipy.insert(0, partial(scipy.ndimage.correlate, data, weights))

    def by_opencv(cv2: Any) -> list[Callable]:
        return [partial(cv2.filter2D, data, -1, window, borderType=cv2.BORDER_REFLECT)]

    return _field("ndimage.correlate", (data, weights), {}, by_scipy, rank == 2 and by_opencv, threads)


def _ndimage(name: str, shape: tuple[int, ...], size: Any, forms: Any, threads: int) -> Field:
    """`forms(cv2, data, size)` returns OpenCV's ways to do the same."""
    data, keywords = _data(shape), {"axes": (0, 1)} if shape == PHOTOGRAPH else {}
    arguments = (data,) if size is None else (data, size)
    by_scipy = [partial(getattr(scipy.ndimage, name), *arguments, **keywords)]
    by_opencv = forms and (
        lambda cv2: [partial(form, borderType=cv2.BORDER_REFLECT) for form in forms(cv2, data, size)]
    )
    return _field(f"ndimage.{name}", arguments, keywords, by_scipy, by_opencv, threads)


def _blurs(cv2: Any, data: np.ndarray, sigma: int) -> list[Callable]:
    side = 8 * sigma + 1  # as SciPy's
    line = cv2.getGaussianKernel(side, sigma).astype(np.float32)
    return [partial(cv2.GaussianBlur, data, (side, side), sigma), partial(cv2.sepFilter2D, data, -1, line, line)]


def _boxes(cv2: Any, data: np.ndarray, side: int) -> list[Callable]:
    line = np.full(side, 1 / side, np.float32)
    return [partial(cv2.blur, data, (side, side)), partial(cv2.sepFilter2D, data, -1, line, line)]


def _signal(taps: int, threads: int) -> Field:
    data, weights = _data(SIGNAL), _weights((taps,))
    by_scipy = [partial(each, data, weights, "same") for each in (scipy.signal.oaconvolve, scipy.signal.convolve)]
    if taps <= _MOST_DIRECT_TAPS:
        by_scipy.append(partial(scipy.ndimage.convolve1d, data, weights, mode="constant", origin=-1))

    def by_opencv(cv2: Any) -> list[Callable]:
        row = weights[np.newaxis, ::-1].copy()
        return [lambda: cv2.filter2D(data[np.newaxis], -1, row, borderType=cv2.BORDER_CONSTANT)[0]]

    return _field("signal.convolve", (data, weights, "same"), {}, by_scipy, by_opencv, threads)


def _like_scipy(name: str, make: Callable[[], tuple], threads: int) -> Field:
    arguments = make()
    return _field(name, arguments, {}, [partial(operator.attrgetter(name)(scipy), *arguments)], None, threads)


def _large() -> Iterator[tuple[str, Callable[[int], Field]]]:
    for kind, shape in {"image": IMAGE, "rgb": PHOTOGRAPH}.items():
        for side in (3, 5, 7, 11, 15, 31, 63) if kind == "image" else (3, 5, 9, 21):
            yield f"{kind}-window-{side}", partial(_window, shape, side)
        for sigma in (1, 2, 5, 10):
            yield f"{kind}-gaussian-{sigma}", partial(_ndimage, "gaussian_filter", shape, sigma, _blurs)
        for side in (3, 5, 15, 63):
            yield f"{kind}-box-{side}", partial(_ndimage, "uniform_filter", shape, side, _boxes)
    yield "image-sobel", partial(_ndimage, "sobel", IMAGE, None, lambda cv2, x, _: [partial(cv2.Sobel, x, -1, 1, 0)])
    yield "image-laplace", partial(_ndimage, "laplace", IMAGE, None, lambda cv2, x, _: [partial(cv2.Laplacian, x, -1)])
    for taps in (16, 64, 256, 1024, 4096):
        yield f"signal-{taps}", partial(_signal, taps)
    for side in (3, 9):
        yield f"volume-window-{side}", partial(_window, VOLUME, side)
    yield "volume-gaussian-2", partial(_ndimage, "gaussian_filter", VOLUME, 2, None)
    yield "volume-box-7", partial(_ndimage, "uniform_filter", VOLUME, 7, None)


def _tiny() -> Iterator[tuple[str, Callable[[int], Field]]]:
    others = {
        "ndimage.correlate": (3, 3),
        "ndimage.correlate1d": (3,),
        "signal.convolve": (3, 3),
        "signal.convolve2d": (3, 3),
    }
    for name, shape in others.items():
        yield name, partial(_like_scipy, name, lambda shape=shape: (_data(TINY), _weights(shape)))
    for name, size in {
        "gaussian_filter": 1,
        "uniform_filter": 3,
        "uniform_filter1d": 3,
        "sobel": 0,
        "laplace": None,
    }.items():
        yield f"ndimage.{name}", partial(_ndimage, name, TINY, size, None)


def _others() -> Iterator[tuple[str, Callable[[int], Field]]]:
    for taps, up, down in [(3201, 160, 147), (61, 1, 3), (41, 2, 1)]:
        resampling = partial(lambda taps, *rates: (_weights((taps,)), _data(SIGNAL), *rates), taps, up, down)
        yield f"upfirdn-{up}-{down}", partial(_like_scipy, "signal.upfirdn", resampling)
    for shape in (SIGNAL, (512, 512)):
        pair = partial(lambda shape: (_data(shape), _weights(shape)), shape)
        yield f"equal-sizes-{size_text(shape)}", partial(_like_scipy, "signal.correlate", pair)
    for lags in (1, 21, 201):
        pair = partial(lambda lags: (_data((SIGNAL[0] + lags - 1,)), _weights(SIGNAL), "valid"), lags)
        yield f"lags-{lags}", partial(_like_scipy, "signal.correlate", pair)
    yield "moving-mean-1000", partial(_ndimage, "uniform_filter1d", SIGNAL, 1000, None)


OPERATIONS = [
    Operation("filters", mode, *case)
    for mode, cases in {"large": _large(), "32x32": _tiny(), "others": _others()}.items()
    for case in cases
]

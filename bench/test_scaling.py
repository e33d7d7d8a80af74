"""Time against the batch size."""

import dataclasses

import pytest

import topi
from bench import contenders
from bench.layers import Layer
from bench.race import race

LAYERS = [
    Layer("overhead", "conv2d", 1, 64, 64, size=(56, 56), kernel=(3, 3), stride=1, padding=(1, 1)),
    Layer("overhead", "conv2d", 1, 512, 128, size=(28, 28), kernel=(1, 1), stride=1, padding=(0, 0)),
]


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("single", LAYERS, ids=str)
def test_ten_images(benchmark, hold, threads, layout, single):
    topi.set_num_threads(threads)
    one, ten = (contenders.ours(dataclasses.replace(single, batch=batch), layout)[0] for batch in (1, 10))
    seconds, medians = race(benchmark, ten.run, [one], threads, rounds=9)
    hold(f"{single}, {layout}, {threads} threads: batch 10 against batch 1", seconds / medians["topi"], 12, "x")

"""The normalisations other than `batch_norm` and `layer_norm`."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.operators import check, examples, images, sample
from topi import graph, testing


@examples(16)
@given(st.integers(1, 3).flatmap(lambda rank: images(rank, ("float32", "float32", "float16", "float64"))), st.data())
def test_any_layout(target, image, draws):
    (data, attrs), channels = image, image[1]["sizes"]["C"]
    gamma, beta = sample((2, channels))
    groups = draws.draw(st.sampled_from([count for count in range(1, channels + 1) if channels % count == 0]))
    op, arguments, own = draws.draw(
        st.sampled_from(
            [
                ("group_norm", (gamma, beta), {"num_groups": groups}),
                ("group_norm", (None, beta), {"num_groups": groups, "activation": "silu"}),
                ("instance_norm", (gamma,), {}),
                ("rms_norm", (gamma,), {"axis": "C"}),
                ("l2_normalize", ("CW",), {}),
                ("lrn", (groups + 1,), {"alpha": 0.01}),
            ]
        )
    )
    expected = getattr(testing, op)(data, *arguments, **attrs, **own)
    check(op, expected, data, *arguments, **attrs, **own, dtype=data.dtype, exact=False, target=target)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("mean", "spread"), [(1000, 1), (5, 1), (0, 1e25), (0, 1e-25)])
def test_a_large_mean_or_an_extreme_size_loses_nothing(layout, mean, spread):
    data = (np.random.default_rng(0).standard_normal((2, 24, 24, 24)) * spread + mean).astype(np.float32)
    for op, attrs in [("group_norm", {"num_groups": 3}), ("instance_norm", {}), ("rms_norm", {}), ("l2_normalize", {})]:
        attrs |= {"layout": layout, "epsilon": 0}
        np.testing.assert_allclose(getattr(topi, op)(data, **attrs), getattr(testing, op)(data, **attrs), atol=2e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equal_values_give_beta(dtype):
    data, beta = np.full((2, 6, 19, 23), 1234.567, dtype), np.arange(6.0)
    assert_same(topi.group_norm(data, beta, beta, num_groups=2), np.broadcast_to(beta.reshape(6, 1, 1), data.shape))
    assert not topi.layer_norm(data * 1e20).any()
    assert not topi.l2_normalize(data * 0).any()


def test_nan_stays_in_its_group():
    data = sample((2, 6, 5, 7))
    data[1, 2, 3, 4] = np.nan
    assert np.isnan(topi.group_norm(data, num_groups=3)).all(axis=(2, 3)).nonzero()[1].tolist() == [2, 3]


def test_axes_by_position_survive_a_graphs_layout():
    data, weight = sample((2, 6, 4, 6)), np.eye(6, dtype=np.float32).reshape(1, 1, 6, 6)
    y = graph.conv2d(graph.var("x", data.shape), weight, data_layout="NHWC")
    model = graph.build([graph.group_norm(y, num_groups=2), graph.instance_norm(y, axis=-1)], layout="NCHW4c")
    expected = testing.group_norm(data, num_groups=2), testing.instance_norm(data, layout="NHWC")
    np.testing.assert_allclose(model(x=data), expected, atol=1e-5)


def test_groups_that_do_not_fit():
    with pytest.raises(topi.ShapeError, match="num_groups = 4 does not divide the 6 channels"):
        topi.group_norm(np.ones((2, 6, 5)), num_groups=4)
    with pytest.raises(topi.ShapeError, match="cannot hold both the batch and the channels"):
        topi.instance_norm(np.ones((6, 5, 7)), layout="CHW")

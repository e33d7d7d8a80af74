"""The built-in implementations of the operators other than convolutions, by family and then by target."""

import math
from functools import partial

from topi.core.sampling import Adaptive
from topi.core.tensor import TensorWorkload
from topi.kernels import copies, elementwise_plan, matmul_plan, reduce_plan, resample_plan
from topi.kernels.resample_plan import MOST_REACH, channel_lanes, image_of, pixel_lanes, row_reach
from topi.schedules import matrices
from topi.strategy.conditions import Condition, contiguous_sums, dots_win
from topi.strategy.tables import Implementation

# With fewer elements to a pixel than this, lanes are better spent along the row.
_FEW_CHANNELS = 8


def _covers_image(workload: TensorWorkload) -> bool:
    return all(isinstance(sampler, Adaptive) and sampler.out_size == 1 for sampler in workload.details.samplers)


def _fits_scratch(workload: TensorWorkload) -> bool:
    image = image_of(workload)
    return bool(image and image.channels <= _FEW_CHANNELS and row_reach(image) <= MOST_REACH)


def _is_narrow(workload: TensorWorkload) -> bool:
    image = image_of(workload)
    return bool(image and image.channels < min(_FEW_CHANNELS, math.prod(workload.out.shape[1:])))


whole_image = Condition("it is not a global pooling", _covers_image)
whole_rows = Condition("the spatial axes are blocked, apart or out of order", lambda w: bool(image_of(w)))
short_windows = Condition(f"a pixel has over {_FEW_CHANNELS} elements, or a window is too wide to stage", _fits_scratch)
narrow_pixels = Condition("a pixel's elements fill the lanes", _is_narrow)


def _through_planar(workload: TensorWorkload) -> resample_plan.TensorRun:
    return resample_plan.through_planar(lambda w: (pixel_lanes if _fits_scratch(w) else channel_lanes)(w), workload)


_BY_PIXEL = {"needs": [whole_rows, short_windows], "prefers": [narrow_pixels]}
RESIZE = {
    "x86": [Implementation("{op}_pixel_lanes.x86", 20, **_BY_PIXEL, plan=partial(pixel_lanes, permutes=True))],  # type: ignore[arg-type]
    "generic": [
        Implementation("{op}_pixel_lanes.generic", 15, **_BY_PIXEL, plan=pixel_lanes),  # type: ignore[arg-type]
        Implementation("{op}_channel_lanes.generic", 10, [whole_rows], plan=channel_lanes),
        Implementation("{op}_any_layout.generic", 1, [], plan=_through_planar),
    ],
}
GLOBAL_POOL = Implementation("{op}_reduce.generic", 25, [whole_image], plan=reduce_plan.whole_images)
MATMUL = [
    Implementation(
        "{op}_dots.generic", 20, [contiguous_sums], matrices.dots, [dots_win], plan=matmul_plan.batch_matmul
    ),
    Implementation("{op}_panels.generic", 10, [], matrices.panels, plan=matmul_plan.batch_matmul),
]

TABLES = {
    "elementwise": {"generic": [Implementation("{op}.generic", 10, [], plan=elementwise_plan.plan)]},
    "batch_norm": {"generic": [Implementation("{op}.generic", 10, [], plan=elementwise_plan.batch_norm)]},
    "rescale": {"generic": [Implementation("{op}.generic", 10, [], plan=elementwise_plan.rescale)]},
    "reduction": {"generic": [Implementation("{op}.generic", 10, [], plan=reduce_plan.plan)]},
    "copy": {"generic": [Implementation("{op}.generic", 10, [], plan=copies.plan)]},
    "resample": RESIZE,
    "adaptive": {**RESIZE, "generic": [GLOBAL_POOL, *RESIZE["generic"]]},
    "matmul": {"generic": MATMUL},
}

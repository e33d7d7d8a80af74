"""The shape function of `layout_transform`."""

from typing import Any

from topi.core import attributes
from topi.core.attributes import PartialShape
from topi.core.errors import LayoutError
from topi.core.layout import Layout


def transformed_extents(shape: PartialShape, source: Layout, target: Layout, sizes: Any) -> dict[str, int | None]:
    """The logical extents that the result holds."""
    if unshared := sorted(set(source.primal_axes) ^ set(target.primal_axes)):
        raise LayoutError(
            f"{source} and {target} must have the same axes, but only one of them has {', '.join(unshared)}; "
            "give the array those axes with extent 1 (numpy.expand_dims), and name them in both layouts"
        )
    return source.logical_shape(shape, dict(attributes.sizes(sizes, "".join(source.primal_axes))))

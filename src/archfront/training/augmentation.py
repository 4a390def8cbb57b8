"""Augmentation of a whole batch at a time, on the device, with new draws for every image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.training.network import as_input
from archfront.training.recipe import Recipe

# At full `warp`.
MAX_DEGREES, MAX_ZOOM = 20, 0.3
# At full `lighting`, as logarithms of factors.
MAX_GAMMA, MAX_CONTRAST, MAX_BRIGHTNESS, MAX_TINT = 0.6, 0.4, 0.4, 0.1


def augmented_batch(images: Tensor, rows: Tensor, recipe: Recipe) -> Tensor:
    """The network's input for `rows` of the uint8 `images`."""
    # Keras flips after its warp. Every range is symmetric, so flipping first draws from the same distribution.
    x = as_input(_shifted_and_flipped(images, rows, recipe))
    ranges = [
        math.radians(max(recipe.rotation_range, MAX_DEGREES * recipe.warp)),
        recipe.height_shift_range * x.shape[2],
        recipe.width_shift_range * x.shape[3],
        math.radians(recipe.shear_range),
        *[max(recipe.zoom_range, MAX_ZOOM * recipe.warp)] * 2,
    ]
    if any(ranges):
        angle, down, right, shear, zoom_rows, zoom_columns = (_within(reach, x) for reach in ranges)
        x = warped(x, angle, down, right, shear, 1 + zoom_rows, 1 + zoom_columns, recipe.fill_mode, recipe.cval)
    if recipe.channel_shift_range:
        offsets = _within(recipe.channel_shift_range, x)[:, None, None, None]
        x = (x + offsets).clamp(x.amin((1, 2, 3), keepdim=True), x.amax((1, 2, 3), keepdim=True))
    if recipe.lighting:
        x = _relit(x, recipe.lighting)
    if recipe.cutout:
        hidden = _span(x, 2, recipe.cutout)[:, None, :, None] & _span(x, 3, recipe.cutout)[:, None, None, :]
        x = torch.where(hidden, x.mean((1, 2, 3), keepdim=True), x)
    return x.contiguous(memory_format=torch.channels_last)


def warped(
    x: Tensor,
    angle: Tensor,
    down: Tensor,
    right: Tensor,
    shear: Tensor,
    zoom_rows: Tensor,
    zoom_columns: Tensor,
    fill_mode: str,
    fill: float,
) -> Tensor:
    """One affine warp about the centre, from output to input coordinates: rotation * shift * shear * zoom."""
    height, width = x.shape[2:]
    angle, down, right, shear, zoom_rows, zoom_columns = (
        value[:, None, None] for value in (angle, down, right, shear, zoom_rows, zoom_columns)
    )
    rows = (torch.arange(height, device=x.device)[:, None] - (height - 1) / 2) * zoom_rows
    columns = (torch.arange(width, device=x.device) - (width - 1) / 2) * zoom_columns
    rows, columns = rows - shear.sin() * columns + down, shear.cos() * columns + right
    rows, columns = (
        angle.cos() * rows - angle.sin() * columns + (height - 1) / 2,
        angle.sin() * rows + angle.cos() * columns + (width - 1) / 2,
    )
    grid = torch.stack([_inside(columns, width, fill_mode), _inside(rows, height, fill_mode)], 3)
    x = F.grid_sample(x, grid, align_corners=True)
    if fill_mode == "constant":
        x = x.masked_fill((_outside(rows, height) | _outside(columns, width))[:, None], fill)
    return x


def _relit(x: Tensor, strength: float) -> Tensor:
    def factors(most: float, channels: int = 1) -> Tensor:
        return ((2 * torch.rand(len(x), channels, 1, 1, device=x.device) - 1) * most * strength).exp()

    x = x.clamp(min=1e-3) ** factors(MAX_GAMMA)
    x = torch.lerp(x.mean((1, 2, 3), keepdim=True), x, factors(MAX_CONTRAST))
    return (x * (factors(MAX_BRIGHTNESS) * factors(MAX_TINT, x.shape[1]))).clamp(0, 1)


def _within(reach: float, x: Tensor) -> Tensor:
    return (2 * torch.rand(len(x), device=x.device) - 1) * reach


def _outside(positions: Tensor, size: int) -> Tensor:
    return (positions < -1e-4) | (positions > size - 1 + 1e-4)


def _inside(positions: Tensor, size: int, fill_mode: str) -> Tensor:
    """Positions folded into the image as scipy.ndimage does it, on `grid_sample`'s scale of -1 to 1."""
    last = max(size - 1, 1)
    if fill_mode == "reflect":
        positions = size - 0.5 - ((positions + 0.5) % (2 * size) - size).abs()
    elif fill_mode == "wrap":
        positions = torch.where(_outside(positions, size), positions % last, positions)
    return positions.clamp(0, size - 1) * (2 / last) - 1


def _span(x: Tensor, axis: int, share: float) -> Tensor:
    size = x.shape[axis]
    centres = torch.rand(len(x), 1, device=x.device) * size - 0.5
    return (torch.arange(size, device=x.device) - centres).abs() < share * size / 2


def _shifted_and_flipped(images: Tensor, rows: Tensor, recipe: Recipe) -> Tensor:
    """Picking, shifting and flipping are one look-up of pixels, while they are still bytes."""
    if not (recipe.shift or recipe.horizontal_flip or recipe.vertical_flip):
        return images.index_select(0, rows)
    _, height, width, channels = images.shape

    def sources(size: int, flip: bool) -> tuple[Tensor, Tensor]:
        reach = round(recipe.shift * size)
        at = torch.arange(size, device=rows.device) + torch.randint(
            -reach, reach + 1, (len(rows), 1), device=rows.device
        )
        if flip:
            at = torch.where(torch.rand(len(rows), 1, device=rows.device) < 0.5, size - 1 - at, at)
        return (size - 1 - (size - 1 - at.abs()).abs()).clamp(min=0), (at >= 0) & (at < size)

    (ys, y_inside), (xs, x_inside) = sources(height, recipe.vertical_flip), sources(width, recipe.horizontal_flip)
    lines = images.view(-1, width, channels).index_select(0, (rows[:, None] * height + ys).flatten())
    # With the channels as an axis of their own, `gather` takes three times as long.
    places = (xs[:, :, None] * channels + torch.arange(channels, device=rows.device)).view(len(rows), 1, -1)
    batch = lines.view(len(rows), height, -1).gather(2, places.expand(-1, height, -1)).view(-1, height, width, channels)
    if recipe.shift_fill == "black":
        batch *= (y_inside[:, :, None] & x_inside[:, None, :])[..., None]
    return batch

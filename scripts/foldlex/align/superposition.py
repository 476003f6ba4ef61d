"""Rigid superposition of paired points.

Paired points travel as one (8, n) float32 array, n a multiple of 16: rows 0-2 hold the points
that move, 3-5 their partners, 6 is 1 for a real pair and 0 for padding, and 7 is each pair's
weight. A transform is (3, 4): a rotation, then a translation.
"""

from typing import Any

import numpy as np

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat, splat_at, store, total
from foldlex.core.types import Float32s

PRESENT, WEIGHT, PAIRED_ROWS = 6, 7, 8

Triple = tuple[Any, Any, Any]  # Along x, y and z: numbers, vectors of lanes, or further triples.


@compiled(allocates=False, fastmath={"contract"})
def _rotation(covariance: Triple, transform: Float32s) -> None:
    """The proper rotation that best fits, as Horn's quaternion: never a reflection."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = covariance
    # The shift makes every eigenvalue positive, so squaring leaves the top eigenvector.
    squares = xx * xx + xy * xy + xz * xz + yx * yx + yy * yy + yz * yz + zx * zx + zy * zy
    shift = np.sqrt(3 * (squares + zz * zz)) + 1e-12
    a, b = xx + yy + zz + shift, xx - yy - zz + shift
    c, d = yy - xx - zz + shift, zz - xx - yy + shift
    ab, ac, ad, bc, bd, cd = yz - zy, zx - xz, xy - yx, xy + yx, zx + xz, yz + zy
    for _ in range(18):
        scale = 1 / (a + b + c + d) ** 2
        a, b, c, d, ab, ac, ad, bc, bd, cd = (
            (a * a + ab * ab + ac * ac + ad * ad) * scale,
            (ab * ab + b * b + bc * bc + bd * bd) * scale,
            (ac * ac + bc * bc + c * c + cd * cd) * scale,
            (ad * ad + bd * bd + cd * cd + d * d) * scale,
            (ab * (a + b) + ac * bc + ad * bd) * scale,
            (ac * (a + c) + ab * bc + ad * cd) * scale,
            (ad * (a + d) + ab * bd + ac * cd) * scale,
            (bc * (b + c) + ab * ac + bd * cd) * scale,
            (bd * (b + d) + ab * ad + bc * cd) * scale,
            (cd * (c + d) + ac * ad + bc * bd) * scale,
        )
        if a + b + c + d > 1 - 1e-4:  # What is left of the others is about the square of this gap.
            break
    w, x, y, z = a, ab, ac, ad
    if b > max(a, c, d):
        w, x, y, z = ab, b, bc, bd
    elif c > max(a, d):
        w, x, y, z = ac, bc, c, cd
    elif d > a:
        w, x, y, z = ad, bd, cd, d
    two = 2 / (w * w + x * x + y * y + z * z)
    transform[0, 0], transform[0, 1] = 1 - two * (y * y + z * z), two * (x * y - w * z)
    transform[1, 1], transform[1, 2] = 1 - two * (x * x + z * z), two * (y * z - w * x)
    transform[2, 2], transform[2, 0] = 1 - two * (x * x + y * y), two * (x * z - w * y)
    transform[1, 0], transform[2, 1] = two * (x * y + w * z), two * (y * z + w * x)
    transform[0, 2] = two * (x * z + w * y)


@compiled(allocates=False)
def fit(paired: Float32s, count: int, rounds: int, radius: float, transform: Float32s) -> float:
    """Superpose `count` pairs, starting from their weights, and return their summed closeness.

    A pair's closeness is 1 / (1 + d² / radius²). Each round is a least-squares fit, after which
    the weights become the squared closeness; this climbs the TM-score whose d0 is `radius`.
    """
    width, one, sharpness = paired.shape[1], splat(1), splat(1 / radius**2)
    closeness = splat(0)
    for _ in range(rounds):
        _least_squares(paired, count, transform)
        closeness = splat(0)
        for k in range(0, count, LANES):
            x, y, z = load(paired, k), load(paired, width + k), load(paired, 2 * width + k)
            spread = splat(0)
            for axis in range(3):
                gap = splat_at(transform, 4 * axis + 3) - load(paired, (3 + axis) * width + k)
                gap = fma(splat_at(transform, 4 * axis), x, gap)
                gap = fma(splat_at(transform, 4 * axis + 1), y, gap)
                gap = fma(splat_at(transform, 4 * axis + 2), z, gap)
                spread = fma(gap, gap, spread)
            close = load(paired, PRESENT * width + k) / fma(spread, sharpness, one)
            store(paired, WEIGHT * width + k, close * close)
            closeness = closeness + close
    return total(closeness)


@compiled(allocates=False)
def _least_squares(paired: Float32s, count: int, transform: Float32s) -> None:
    """Superpose the pairs by their weights."""
    width, zero = paired.shape[1], splat(0)
    mass, moving, fixed = zero, (zero, zero, zero), (zero, zero, zero)
    for k in range(0, count, LANES):
        weight = load(paired, WEIGHT * width + k)
        mass = mass + weight
        moving = _add_scaled(moving, _points(paired, 0, k, (0.0, 0.0, 0.0)), weight)
        fixed = _add_scaled(fixed, _points(paired, 3, k, (0.0, 0.0, 0.0)), weight)
    per_mass = 1 / (total(mass) + 1e-30)
    start, end = _totals(moving, per_mass), _totals(fixed, per_mass)

    of_x = of_y = of_z = zero, zero, zero
    for k in range(0, count, LANES):
        weight = load(paired, WEIGHT * width + k)
        (x, y, z), partners = _points(paired, 0, k, start), _points(paired, 3, k, end)
        of_x = _add_scaled(of_x, partners, x * weight)
        of_y = _add_scaled(of_y, partners, y * weight)
        of_z = _add_scaled(of_z, partners, z * weight)
    _rotation((_totals(of_x, 1.0), _totals(of_y, 1.0), _totals(of_z, 1.0)), transform)
    for axis in range(3):
        turned = transform[axis, 0] * start[0] + transform[axis, 1] * start[1]
        transform[axis, 3] = end[axis] - turned - transform[axis, 2] * start[2]


@compiled(allocates=False)
def _points(paired: Float32s, row: int, k: int, origin: Triple) -> Triple:
    """The points `k` onwards of three rows, as seen from `origin`."""
    at, width = row * paired.shape[1] + k, paired.shape[1]
    x, y, z = load(paired, at), load(paired, at + width), load(paired, at + 2 * width)
    return x - splat(origin[0]), y - splat(origin[1]), z - splat(origin[2])


@compiled(allocates=False)
def _add_scaled(sums: Triple, points: Triple, scale: Any) -> Triple:
    (x, y, z), (u, v, w) = sums, points
    return fma(u, scale, x), fma(v, scale, y), fma(w, scale, z)


@compiled(allocates=False)
def _totals(sums: Triple, scale: float) -> Triple:
    return total(sums[0]) * scale, total(sums[1]) * scale, total(sums[2]) * scale

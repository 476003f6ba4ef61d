"""Rigid superposition of paired points.

Paired points travel as one (8, n) float32 array, n a multiple of 16: rows 0-2 hold the points
that move, 3-5 their partners, 6 is 1 for a real pair and 0 for padding, and 7 is each pair's
weight. A transform is (3, 4): a rotation, then a translation.
"""

import numpy as np
from numpy.typing import NDArray

from foldlex.accel.compiling import compiled
from foldlex.accel.simd import LANES, fma, load, splat, store, total
from foldlex.core.types import Float32s

PRESENT, WEIGHT, PAIRED_ROWS = 6, 7, 8


@compiled()
def _rotation(covariance: NDArray[np.float64], transform: Float32s) -> None:
    """The proper rotation that best fits, as Horn's quaternion: never a reflection."""
    xx, xy, xz = covariance[0, 0], covariance[0, 1], covariance[0, 2]
    yx, yy, yz = covariance[1, 0], covariance[1, 1], covariance[1, 2]
    zx, zy, zz = covariance[2, 0], covariance[2, 1], covariance[2, 2]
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
        if a + b + c + d > 1 - 1e-9:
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


@compiled()
def fit(paired: Float32s, count: int, rounds: int, radius: float, transform: Float32s) -> float:
    """Superpose `count` pairs, starting from their weights, and return their summed closeness.

    A pair's closeness is 1 / (1 + d² / radius²). Each round is a least-squares fit, after which
    the weights become the squared closeness; this climbs the TM-score whose d0 is `radius`.
    """
    width = paired.shape[1]
    covariance, centre = np.empty((3, 3)), np.empty(6)
    zero, one, sharpness = splat(0), splat(1), splat(1 / radius**2)
    closeness = zero
    for _ in range(rounds):
        mass = zero
        for k in range(0, count, LANES):
            mass = mass + load(paired, WEIGHT * width + k)
        for axis in range(6):
            moment = zero
            for k in range(0, count, LANES):
                weight = load(paired, WEIGHT * width + k)
                moment = fma(weight, load(paired, axis * width + k), moment)
            centre[axis] = total(moment) / (total(mass) + 1e-30)
        for axis in range(3):
            x = y = z = zero
            for k in range(0, count, LANES):
                arm = load(paired, axis * width + k) - splat(centre[axis])
                arm = arm * load(paired, WEIGHT * width + k)
                x = fma(arm, load(paired, 3 * width + k) - splat(centre[3]), x)
                y = fma(arm, load(paired, 4 * width + k) - splat(centre[4]), y)
                z = fma(arm, load(paired, 5 * width + k) - splat(centre[5]), z)
            covariance[axis, 0], covariance[axis, 1] = total(x), total(y)
            covariance[axis, 2] = total(z)
        _rotation(covariance, transform)
        for axis in range(3):
            shift = centre[3 + axis]
            for other in range(3):
                shift -= transform[axis, other] * centre[other]
            transform[axis, 3] = shift
        closeness = zero
        for k in range(0, count, LANES):
            spread = zero
            for axis in range(3):
                gap = splat(transform[axis, 3]) - load(paired, (3 + axis) * width + k)
                for other in range(3):
                    gap = fma(splat(transform[axis, other]), load(paired, other * width + k), gap)
                spread = fma(gap, gap, spread)
            close = load(paired, PRESENT * width + k) / fma(spread, sharpness, one)
            store(paired, WEIGHT * width + k, close * close)
            closeness = closeness + close
    return total(closeness)

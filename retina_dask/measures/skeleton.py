"""Thinning a mask to lines one pixel wide (Guo and Hall, CACM 32(3), 1989, algorithm A1)."""

import numpy as np

from retina_dask.basics.arrays import Array, Mask
from retina_dask.compiled.kernel import kernel


def thin(mask: Mask) -> Mask:
    """The skeleton of a mask whose outermost rows and columns are empty."""
    height, width = mask.shape
    pitch = -(-width // 64)
    words = np.zeros((height + 2, pitch), np.uint64)
    bits = words[1:-1].view(np.uint8)
    bits[:, : -(-width // 8)] = np.packbits(mask, axis=1, bitorder="little")
    _peel(words.ravel(), pitch)
    return np.unpackbits(bits, axis=1, count=width, bitorder="little").view(bool)


def depths(mask: Mask, pixels: Array) -> Array:
    """The distance from each flat position to the nearest background, of such a mask."""
    squares = np.empty(len(pixels), np.int64)
    _nearest_background(mask.ravel(), mask.shape[1], pixels, squares)
    return np.sqrt(squares)


@kernel
def _peel(words: Array, pitch: int) -> None:
    """A word holds 64 pixels of a row, and the paper's conditions are tried on all at once."""
    one, last = np.uint64(1), np.uint64(63)
    east, west = np.zeros_like(words), np.zeros_like(words)
    inner, doomed = words[pitch:-pitch], np.empty(len(words) - 2 * pitch, np.uint64)
    turn = idle = 0
    while idle < 2:
        before, after, easts, wests = words[:-1], words[1:], east[:-1], west[1:]
        for i in range(len(before)):
            easts[i] = before[i] >> one | after[i] << last
            wests[i] = after[i] << one | before[i] >> last
        # Every other pass is the first, turned by half a circle.
        ahead, behind, up = (west, east, 2 * pitch) if turn else (east, west, 0)
        down = 2 * pitch - up
        n1, n2, n3, n4 = ahead[pitch:], ahead[up:], words[up:], behind[up:]
        n5, n6, n7, n8 = behind[pitch:], behind[down:], words[down:], ahead[down:]
        for i in range(len(doomed)):
            x1, x2, x3, x4, x5, x6, x7, x8 = n1[i], n2[i], n3[i], n4[i], n5[i], n6[i], n7[i], n8[i]
            a, b, c, d = x2 | x3, x4 | x5, x6 | x7, x8 | x1
            p, q, r, s = ~x1 & a, ~x3 & b, ~x5 & c, ~x7 & d
            e, f, g, h = x1 | x2, x3 | x4, x5 | x6, x7 | x8
            one_piece = (p | q | r | s) & ~_two(p, q, r, s)
            occupied = _two(a, b, c, d) & _two(e, f, g, h) & ~(a & b & c & d & e & f & g & h)
            doomed[i] = inner[i] & one_piece & occupied & ~((a | ~x8) & x1)
        removed = np.uint64(0)
        for i in range(len(doomed)):
            inner[i] ^= doomed[i]
            removed |= doomed[i]
        turn, idle = 1 - turn, 0 if removed else idle + 1


@kernel(inline="always")
def _two(a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64) -> np.uint64:
    """The bits that are set in at least two."""
    return a & b | c & d | (a | b) & (c | d)


@kernel
def _nearest_background(mask: Mask, width: int, pixels: Array, squares: Array) -> None:
    """Search squares of growing size. None can pass the empty border."""
    for i, at in enumerate(pixels):
        best, reach = len(mask), 1
        while reach * reach < best:
            for aside in range(reach + 1):
                filled = True
                for far, near in ((reach * width, aside), (reach, aside * width)):
                    filled &= mask[at - far - near] & mask[at - far + near]
                    filled &= mask[at + far - near] & mask[at + far + near]
                best = best if filled else min(best, reach * reach + aside * aside)
            reach += 1
        squares[i] = best

"""Runs an env's `draw` on the rasteriser."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t

from puffer.core._batch cimport address
from puffer.ocean._driver cimport Library

cnp.import_array()


cdef extern from "draw/raster.h" nogil:
    enum: PF_PICTURE_SIDE
    ctypedef struct Canvas:
        pass
    ctypedef struct pf_raster:
        Canvas canvas
        int width, height
    void pf_raster_start(pf_raster *raster, uint8_t *pixels)


cdef extern from "driver/picture.h" nogil:
    ctypedef struct pf_picture:
        void (*draw)(const void *, void *, int64_t, const void *, Canvas *) noexcept nogil
        float fps
        const char *keys


def playback(Library library):
    """The env's ENV_FPS and ENV_KEYS, or None if it does not draw itself."""
    cdef const pf_picture *picture = <const pf_picture *>library.picture
    return None if picture == NULL else (picture.fps, picture.keys.decode())


def render(
    Library library, cnp.ndarray params, cnp.ndarray state, int64_t index, cnp.ndarray actions=None
):
    """The picture of env `index`, which must be in range, or None if it does not draw itself.

    With that env's checked `actions` it is the picture after them, and `state` is spoiled.
    """
    cdef const pf_picture *picture = <const pf_picture *>library.picture
    if picture == NULL:
        return None
    cdef cnp.ndarray pixels = np.empty(3 * PF_PICTURE_SIDE * PF_PICTURE_SIDE, np.uint8)
    cdef pf_raster raster
    pf_raster_start(&raster, <uint8_t *>address(pixels))
    picture.draw(address(params), address(state), index, address(actions), &raster.canvas)
    return pixels[: 3 * raster.height * raster.width].reshape(raster.height, raster.width, 3)

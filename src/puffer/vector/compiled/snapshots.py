"""Snapshots of compiled envs. They are of the twins, so they outlast any one build."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from puffer.core.recipe import EnvRecipe
from puffer.errors import InvalidValue
from puffer.ocean.snapshot import pack, unpack
from puffer.vector.compiled.plain_data import MOST_BYTES, Reader, Unsavable, Writer
from puffer.vector.compiled.twins import Twins


def save(recipe: EnvRecipe, twins: Twins) -> bytes:
    twins.all_to_python()
    writer = Writer(twins)
    try:
        envs = [writer.env(i) for i in range(len(twins.roots))]
    except RecursionError:
        raise Unsavable("its objects are nested too deeply") from None
    blobs = [base64.b64encode(blob).decode() for blob in writer.blobs]
    text = json.dumps([envs, blobs], separators=(",", ":")).encode()
    body = np.frombuffer(zlib.compress(text, 1), np.uint8)
    return pack(_identity(recipe, twins), [twins.batch.slab, body])


def restore(recipe: EnvRecipe, twins: Twins, data: bytes) -> None:
    """It changes nothing unless all of the snapshot fits."""
    slab, body = unpack(data, _identity(recipe, twins), [twins.batch.slab.size, -1])
    twins.all_to_python()
    try:
        envs, blobs = json.loads(zlib.decompressobj().decompress(body.data, 2 * MOST_BYTES))
        reader = Reader(twins, [base64.b64decode(blob) for blob in blobs])
        states = [reader.env(*pair) for pair in zip(range(len(twins.roots)), envs, strict=True)]
    except InvalidValue:
        raise
    except Exception as error:
        raise InvalidValue(f"the snapshot is damaged: {error!r}") from None
    for stepper, (holders, totals, start) in zip(twins.steppers, states, strict=True):
        for holder, fields, is_whole in holders:
            if is_whole:
                vars(holder).clear()
            vars(holder).update(fields)
        stepper.totals[:], stepper.start = totals, start
    twins.batch.slab[:] = slab


def _identity(recipe: EnvRecipe, twins: Twins) -> dict[str, Any]:
    return {
        "env": recipe.source.name,
        "parameters": repr(recipe.record().parameters),
        "num_envs": len(twins.roots),
    }

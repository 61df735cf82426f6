"""Small files to list."""

import numpy as np

from retina_dask.inputs.listing import list_inputs
from tests.decoding.forms import saved

PIXELS = np.zeros((4, 4, 3), np.uint8)
PNG = saved(PIXELS, "PNG")


def make(folder, *names, content=PNG):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def listed(*inputs, **options):
    return list_inputs(inputs, **options)


def ids(*inputs, **options):
    return listed(*inputs, **options).table["id"].to_pylist()


def values(listing, name):
    return listing.table[name].to_pylist()


def save_workbook(path, merged=None, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(path)

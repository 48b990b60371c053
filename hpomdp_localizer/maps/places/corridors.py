"""Telling corridors from rooms."""


def split_corridors(space, clearance, regions):
    return regions, [False] * (regions.max() + 1)

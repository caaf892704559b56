"""A link map as SVG: the ranks from left to right, as the ring goes, and the tree from the top down."""

from collections.abc import Sequence

_STEP, _RADIUS = 48, 15
_TREE = 'stroke="#3b75af" stroke-width="2.5"'
_RING = 'stroke="#ef8636" stroke-width="1.5" stroke-dasharray="4 3" fill="none"'


def draw(parents: Sequence[int]) -> str:
    def depth(rank: int) -> int:
        return depth(parents[rank]) + 1 if rank else 0

    places = [(_STEP * rank + _STEP // 2, _STEP * depth(rank) + _STEP // 2) for rank in range(len(parents))]
    width, bottom = max(_STEP * len(parents), 170), max(y for _, y in places) + _STEP
    # Each link of the ring bows a little, so that it shows beside a link of the tree.
    ring = (
        f'<path d="M{x},{y} Q{(x + u) / 2},{(y + v) / 2 + (_STEP / 2 if u > x else -_STEP * 0.8)} {u},{v}" {_RING}/>'
        for (x, y), (u, v) in zip(places, [*places[1:], places[0]], strict=True)
    )
    tree = (
        f'<path d="M{x},{y} L{places[up][0]},{places[up][1]}" {_TREE}/>'
        for (x, y), up in zip(places[1:], parents[1:], strict=True)
    )
    ranks = (
        f'<circle cx="{x}" cy="{y}" r="{_RADIUS}" fill="white" {_TREE}/><text x="{x}" y="{y + 4}">{rank}</text>'
        for rank, (x, y) in enumerate(places)
    )
    key = (
        f'<path d="M{x},{bottom - 4} h28" {style}/><text x="{x + 48}" y="{bottom}">{name}</text>'
        for x, name, style in [(10, "tree", _TREE), (95, "ring", _RING)]
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 10}" font-family="sans-serif" '
        f'font-size="12" text-anchor="middle"><rect width="100%" height="100%" fill="white"/>'
        f"{''.join([*ring, *tree, *ranks, *key])}</svg>"
    )

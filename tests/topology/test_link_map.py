import json

import pytest

import chunkwise as cw


def test_equals_the_reference_at_every_size(shared_data):
    for size, expected in json.loads((shared_data / "linkmap_reference.json").read_text()).items():
        links = cw.LinkMap(int(size))
        assert {"parent": links.parent, "tree": links.tree, "ring": [list(pair) for pair in links.ring]} == expected


def test_a_parent_may_have_a_higher_rank_than_its_child():
    assert cw.LinkMap(6).parent == [-1, 0, 1, 1, 5, 0]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 100, 257])
def test_the_tree_is_binary_and_as_shallow_as_can_be(size):
    links = cw.LinkMap(size)

    def depth(rank):
        return 1 + depth(links.parent[rank]) if rank >= 0 else 0

    assert max(map(depth, range(size))) == size.bit_length()
    assert max(map(len, links.children)) <= 2
    assert all(rank in links.tree[other] for rank in range(size) for other in links.tree[rank])


def test_no_ranks_is_an_error():
    with pytest.raises(ValueError, match="at least 1"):
        cw.LinkMap(0)

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from benchmark.cpu.pieces import in_parallel, strips


@pytest.mark.parametrize("seed", range(20))
def test_strips_cover_every_window_once(seed):
    images, height, rows, overlap = np.random.default_rng(seed).integers(
        (1, 6, 1, 0), (9, 40, 90, 6)
    )
    covered = np.zeros((images, height), int)
    for strip in strips(images, height, rows, overlap):
        covered[strip][:, : covered[strip].shape[1] - overlap] += 1
    assert (covered[:, : height - overlap] == 1).all()


def test_each_piece_has_one_thread_and_everyone_else_keeps_theirs():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        seen = in_parallel(lambda piece: (piece, torch.get_num_threads()), range(7))
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
    assert seen == [(piece, 1) for piece in range(7)]

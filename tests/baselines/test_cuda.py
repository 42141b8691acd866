"""The baselines score on a GPU as they do on a CPU."""

import pytest
import torch

import benchmark
from benchmark.models.registry import discover
from tests.masks import sliding, small_sam2

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
# SAM 2 takes minutes on a CPU, so it has a test of its own on a few frames.
ENTRIES = {
    name: entry.declared.task
    for name, entry in discover().entries.items()
    if entry.folder.parent.name == "baselines" and name != "sam2"
}


@pytest.mark.parametrize("name", ENTRIES)
def test_scores_and_cost(name):
    metrics, tolerance = ("jf", 0.02) if ENTRIES[name] == "masks" else ("psnr,ssim,mse", 5e-3)
    on_cpu, on_gpu = (
        benchmark.evaluate(name, limit=2, metrics=metrics, device=device)
        for device in ("cpu", None)
    )
    assert on_gpu.provenance.hardware == torch.cuda.get_device_name()
    for key, scores in on_cpu.per_clip.scores.items():
        assert on_gpu.per_clip.scores[key] == pytest.approx(scores, rel=tolerance)
    assert on_gpu.cost.parameters == on_cpu.cost.parameters
    assert on_gpu.cost.flops_per_clip == on_cpu.cost.flops_per_clip


@torch.no_grad()
def test_sam2():
    from baselines.sam2.model import Sam2

    labels = torch.from_numpy(sliding(6)).long()
    frames = torch.stack([labels == 1, labels == 2, labels == 0], 1).float()
    on_cpu, on_gpu = (
        torch.stack(
            list(Sam2(small_sam2()).to(device)(frames.to(device), {0: labels[0].to(device)}))
        )
        for device in ("cpu", "cuda")
    )
    assert on_cpu[1:].any()
    assert (on_gpu.cpu() != on_cpu).float().mean() < 0.005


def test_batches_shrink_on_a_full_gpu():
    def hungry(context, steps):
        torch.empty(2**50 * (len(context) > 2), dtype=torch.uint8, device=context.device)
        return context

    assert benchmark.evaluate(hungry, limit=8, metrics="mse").cost.batch_size == 2

import pytest
import torch

from baselines.training.recipe import Stage
from baselines.vptr.autoencoder import Autoencoder, Discriminator
from baselines.vptr.config import AutoencoderConfig, TransformerConfig, VptrConfig
from baselines.vptr.objectives import TeacherForcing
from baselines.vptr.predictor import Vptr
from baselines.vptr.transformer import build_transformer
from benchmark.cost.flops import count_flops
from benchmark.protocols import PROTOCOLS

FAR = {"variant": "far", "encoder_layers": 12, "decoder_layers": 0}
NAR = {"variant": "nar", "encoder_norm": "batch", "projector": True}


def parameters(module):
    return sum(each.numel() for each in module.parameters())


def tiny(variant, recurrence="latent", **changes):
    torch.manual_seed(0)
    layers = {"encoder_layers": 2, "decoder_layers": 0 if variant == "far" else 2}
    shape = {"past": 3, "future": 4, "grid": (4, 6), "width": 12, "heads": 3, "ratio": 2}
    transformer = TransformerConfig(
        variant=variant, initialisation="unit", **layers | shape | changes
    )
    coder = AutoencoderConfig(base_width=4, latent_width=12, downsamplings=1, residual_blocks=1)
    model = Vptr(VptrConfig(autoencoder=coder, transformer=transformer, recurrence=recurrence))
    for layer in model.autoencoder.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            torch.nn.init.kaiming_normal_(layer.weight)  # The usual start barely passes a signal.
    return model.eval()


@pytest.mark.parametrize(
    ("channels", "counts"),
    [(1, (46_772_256, 1_589_185, 2_763_585)), (3, (46_778_528, 1_595_459, 2_765_633))],
)
def test_autoencoder_parameters_at_the_papers_size(channels, counts):
    with torch.device("meta"):
        coder = Autoencoder(AutoencoderConfig(channels=channels))
        parts = coder.encoder, coder.decoder, Discriminator(channels)
    assert tuple(map(parameters, parts)) == counts


@pytest.mark.parametrize(
    ("variant", "relative", "count"),
    [
        (FAR, False, 88_008_096),
        (FAR, True, 88_012_800),
        (NAR, False, 118_363_872),
        (NAR, True, 118_368_576),
    ],
)
def test_transformer_parameters_at_the_papers_size(variant, relative, count):
    with torch.device("meta"):
        model = build_transformer(TransformerConfig(**variant, relative_positions=relative))
    assert parameters(model) == count


def test_published_initialisation_has_the_authors_ranges():
    torch.manual_seed(0)
    model = build_transformer(TransformerConfig(**NAR, encoder_layers=1, decoder_layers=1))
    block = model.decoder[0]
    tensors = (
        model.frame_queries,
        block.window.table,
        block.ffn.widen_norm.weight,
        block.ffn.narrow_norm.bias,
    )
    bounds = [each.abs().max().item() for each in tensors]
    assert bounds == pytest.approx([0.0089, 0.32, 0.019, 0.037], rel=0.03)


@pytest.mark.parametrize("recurrence", ["pixel", "latent"])
@pytest.mark.parametrize(
    ("variant", "changes"),
    [("far", {}), ("far", {"relative_positions": False}), ("par", {}), ("par", {"fsta": True})],
)
@torch.no_grad()
def test_cached_decoding_equals_recomputation_past_the_window(variant, changes, recurrence):
    model, context = (
        tiny(variant, recurrence, **changes),
        torch.rand(2, 3, 1, 8, 12),
    )
    with count_flops() as with_cache:
        cached = model(context, 10)
    model.cached = False
    with count_flops() as without:
        recomputed = model(context, 10)
    torch.testing.assert_close(cached, recomputed, atol=1e-4, rtol=0)
    assert cached.diff(dim=1).abs().amax((0, 2, 3, 4)).min() > 1e-3
    assert with_cache.flops < 0.9 * without.flops


@pytest.mark.parametrize("fsta", [False, True])
@torch.no_grad()
def test_par_is_causal_and_its_rollout_is_its_training_pass(fsta):
    transformer = tiny("par", fsta=fsta).transformer
    sequence, cache = torch.rand(2, 3, 12, 4, 6), {}
    for _ in range(4):
        sequence = torch.cat([sequence, transformer.next_latent(sequence, cache)], 1)
    torch.testing.assert_close(transformer(sequence[:, :-1]), sequence[:, 3:], atol=2e-5, rtol=0)


@pytest.mark.parametrize("variant", ["far", "par", "nar"])
@torch.no_grad()
def test_a_clip_depends_on_neither_its_batch_nor_the_horizon(variant):
    model, context = tiny(variant), torch.rand(3, 5, 1, 8, 12)
    alone = model(context[1:2], 3)
    torch.testing.assert_close(model(context, 9)[1:2, :3], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("variant", "first"), [("far", 1), ("par", 3)])
def test_the_latent_loss_compares_each_step_with_the_next_frames_latent(variant, first):
    model, clips = tiny(variant, dropout=0), torch.rand(2, 7, 1, 8, 12)
    stage = Stage(objective="", losses={"latent": 0.2}, steps=1, batch=2, rate=1)
    (terms,) = TeacherForcing(model, stage, PROTOCOLS["mmnist"]).updates(clips, 0)
    true = model.autoencoder.encode(clips)
    steps = [model.transformer.next_latent(true[:, :end], {}) for end in range(first, 7)]
    expected = 0.2 * (torch.cat(steps, 1) - true[:, first:]).square().mean()
    torch.testing.assert_close(terms["latent"], expected)

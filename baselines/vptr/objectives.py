"""VPTR's two stages of training. Pixel losses are taken on normalised frames."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from baselines.training.objective import Objective, Terms
from baselines.training.recipe import Stage
from baselines.vptr.autoencoder import Discriminator
from baselines.vptr.contrastive import contrastive
from baselines.vptr.predictor import Vptr
from benchmark.protocols import Protocol


def judged_as(logits: Tensor, real: bool) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


class Reconstruction(Objective):
    """Stage one: the autoencoder alone, against a discriminator where the GAN loss has a weight."""

    model: Vptr
    own_losses = ("gan",)

    def __init__(self, model: Vptr, stage: Stage, protocol: Protocol) -> None:
        super().__init__(model, stage, protocol)
        self.frames = stage.frames or protocol.frames
        config = model.config.autoencoder
        self.discriminator = (
            Discriminator(config.channels, config.base_width) if "gan" in stage.losses else None
        )

    def players(self) -> list[nn.Module]:
        return [*filter(None, [self.discriminator]), self.model]

    def updates(self, clips: Tensor, step: int) -> Iterator[Terms]:
        coder = self.model.autoencoder.train()
        frames = coder.normalise(clips)
        latents = coder.encode(frames)
        if self.stage.latent_noise:
            latents = latents + self.stage.latent_noise * torch.randn_like(latents)
        reconstruction = coder.decode(latents)
        terms = self.pixel_losses(reconstruction, frames)
        if self.discriminator:
            fake, real = reconstruction.flatten(0, 1), frames.flatten(0, 1)
            weight = self.stage.losses["gan"]
            yield {
                "d_fake": weight / 2 * judged_as(self.discriminator(fake.detach()), real=False),
                "d_real": weight / 2 * judged_as(self.discriminator(real), real=True),
            }
            terms["gan"] = weight * judged_as(self.discriminator(fake), real=True)
        yield terms

    def validation_error(self, clips: Tensor) -> Tensor:
        coder = self.model.autoencoder
        reconstruction = coder.denormalise(coder.decode(coder.encode(coder.normalise(clips))))
        return F.mse_loss(reconstruction, clips)


class TeacherForcing(Objective):
    """Stage two: the Transformer reads true latents, and its outputs are scored as pixels.

    A weight on `reconstruction` makes it both stages at once, for an untrained autoencoder.
    """

    model: Vptr
    own_losses = ("contrastive", "latent", "reconstruction")

    def __init__(self, model: Vptr, stage: Stage, protocol: Protocol) -> None:
        super().__init__(model, stage, protocol)
        self.frames = model.config.transformer.past + model.config.transformer.future
        if "contrastive" in stage.losses and not model.config.transformer.projector:
            raise ValueError("the contrastive loss needs config.transformer.projector = true")

    def updates(self, clips: Tensor, step: int) -> Iterator[Terms]:
        coder, transformer = self.model.autoencoder, self.model.transformer
        config, losses = transformer.config, self.stage.losses
        coder.train("reconstruction" in losses)
        frames = coder.normalise(clips)
        given = config.past if config.variant == "nar" else -1
        needs_future = losses.keys() & self.own_losses
        latents = coder.encode(frames if needs_future else frames[:, :given])
        predicted = transformer(latents[:, :given] if needs_future else latents)
        count = predicted.shape[1]
        targets, true = frames[:, -count:], latents[:, -count:]
        if weight := losses.get("reconstruction"):
            # In one pass, so that the batch statistics are those of both.
            decoded, reconstructed = coder.decode(torch.cat([predicted, true])).chunk(2)
            terms = self.pixel_losses(decoded, targets)
            terms["reconstruction"] = weight * F.mse_loss(reconstructed, targets)
        else:
            terms = self.pixel_losses(coder.decode(predicted), targets)
        # Pixel losses leave a predicted latent free to differ from the true one that it stands for.
        if weight := losses.get("latent"):
            terms["latent"] = weight * F.mse_loss(predicted, true.detach())
        if weight := losses.get("contrastive"):
            pair = predicted, true
            projected = (transformer.projector(each.permute(0, 1, 3, 4, 2)) for each in pair)
            terms["contrastive"] = weight * contrastive(*projected)
        yield terms

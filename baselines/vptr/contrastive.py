"""NAR's contrastive loss, which ties each predicted cell to the true cell at the same place."""

import torch
import torch.nn.functional as F
from torch import Tensor


def contrastive(prediction: Tensor, target: Tensor) -> Tensor:
    """The loss between projected latents `(B, T, H, W, d)`, at a temperature of 1."""
    predicted, true = (
        F.normalize(x.float().flatten(2, 3).flatten(0, 1), dim=-1) for x in (prediction, target)
    )
    matching = (predicted * true).sum(-1)

    def one_way(anchors: Tensor, others: Tensor) -> Tensor:
        # Gradients reach the other side through the matching cell alone.
        logits = torch.diagonal_scatter((anchors @ others.detach().mT).float(), matching, 0, 1, 2)
        return (logits.logsumexp(-1) - matching).mean()

    return (one_way(true, predicted) + one_way(predicted, true)) / 2

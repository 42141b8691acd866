"""Attention within windows, across time, and both at once, on `(B, T, H, W, d)` tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from baselines.common.layers import Linear
from baselines.vptr.config import TransformerConfig
from baselines.vptr.positions import relative_offsets, sinusoids

# Keys and values already projected in a rollout, by the attention layer that made them.
Cache = dict[nn.Module, tuple[Tensor, Tensor]]


def _softmax(logits: Tensor) -> Tensor:
    """Over the last axis. A CPU's vectors are longer than a few frames, so those go first."""
    if not logits.is_cpu or logits.shape[-1] >= 32:
        return logits.softmax(-1)
    columns = logits.flatten(0, -2).T.contiguous()
    return columns.softmax(0).T.contiguous().view(logits.shape)


class Windows:
    """Cuts a grid into square windows and joins them again. Padding is zeros, and is not masked."""

    def __init__(self, config: TransformerConfig) -> None:
        self.side = config.window
        self.height, self.width = config.grid
        self.extra_rows, self.extra_columns = (-size % self.side for size in config.grid)
        self.top, self.left = self.extra_rows // 2, self.extra_columns // 2

    def cut(self, x: Tensor) -> Tensor:
        """To `(B, T, windows, cells, d)`."""
        if self.extra_rows or self.extra_columns:
            right, bottom = self.extra_columns - self.left, self.extra_rows - self.top
            x = F.pad(x, (0, 0, self.left, right, self.top, bottom))
        x = x.unflatten(3, (-1, self.side)).unflatten(2, (-1, self.side))
        return x.transpose(3, 4).flatten(4, 5).flatten(2, 3)

    def join(self, x: Tensor) -> Tensor:
        rows = (self.height + self.extra_rows) // self.side
        x = x.unflatten(3, (self.side, self.side)).unflatten(2, (rows, -1))
        x = x.transpose(3, 4).flatten(4, 5).flatten(2, 3)
        return x[:, :, self.top : self.top + self.height, self.left : self.left + self.width]


class Attention(nn.Module):
    """The projections and the multi-head product that every kind of attention shares."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.heads, config.dropout
        self.query, self.key, self.value, self.out = (
            Linear(config.width, config.width) for _ in range(4)
        )

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, groups: int, bias: Tensor | None = None
    ) -> Tensor:
        """Attend along axis 1 of projected `(B, tokens, ...)` tensors, in `groups` of channels."""
        shape = (len(k), *q.shape[1:])
        q, k, v = (x.reshape(*x.shape[:2], groups, -1).transpose(1, 2) for x in (q, k, v))
        # Spelled out: at these lengths the fused kernel trains several times slower on a CPU.
        logits = (q * q.shape[-1] ** -0.5) @ k.mT
        weights = _softmax(logits if bias is None else logits + bias.to(logits.dtype))
        mixed = F.dropout(weights, self.dropout, self.training) @ v
        return mixed.transpose(1, 2).reshape(shape)


class WindowAttention(Attention):
    """Self-attention within each window of each frame."""

    offsets: Tensor
    positions: Tensor

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.windows = Windows(config)
        side = config.window
        self.table: nn.Parameter | None = None
        if config.relative_positions:
            self.table = nn.Parameter(torch.zeros((2 * side - 1) ** 2, config.heads))
            self.register_buffer("offsets", relative_offsets(side), persistent=False)
        else:
            positions = sinusoids((side, side), config.width).flatten(0, 1)
            self.register_buffer("positions", positions, persistent=False)

    def forward(self, x: Tensor, frame_queries: Tensor | None = None) -> Tensor:
        values = self.windows.cut(x)
        keys = values if frame_queries is None else self.windows.cut(x + frame_queries)
        if self.table is None:
            keys, bias = keys + self.positions.to(x.dtype), None
        else:
            bias = self.table.T[:, self.offsets].contiguous()
        q, k, v = (y.flatten(0, 2) for y in (self.query(keys), self.key(keys), self.value(values)))
        mixed = self.attend(q, k, v, self.heads, bias).view(values.shape)
        return self.out(self.windows.join(mixed))


class TemporalAttention(Attention):
    """Self-attention across frames, at each cell of the grid."""

    def forward(self, x: Tensor, times: Tensor, causal: bool, cache: Cache | None) -> Tensor:
        placed = x + times.to(x.dtype)
        k, v = self.key(placed), self.value(x)
        if cache is not None:
            if self in cache:
                k, v = (torch.cat(pair, 1) for pair in zip(cache[self], (k, v), strict=True))
            cache[self] = k, v
        mask = None
        if causal:
            # The queries are the latest frames: a cache puts earlier ones before them in the keys.
            frames, seen = x.shape[1], k.shape[1]
            mask = x.new_full((frames, seen), -torch.inf).triu(seen - frames + 1)
        groups = x.shape[2] * x.shape[3] * self.heads
        return self.out(self.attend(self.query(placed), k, v, groups, mask))


class CrossAttention(Attention):
    """Future frames attend to past ones: cell by cell, or with FSTA window by window."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__(config)
        self.windows = Windows(config) if config.fsta else None
        self.past = config.past
        frames = config.past + config.future
        if config.fsta:
            positions = sinusoids((frames, config.window, config.window), config.width)
            positions = positions.view(frames, 1, -1, config.width)
        else:
            positions = sinusoids((frames,), config.width)[:, None, None]
        self.positions: Tensor
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, x: Tensor, start: int, memory: Tensor | None, cache: Cache | None) -> Tensor:
        """`x` starts at frame `start` of the clip. Without a memory, the cached one is read."""
        cache = Cache() if cache is None else cache
        x = self.windows.cut(x) if self.windows else x
        positions = self.positions.to(x.dtype)
        if memory is not None:
            memory = self.windows.cut(memory) if self.windows else memory
            cache[self] = self.key(memory + positions[: self.past]), self.value(memory)
        q = self.query(x + positions[start : start + x.shape[1]])
        k, v = cache[self]
        if not self.windows:
            return self.out(self.attend(q, k, v, x.shape[2] * x.shape[3] * self.heads))
        q, k, v = (y.transpose(2, 3).flatten(1, 2) for y in (q, k, v))
        mixed = self.attend(q, k, v, x.shape[2] * self.heads)
        return self.out(self.windows.join(mixed.unflatten(1, (x.shape[1], -1)).transpose(2, 3)))

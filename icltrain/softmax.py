"""This module holds one layer of softmax attention, as Cui et al. train it.

Only the query's output is computed. Every token is a linear function of (x, y, 1), times one scale
behind a LayerNorm, so the read-in folds into the keys and values and no token is ever `width` wide.
"""

from typing import Any

import torch
from torch import Tensor, nn

from icltrain.network import Network, checked_shape, mlp, seeded, tokens
from theory.models import Attention, Head, Unsupported, values
from theory.models.errors import BadInput


class SoftmaxLayer(Network):
    """This is one layer of softmax attention: alone, as in Eq. (2)–(3) of Cui et al., or as a GPT-2 block.

    Parameters
    ----------
    d, heads : int
    width : int, optional
        Of the read-in. Without one the tokens are (x, y) themselves.
    block : bool
        Whether to add biases, LayerNorm before each part, and an MLP.
    seed : int
        Of the initial weights.

    Examples
    --------
    >>> len(SoftmaxLayer(3, heads=2, width=8).to_attention().heads)
    2
    """

    def __init__(self, d: int, heads: int = 1, *, width: int | None = None, block: bool = False, seed: int = 0) -> None:
        super().__init__()
        d = values.whole("d", d, 1, values.MAX_MATRIX)
        _, size, self.heads = checked_shape(d, d + 1 if width is None else width, heads)
        self.block = block = values.flag("block", block)
        with seeded(seed):
            self.read_in = None if width is None else nn.Linear(d + 1, size, bias=block)
            self.attention = nn.MultiheadAttention(size, self.heads, bias=block, batch_first=True)
            self.read_out = nn.Linear(size, 1, bias=block)
            if block:
                self.norms: Any = nn.ModuleList(nn.LayerNorm(size) for _ in range(3))
                self.mlp = mlp(size)
        self.arguments = {"d": d, "heads": self.heads, "width": width and size, "block": block, "seed": int(seed)}

    def _embedding(self) -> Tensor:
        """Give the read-in as a matrix (width, d + 1). In a block, its bias is one more column."""
        if self.read_in is None:
            size, like = self.attention.embed_dim, self.read_out.weight
            return torch.eye(size, size + self.block, dtype=like.dtype, device=like.device)
        return torch.cat([self.read_in.weight, self.read_in.bias[:, None]], 1) if self.block else self.read_in.weight

    def _folded(self, embedding: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Compute each head's query, key and value matrix, (heads, width/heads, features)."""
        query, key, value = (self.attention.in_proj_weight @ embedding).view(3, self.heads, -1, embedding.shape[1])
        return query * query.shape[1] ** -0.5, key, value

    def _mixed(self, z: Tensor, last: Tensor, key_query: Tensor) -> Tensor:
        """Average the features z by each head's weights for the query `last`, to (batch, heads, features)."""
        # Rows stay contiguous throughout: otherwise bmm copies and multiplies one prompt at a time.
        keys = (last @ key_query.flatten(0, 1).T).unflatten(1, (self.heads, -1))
        return torch.bmm(torch.bmm(keys, z.mT).softmax(2), z)

    def _heads(self) -> tuple[Tensor, Tensor]:
        """Compute each head's (W^K)ᵀW^Q, as (heads, d + 1, d + 1), and its (u, v), as (heads, d + 1)."""
        if self.block:
            raise Unsupported("a GPT-2 block is not of the theory's form; train with block=False")
        query, key, value = self._folded(self._embedding())
        out = self.read_out.weight @ self.attention.out_proj.weight
        return key.mT @ query, torch.bmm(out.view(self.heads, 1, -1), value)[:, 0]

    def _attention_only(self, e: Tensor) -> Tensor:
        key_query, rows = self._heads()
        return self._mixed(e, e[:, -1], key_query).flatten(1) @ rows.view(-1, 1)

    def _gpt2(self, e: Tensor) -> Tensor:
        first, second, last = self.norms
        e, embedding = nn.functional.pad(e, (0, 1), value=1.0), self._embedding()
        centred = embedding - embedding.mean(0)
        variance = ((e @ (centred.T @ centred / len(centred))) * e).sum(2, keepdim=True)
        z = e * (variance + first.eps).rsqrt()  # the normalised token is centred·z
        query, key, value = self._folded(first.weight[:, None] * centred)
        offsets = torch.addmv(self.attention.in_proj_bias, self.attention.in_proj_weight, first.bias)
        query_offset, _, value_offset = offsets.view(3, self.heads, -1, 1)  # the keys' cancels in the softmax
        query = torch.cat([query, query_offset * query.shape[1] ** -0.5], 2)
        mixed = self._mixed(z, nn.functional.pad(z[:, -1], (0, 1), value=1.0), key.mT @ query)
        heads = torch.baddbmm(value_offset.mT, mixed.transpose(0, 1), value.mT).transpose(0, 1).flatten(1)
        state = torch.addmm(self.attention.out_proj(heads), e[:, -1], embedding.T)
        return self.read_out(last(state + self.mlp(second(state))))

    def forward(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        """Predict (batch, 1) from examples x (batch, D, d), y (batch, D) and a query (batch, 1, d)."""
        if query.ndim != 3 or query.shape[1] != 1:
            raise BadInput(f"query must have the shape (batch, 1, d), got {tuple(query.shape)}")
        return (self._gpt2 if self.block else self._attention_only)(tokens(x, y, query))

    @torch.no_grad()
    def key_query(self) -> Tensor:
        """Compute the papers' (W^K)ᵀW^Q as (heads, d + 1, d + 1), with the read-in and the scale folded in."""
        return self._heads()[0]

    @torch.no_grad()
    def attention_weights(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        """Compute what the query gives to each example, and last to itself, as (batch, heads, D + 1)."""
        e = tokens(x, y, query)
        seen = e if self.read_in is None else self.read_in(e)
        seen = self.norms[0](seen) if self.block else seen
        return self.attention(seen[:, -1:], seen, seen, average_attn_weights=False)[1][:, :, 0]

    @torch.no_grad()
    def to_attention(self) -> Attention:
        """Write the same function as a `theory.Attention`, which `simulate` takes and which has `.isotropic()`."""
        pairs = zip(*(part.cpu().double().numpy() for part in self._heads()), strict=True)
        return Attention([Head(m[:-1, :-1], row[-1], b=m[-1, :-1], u=row[:-1]) for m, row in pairs])

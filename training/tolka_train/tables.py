"""Word tables made of codes, in place of nn.Embedding. Their codes are fixed, and all else trains."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tolka_models.pvq.expansion import MIDDLE
from tolka_models.spec import Spec

FIXED = {"codes": torch.int64, "parents": torch.int32, "levels": torch.uint8, "block_codes": torch.uint8}
FIXED |= {"mean": torch.float32}


class CodedTable(nn.Module):
    """It has the spec's weights named pvq.*, whose equations stand there."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        for name, shape in spec.shapes():
            if (own := name.removeprefix("pvq.")) in FIXED:
                self.register_buffer(own, torch.zeros(shape, dtype=FIXED[own]))
            elif own != name:
                self.register_parameter(own, nn.Parameter(torch.zeros(shape)))


class CompactTable(CodedTable):
    codes: Tensor
    codebook: Tensor
    exclusive: Tensor

    def forward(self, rows: Tensor) -> Tensor:
        count, clusters, _ = self.codebook.shape
        codes = self.codes[rows] + clusters * torch.arange(count, device=rows.device)
        shared = F.embedding(codes, self.codebook.flatten(0, 1)).flatten(-2)
        return torch.cat([shared, F.embedding(rows, self.exclusive)], -1)


class ResidualTable(CodedTable):
    codes: Tensor
    centres: Tensor
    levels: Tensor
    level_scales: Tensor
    level_basis: Tensor
    block_codes: Tensor
    block_scales: Tensor
    block_codebook: Tensor
    block_basis: Tensor

    def forward(self, rows: Tensor) -> Tensor:
        exclusive = (self.levels[rows] - MIDDLE) * F.embedding(rows, self.level_scales[:, None])
        blocks = F.embedding(self.block_codes[rows].long(), self.block_codebook).flatten(-2)
        blocks = blocks * F.embedding(rows, self.block_scales[:, None])
        return F.embedding(self.codes[rows], self.centres) + exclusive @ self.level_basis + blocks @ self.block_basis

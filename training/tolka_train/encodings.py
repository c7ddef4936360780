"""A frozen encoder's states for all training text, computed once and kept on disk in bfloat16."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tolka_models.spec import Array
from tolka_train.examples import Examples
from tolka_train.network import PAD, Network

FILE = "states.npy"
BATCH_TOKENS = 2048


@torch.no_grad()
def write_encodings(network: Network, examples: Examples, bfloat16: bool, folder: Path) -> None:
    sources, device = examples.sources, network.device
    shape = (int(sources.lengths().sum()), network.spec.width)
    states = np.lib.format.open_memmap(folder / FILE, "w+", np.int16, shape)
    with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
        for indices in tqdm(examples.group(np.arange(examples.count), BATCH_TOKENS), "Encoding", disable=None):
            encoded, places = network.encode(sources.padded(indices).to(device)), sources.places(indices)
            states[places[places != PAD]] = encoded.bfloat16().view(torch.int16).cpu().numpy()[places != PAD]
    states.flush()


class Encodings:
    def __init__(self, folder: Path, examples: Examples) -> None:
        self._states, self._sources = np.load(folder / FILE, mmap_mode="r"), examples.sources

    def of(self, indices: Array) -> Tensor:
        """[B, S, D]. No attention reads the padding's."""
        return torch.from_numpy(np.asarray(self._states[self._sources.places(indices)])).view(torch.bfloat16)

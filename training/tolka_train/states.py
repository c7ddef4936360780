"""What a network's output layer sees on real text."""

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tolka_train.examples import Examples
from tolka_train.network import PAD, Network


@torch.no_grad()
def decoder_states(network: Network, examples: Examples, sentences: int) -> Tensor:
    """[tokens, D]: the decoder's final states on `sentences` random pairs of each corpus."""
    chosen = np.concatenate([span.start + torch.randperm(len(span))[:sentences].numpy() for _, span in examples.spans])
    states = []
    for indices in tqdm(examples.group(chosen, 1024), "Decoder states", disable=None):
        batch = examples.batch(indices, torch.device("cpu"))
        states.append(network(batch.source, batch.previous)[batch.target != PAD])
    return torch.cat(states)

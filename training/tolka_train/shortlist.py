"""The shortlist stage: rescored or residual PVQ, fitted to the decoder's states on real text."""

import numpy as np

from tolka_models.bundle import Model
from tolka_models.pvq.residual import lookup_of, with_residual
from tolka_models.pvq.shortlist import OutputTable
from tolka_models.spec import ResidualPVQ
from tolka_train.examples import Examples
from tolka_train.network import Network
from tolka_train.recipe import ShortlistStage
from tolka_train.states import decoder_states


def add_shortlist(
    model: Model, stage: ShortlistStage, train: Examples, dev: Examples, seed: int
) -> tuple[Model, dict[str, float]]:
    """The model with fitted tables, and their recall on `dev`."""
    model, pvq = model.dense(), stage.pvq
    network, output = Network.of(model), OutputTable(model)
    states, unseen = (decoder_states(network, examples, stage.sentences).numpy() for examples in (train, dev))
    frequencies = train.frequencies(train.targets, network.spec.vocab_size)[output.words]
    tables = output.fit(states, frequencies, pvq, stage.rounds, seed)
    if isinstance(pvq, ResidualPVQ):
        model = with_residual(model, tables, states, frequencies, pvq)
        tables, figures = lookup_of(model), {"divergence": output.divergence(OutputTable(model), unseen)}
    else:
        model, figures = output.model_with(tables, pvq), {}
    ranks = output.ranks(tables, unseen)
    return model, figures | {
        "best_first": float(np.mean(ranks == 0)),
        "best_listed": float(np.mean(ranks < stage.candidates)),
        "probability_listed": output.listed_probability(tables, unseen, stage.candidates),
    }

"""Makes a parent's trained network the frozen encoder of its child."""

import torch

from tablekin.training.networks.seq2seq.network import TokenNetwork
from tablekin.training.networks.seq2seq.stacks import ShortReader


def obstacle(child: TokenNetwork, parent: torch.nn.Module) -> str | None:
    if not isinstance(parent, TokenNetwork):
        return "the parent has another engine"
    if not child.encoder or not child.encoder.owner_fields:
        return "its context holds none of the parent's columns"
    if not isinstance(child.encoder.reader, ShortReader):
        return "its context is too long for GPT-2"
    return "the parent's network has another size" if parent.shape != child.shape else None


@torch.no_grad()
def reuse(child: TokenNetwork, parent: TokenNetwork) -> None:
    """The parent's tokens keep their embeddings and positions. Only the embeddings of further context still learn."""
    encoder = child.encoder
    assert encoder and isinstance(encoder.reader, ShortReader)
    gpt2, fields, trained = encoder.reader.gpt2, encoder.owner_fields, parent.gpt2.state_dict()
    for name, value in gpt2.state_dict().items():
        if name != "wpe.weight":
            value.copy_(trained[name])
    places = [0, *map(parent.sequence.place, fields)]
    gpt2.wpe.weight[: len(places)] = parent.gpt2.wpe.weight[places] + parent.depth[0]
    codes = parent.own.free.split([field.size for field in parent.layout.fields])
    encoder.owner.free.copy_(torch.cat([codes[field] for field in fields]))
    encoder.owner.smooth.copy_(parent.own.smooth[fields])
    encoder.start.copy_(parent.start)
    for frozen in (gpt2, encoder.owner, encoder.start):
        frozen.requires_grad_(False)

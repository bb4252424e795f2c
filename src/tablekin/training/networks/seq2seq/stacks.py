"""The transformers. They get embeddings and ready masks, so that they never wait for the host."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GPT2Config, GPT2Model, LEDConfig
from transformers.models.led.modeling_led import LEDEncoder

from tablekin.training.networks.seq2seq.settings import Shape

LED_WINDOW = 128
# Every column has a vocabulary of its own. Dropout would draw on torch's global random state.
NO_VOCABULARY: dict[str, Any] = {"vocab_size": 1, "bos_token_id": None, "eos_token_id": None, "use_cache": False}


def gpt2(shape: Shape, positions: int, cross_attention: bool = False) -> GPT2Model:
    options: dict[str, Any] = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "attn_implementation": "sdpa"}
    config = GPT2Config(
        n_layer=shape.layers,
        n_embd=shape.width,
        n_head=shape.heads,
        n_positions=positions,
        activation_function="gelu",
        add_cross_attention=cross_attention,
        **options,
        **NO_VOCABULARY,
    )
    model = GPT2Model(config)
    del model.wte
    return model


def causal(queries: int, keys: int, device: torch.device) -> Tensor:
    """[1, 1, queries, keys], where the queries are the last of the keys."""
    return torch.ones(1, 1, queries, keys, dtype=torch.bool, device=device).tril(keys - queries)


class ShortReader(nn.Module):
    """A GPT-2 as the encoder of a context that fits in its positions."""

    def __init__(self, shape: Shape, length: int) -> None:
        super().__init__()
        self.gpt2 = gpt2(shape, length)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = causal(tokens.shape[1], tokens.shape[1], tokens.device)
        return self.gpt2(inputs_embeds=tokens, attention_mask=mask).last_hidden_state


class LongReader(nn.Module):
    """LED's encoder, in which a token attends to its neighbours, so that the cost grows in line with the length."""

    def __init__(self, shape: Shape, length: int, reach: int) -> None:
        super().__init__()
        window = min(LED_WINDOW, reach // 2 * 2)
        self.padding = -length % window
        options: dict[str, Any] = {"dropout": 0.0, "pad_token_id": None, "decoder_start_token_id": 0}
        config = LEDConfig(
            encoder_layers=shape.layers,
            d_model=shape.width,
            encoder_attention_heads=shape.heads,
            encoder_ffn_dim=4 * shape.width,
            max_encoder_position_embeddings=length + self.padding,
            attention_window=window,
            **options,
            **NO_VOCABULARY,
        )
        self.led = LEDEncoder(config)
        del self.led.embed_tokens

    def forward(self, tokens: Tensor) -> Tensor:
        states = self.led.layernorm_embedding(F.pad(tokens, (0, 0, 0, self.padding)) + self.led.embed_positions.weight)
        # LED's own `forward` asks the device whether any token is global. None is.
        local = states.new_zeros(states.shape[:2])
        for layer in self.led.layers:
            states = layer(states, local, is_index_masked=local > 0, is_global_attn=False)[0]
        return states[:, : tokens.shape[1]]

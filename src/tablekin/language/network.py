"""A `transformers` decoder over the lexicon's tokens. The row's conditions are added to every position's embedding."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from tablekin.errors import TablekinError
from tablekin.language.model import END, FREQUENT, MARK, RARE, STEPS, WINDOW, LanguageConfig, LanguageModel, Lexicon

SMALL = {
    "model_type": "llama",
    "hidden_size": 128,
    "intermediate_size": 320,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "max_position_embeddings": WINDOW,
    "tie_word_embeddings": True,
}
# Settings by which `transformers` would import or fetch code. A model folder is data.
UNSAFE = ("_", "auto_map", "quantization", "attn_implementation", "experts_implementation", "custom", "use_kernel")
NO_SPECIAL_TOKENS = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
IMPOSSIBLE = -1e4
INPUT_SCALE = 8  # so that the layers' first outputs do not drown the embeddings
SHARPNESS = 1.1  # of what the context says, when drawing


class Tally(NamedTuple):
    """The summed chances of some draws."""

    tokens: Tensor  # [columns, tokens]
    pairs: Tensor  # [FREQUENT, FREQUENT]
    firsts: Tensor  # [FREQUENT], how often each token was the one before


class Network(nn.Module):
    """The decoder, with what it is told of the row, of the column and of the text's length so far.

    In a new one, the tokens beyond the `frequent` ones have a second softmax (adaptive softmax), which halves the cost.
    """

    allowed: Tensor

    def __init__(self, lexicon: Lexicon, decoder: dict[str, Any], is_pretrained: bool) -> None:
        super().__init__()
        self.is_pretrained, self.scale = is_pretrained, 1 if is_pretrained else INPUT_SCALE
        self.frequent = len(lexicon.tokens) if is_pretrained else min(FREQUENT, len(lexicon.tokens))
        self.lexicon = lexicon
        self.settings: dict[str, Any] = _safe(decoder) | NO_SPECIAL_TOKENS | {"vocab_size": len(lexicon.tokens)}
        config = transformers.AutoConfig.for_model(**self.settings)
        self.decoder = transformers.AutoModelForCausalLM.from_config(
            config, trust_remote_code=False, dtype=torch.float32
        )
        width, columns = self.decoder.get_input_embeddings().embedding_dim, len(lexicon.columns)
        self.conditions, self.columns, self.progress = (
            nn.Parameter(torch.zeros(size, width)) for size in (lexicon.condition_codes, columns, STEPS)
        )
        self.bias = nn.Parameter(torch.zeros(columns, len(lexicon.tokens)))
        self.pairs = nn.Parameter(torch.zeros(2 * [min(FREQUENT, len(lexicon.tokens))]), requires_grad=False)
        allowed = [
            np.isin(np.arange(len(lexicon.tokens)), each.tokens) for each in lexicon.tables for _ in each.columns
        ]
        self.register_buffer("allowed", torch.tensor(np.array(allowed)), persistent=False)
        self.allowed[:, RARE] = self.allowed[:, self.frequent :].any(1)
        self.eval()  # without dropout, whose randomness two threads could not share

    @classmethod
    def fresh(cls, lexicon: Lexicon, counts: np.ndarray, seed: int) -> Self:
        """It starts at each column's frequencies of tokens, from their [columns, tokens] `counts`."""
        network, generator = cls(lexicon, SMALL, is_pretrained=False), torch.Generator().manual_seed(seed)
        for name, weights in network.decoder.named_parameters():
            if weights.dim() > 1:
                scale = 0.05 if "embed" in name else 0.5 / weights.shape[1] ** 0.5
                weights.data.normal_(std=scale, generator=generator)
        network.decoder.model.norm.weight.data[::2] = -1  # or tied embeddings would start by repeating each token
        network.bias.data = torch.tensor(np.log(counts + 0.1), dtype=torch.float32)
        network.bias.data[:, RARE] = torch.tensor(np.log(counts[:, FREQUENT:].sum(1) + 0.1))
        return network

    @classmethod
    def pretrained(cls, lexicon: Lexicon, name: str) -> Self:
        """A model of a hub or a folder, in which each token gets the embeddings of its pieces (vocabulary transfer)."""
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            source = transformers.AutoModelForCausalLM.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            raise TablekinError(
                f"The text model {name!r} cannot be loaded. Name a causal language model with safetensors weights, on "
                f"the Hugging Face Hub or in a folder. The cause: {str(error).splitlines()[0]}"
            ) from None
        network = cls(lexicon, source.config.to_dict(), is_pretrained=True)
        texts = [token.partition(MARK)[0] + "X" * (MARK in token) or "\n" for token in lexicon.tokens]
        pieces = [each or [0] for each in tokenizer(texts, add_special_tokens=False)["input_ids"]]
        pieces[END] = [tokenizer.eos_token_id or pieces[END][0]]
        size = source.get_input_embeddings().num_embeddings
        weights = {
            name: torch.stack([value[each].mean(0) for each in pieces]) if len(value) == size else value
            for name, value in source.state_dict().items()
        }
        network.decoder.load_state_dict(weights)
        return network

    @classmethod
    def load(cls, model: LanguageModel) -> Self:
        network = cls(model.config.lexicon, model.config.decoder, model.config.is_pretrained)
        for name, weights in network.named_parameters():
            weights.data = torch.tensor(model.weights[name])
        return network.requires_grad_(False)

    def save(self, losses: dict[int, float]) -> LanguageModel:
        weights = {name: each.detach().cpu().numpy().copy() for name, each in self.named_parameters()}
        return LanguageModel(
            LanguageConfig(
                lexicon=self.lexicon, decoder=self.settings, is_pretrained=self.is_pretrained, losses=losses
            ),
            weights,
        )

    def states(
        self, previous: Tensor, columns: Tensor, progress: Tensor, conditions: Tensor, cache: Any = None
    ) -> Tensor:
        """[texts, positions, width], of [texts, positions] codes and [texts, conditions] ones."""
        embed, known = nn.functional.embedding, conditions > 0
        row = (embed(conditions, self.conditions) * known[..., None]).sum(1) / known.sum(1, keepdim=True).clamp(
            min=1
        ).sqrt()
        inputs = (
            self.decoder.get_input_embeddings()(previous)
            + embed(columns, self.columns)
            + embed(progress, self.progress)
        )
        outputs = self.decoder.base_model(
            inputs_embeds=self.scale * (inputs + row[:, None]), cache=cache, use_cache=cache is not None
        )
        return outputs.last_hidden_state

    def losses(self, states: Tensor, columns: Tensor, targets: Tensor) -> Tensor:
        """Of [tokens, width] states. In the first softmax, `RARE` stands for all tokens of the second."""
        is_later, entropy = targets >= self.frequent, partial(nn.functional.cross_entropy, reduction="none")
        losses = entropy(self._logits(states, columns, slice(self.frequent)), targets.masked_fill(is_later, RARE))
        if not is_later.any():
            return losses
        later = self._logits(states[is_later], columns[is_later], slice(self.frequent, None))
        return losses + torch.zeros_like(losses).masked_scatter(
            is_later, entropy(later, targets[is_later] - self.frequent)
        )

    def draw(
        self, states: Tensor, inputs: Tensor, slots: Tensor, lacking: Tensor, lots: Tensor, *, tally: Tally | None
    ) -> Tensor:
        """A token for each state, by two `lots` from 0 to 1. It is none of the `slots` that its row is `lacking`."""
        columns, before = inputs[1], inputs[0].masked_fill(inputs[0] >= len(self.pairs), RARE)

        def among(rows: Tensor | slice, start: int, stop: int) -> Tensor:
            logits = self._logits(SHARPNESS * states[rows], columns[rows], slice(start, stop))
            within = (slots >= start) & (slots < stop)
            logits[:, slots[within] - start] += IMPOSSIBLE * lacking[rows][:, within]
            if not start:
                logits[:, : len(self.pairs)] += self.pairs[before]
            chances = logits.softmax(1)
            if tally:
                tally.tokens[:, start:stop].index_add_(0, columns[rows], chances)
            if tally and not start:
                tally.pairs.index_add_(0, before, chances[:, : len(self.pairs)])
                tally.firsts.add_(before.bincount(minlength=len(self.pairs)))
            sums = chances.cumsum_(1)
            return start + torch.searchsorted(sums, lots[rows, int(start > 0), None] * sums[:, -1:])[:, 0]

        tokens = among(slice(None), 0, self.frequent)
        if (is_later := tokens == RARE).any():
            tokens[is_later] = among(is_later, self.frequent, len(self.lexicon.tokens))
        return tokens

    def _logits(self, states: Tensor, columns: Tensor, tokens: slice) -> Tensor:
        bias = self.bias[:, tokens].masked_fill(~self.allowed[:, tokens], IMPOSSIBLE)
        return torch.addmm(
            nn.functional.embedding(columns, bias), states, self.decoder.get_output_embeddings().weight[tokens].T
        )


def _safe(settings: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in settings.items() if not str(name).startswith(UNSAFE)}
    return {name: _safe(value) if isinstance(value, dict) else value for name, value in kept.items()}

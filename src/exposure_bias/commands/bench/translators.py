"""The peers of our encoder-decoder that run in this process. Each starts from a copy of its weights."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from exposure_bias.commands.converting import pegasus
from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.products import linear, weight_gradient
from exposure_bias.modeling.models.encoder_decoder import positions
from exposure_bias.modeling.training.trainer import Trainer

BEAM, AT_ONCE = 5, 100  # the width of a beam, and the sentences that a peer decodes together


class Peer:
    """A study's step, as one would write it: padded batches, fused AdamW, clipping and an average of the weights."""

    def __init__(self, model: Any, task: Trainer):
        self.model, self.text, self.settings, self.device = model, task.train, task.settings, task.model.device
        self.is_reduced = task.model.decoder.output.precision == torch.bfloat16
        self.weights = [weight for weight in model.to(self.device).parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.weights, 0, weight_decay=self.settings.weight_decay, fused=True)
        self.average = [weight.detach().clone() for weight in self.weights]

    def logits(self, inputs: Tensor, padding: Tensor, read: Tensor, batch: Batch) -> Tensor:
        """[N, V], with the padding removed before the output layer."""
        raise NotImplementedError

    def best(self, inputs: Tensor, padding: Tensor, limit: int) -> list[list[int]]:
        """Each input's best output, followed by any number of end symbols."""
        raise NotImplementedError

    def step(self, indices: Ids) -> None:
        batch = Batch.of(self.text, indices, self.device)
        self.model.train()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_reduced):
            assert batch.inputs is not None
            logits = self.logits(*_padded(batch.inputs), batch.padded(batch.shifted(batch.words)), batch)
        smoothing = self.settings.label_smoothing
        loss = nn.functional.cross_entropy(logits.float(), batch.words, reduction="sum", label_smoothing=smoothing)
        self.optimizer.zero_grad()
        (loss / len(batch)).backward()
        nn.utils.clip_grad_norm_(self.weights, self.settings.clip)
        self.optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(self.average, list(self.weights), 1 - self.settings.average_decay)

    @torch.no_grad()
    def decode(self, inputs: Sentences) -> list[list[int]]:
        """In batches of about one length."""
        self.model.eval()
        outputs, by_length = {}, np.argsort(inputs.lengths, kind="stable")
        for indices in np.split(by_length, range(AT_ONCE, len(inputs), AT_ONCE)):
            words, padding = _padded(Batch.of(inputs, indices, self.device))
            for index, found in zip(indices, self.best(words, padding, 2 * words.shape[1] + 10), strict=True):
                outputs[index] = found[: [*found, END].index(END)]
        return [outputs[index] for index in range(len(inputs))]


def _padded(batch: Batch) -> tuple[Tensor, Tensor]:
    return batch.padded(batch.words), batch.padding()


class Library(Peer):
    """The transformers library's Pegasus, which has our architecture. It gets our two vocabularies too."""

    def __init__(self, task: Trainer):
        decoder: Any = copy.deepcopy(task.model).cpu().decoder
        with torch.no_grad():
            model = pegasus(decoder, [END] * decoder.output.out_features)
        model.get_encoder().embed_tokens = decoder.input_embedding
        if decoder.output.weight is decoder.embedding.weight:
            model.lm_head.weight = model.get_decoder().embed_tokens.weight
        super().__init__(model, task)

    def logits(self, inputs: Tensor, padding: Tensor, read: Tensor, batch: Batch) -> Tensor:
        states = self.model.model(inputs, ~padding, decoder_input_ids=read, use_cache=False).last_hidden_state
        return nn.functional.linear(
            states[batch.sentence, batch.position], self.model.lm_head.weight, self.model.final_logits_bias[0]
        )

    def best(self, inputs: Tensor, padding: Tensor, limit: int) -> list[list[int]]:
        found = self.model.generate(inputs, attention_mask=~padding, num_beams=BEAM, max_new_tokens=limit)
        return found[:, 1:].tolist()


class Plain(Peer):
    """`nn.Transformer`'s layers. They keep no keys and values, so the beam reads each prefix again."""

    def __init__(self, task: Trainer):
        ours: Any = copy.deepcopy(task.model.decoder)
        size, inner = ours.output.in_features, ours.layers[0].feed_forward[1].out_features

        def layers(kind: Any, originals: Any) -> Iterator[nn.Module]:
            for original in originals:
                layer = kind(size, ours.heads, inner, ours.dropout.rate, batch_first=True, norm_first=True)
                blocks = {"self_attn": original.attention, "multihead_attn": getattr(original, "across", None)}
                norms = [block.norm for block in blocks.values() if block] + [original.feed_forward[0]]
                for number, norm in enumerate(norms, 1):
                    setattr(layer, f"norm{number}", norm)
                for name, block in blocks.items():
                    if block:
                        _take_over(getattr(layer, name), block)
                layer.linear1, layer.linear2 = original.feed_forward[1::2]
                layer.dropout = nn.Identity()  # ours has none within a block
                yield layer

        ours.encoder = nn.ModuleList(layers(nn.TransformerEncoderLayer, ours.encoder))
        ours.layers = nn.ModuleList(layers(nn.TransformerDecoderLayer, ours.layers))
        ours.dropout = nn.Dropout(ours.dropout.rate)
        super().__init__(ours, task)

    def logits(self, inputs: Tensor, padding: Tensor, read: Tensor, batch: Batch) -> Tensor:
        return self._output(self._states(read, self._encoded(inputs, padding), padding)[batch.sentence, batch.position])

    def best(self, inputs: Tensor, padding: Tensor, limit: int) -> list[list[int]]:
        count, first = len(inputs), BEAM * torch.arange(len(inputs), device=self.device)[:, None]
        encoded, padding = (part.repeat_interleave(BEAM, 0) for part in (self._encoded(inputs, padding), padding))
        paths, totals = inputs.new_full((count * BEAM, 1), END), encoded.new_full((count, BEAM), -torch.inf)
        totals[:, 0], ended = 0, torch.zeros_like(paths[:, 0], dtype=torch.bool)
        while paths.shape[1] <= limit and not ended.all():
            scores = self._output(self._states(paths, encoded, padding)[:, -1]).log_softmax(1)
            scores[ended], scores[ended, END] = -torch.inf, 0
            totals, places = (totals.view(-1, 1) + scores).view(count, -1).topk(BEAM)
            parents, words = (first + places // scores.shape[1]).flatten(), places.flatten() % scores.shape[1]
            paths, ended = torch.cat([paths[parents], words[:, None]], 1), words == END
        means = totals / ((paths != END).sum(1) + 1).view(count, BEAM)
        return paths[first[:, 0] + means.argmax(1), 1:].tolist()

    def _embedded(self, embedding: nn.Embedding, words: Tensor) -> Tensor:
        table = embedding.weight
        return self.model.dropout(embedding(words) * table.shape[1] ** 0.5 + positions(words.shape[1], table))

    def _encoded(self, inputs: Tensor, padding: Tensor) -> Tensor:
        tokens = self._embedded(self.model.input_embedding, inputs)
        for layer in self.model.encoder:
            tokens = layer(tokens, src_key_padding_mask=padding)
        return self.model.encoder_norm(tokens)

    def _states(self, read: Tensor, encoded: Tensor, padding: Tensor) -> Tensor:
        tokens = self._embedded(self.model.embedding, read)
        later = nn.Transformer.generate_square_subsequent_mask(read.shape[1], self.device)
        for layer in self.model.layers:
            tokens = layer(tokens, encoded, later, memory_key_padding_mask=padding, tgt_is_causal=True)
        return self.model.norm(tokens)

    def _output(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.model.output.weight, self.model.output.bias)


def _take_over(attention: Any, block: Any) -> None:
    parts = block.query, block.key, block.value
    attention.in_proj_weight = nn.Parameter(torch.cat([part.weight for part in parts]))
    attention.in_proj_bias = nn.Parameter(torch.cat([part.bias for part in parts]))
    attention.out_proj, attention.dropout = block.out, 0


class Limit:
    """The three products of every linear layer and nothing else, for the tokens that the layer really reads."""

    def __init__(self, task: Trainer):
        decoder, self.text = task.model.decoder, task.train
        assert isinstance(decoder, nn.Module)
        self.layers = [
            (
                layer.weight.detach().to(decoder.output.precision),
                name.startswith("encoder") or name.endswith(_OF_INPUTS),
            )
            for name, layer in decoder.named_modules()
            if isinstance(layer, nn.Linear)
        ]

    def step(self, indices: Ids) -> None:
        assert self.text.inputs is not None
        counts = [int(side.lengths[indices].sum()) for side in (self.text, self.text.inputs)]
        for weight, reads_inputs in self.layers:
            states = weight.new_full((counts[reads_inputs], weight.shape[1]), 0.1)
            outputs = linear(states, weight)
            linear(outputs, weight.T)
            weight_gradient(outputs, states)


_OF_INPUTS = ("across.key", "across.value")

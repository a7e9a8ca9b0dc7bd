import torch
from reference import random_sentences
from reference_pairs import pair_model

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.decoding import batching
from exposure_bias.modeling.decoding.beam import BeamSearch
from exposure_bias.modeling.models.trained import Trained


def test_threads_and_pieces_change_no_output_and_are_given_back(monkeypatch):
    model = pair_model("transformer", 6, dropout=0.5, scale=3).train()
    trained = Trained(model, Vocabulary("abcd"), {"task": "pairs"}, seed=1)
    inputs, before = random_sentences(20, 4, 6), torch.get_num_threads()

    def decoded(lines):
        lines = Sentences.of(lines)
        return [
            best.outputs
            for best in batching.decode(
                trained, lines, 2 * lines.lengths + 2, [BeamSearch(beam=3, length_penalty=p) for p in (1, 0)]
            )
        ]

    alone = [decoded([each]) for each in inputs]
    monkeypatch.setattr(batching, "HYPOTHESES", 9)
    torch.set_num_threads(3)
    try:
        together = decoded(inputs)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    assert together == [[each[penalty][0] for each in alone] for penalty in (0, 1)]
    assert len(set(map(tuple, together[0]))) > 2
    assert model.training

"""The BSO loss and its decoding for one sentence, scoring every prefix from scratch."""

from collections import Counter

from reference_pairs import next_logits
from sacrebleu import sentence_bleu

from exposure_bias.data.vocabulary import END


def valid_words(model, source, prefix, constrained):
    if not constrained:
        return range(model.decoder.output.out_features)
    return sorted(Counter(source) - Counter(prefix)) or [END]


def bso_loss(model, source, target, width, constrained, cost, masks):
    """The loss, and a tally of the cases that came up."""
    gold, beam, restart = [*target, END], [[]], 0
    loss, seen = 0 * model.decoder.output.bias.sum(), Counter()
    for t in range(1, len(gold) + 1):
        scored = []
        for prefix in beam:
            logits = next_logits(model, source, prefix, masks)
            scored += [(logits[word], [*prefix, word]) for word in valid_words(model, source, prefix, constrained)]
        best = sorted(scored, key=lambda pair: -pair[0].item())[:width]
        others = [pair for pair in best if pair[1] != gold[:t]]
        gold_score = next_logits(model, source, gold[: t - 1], masks)[gold[t - 1]]
        last = t == len(gold)
        rival = others and (others[0] if last else best[-1] if len(best) == width else others[-1])
        seen["few successors"] += bool(others) and len(best) < width
        if rival and gold_score < rival[0] + 1:
            weight = 1
            if cost == "bleu":
                texts = [" ".join(map(str, words[restart:t])) for words in (rival[1], gold)]
                weight = 1 - sentence_bleu(texts[0], texts[1:], smooth_method="add-k", tokenize="none").score / 100
            loss = loss + weight * (1 - gold_score + rival[0])
            seen.update({"violation": 1, "last step": last, "long segment": t - restart > 1})
            beam, restart = [gold[:t]], t
        else:
            beam = [words for _, words in best if words[-1] != END]
    seen.update({"none": not seen["violation"], "every step": seen["violation"] == len(gold) > 1})
    seen["repeated words"] = len(set(source)) < len(source)
    return loss, seen


def bso_decode(model, source, width, limit):
    """The ended hypotheses with their scores, best first."""
    beam, places, ended = [[]], width, []
    while beam:
        scored = []
        for prefix in beam:
            logits = next_logits(model, source, prefix).tolist()
            allowed = range(len(logits)) if len(prefix) < limit else [END]
            scored += [(logits[word], [*prefix, word]) for word in allowed]
        best = sorted(scored, reverse=True)[:places]
        ended += [(logit, words[:-1]) for logit, words in best if words[-1] == END]
        beam, places = [words for _, words in best if words[-1] != END], width - len(ended)
    return sorted(ended, reverse=True)

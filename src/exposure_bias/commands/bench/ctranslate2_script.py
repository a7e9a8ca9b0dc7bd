"""Decodes test.src with weights.npz, and prints the median seconds. It runs where our package is absent."""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

END = "0"


def convert(weights: Any, heads: int) -> None:
    def linear(spec: Any, *names: str) -> None:
        spec.weight, spec.bias = (
            np.concatenate([weights[f"{name}.{kind}"] for name in names]) for kind in ("weight", "bias")
        )

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(spec: Any, name: str, groups: list[list[str]]) -> None:
        norm(spec.layer_norm, f"{name}.norm")
        for layer, parts in zip(spec.linear, groups, strict=True):
            linear(layer, *(f"{name}.{part}" for part in parts))

    depth = sum(name.endswith("across.out.bias") for name in weights)
    model = ctranslate2.specs.TransformerSpec.from_config(depth, heads)
    model.encoder.embeddings[0].weight = weights["input_embedding.weight"]
    model.decoder.embeddings.weight = weights["embedding.weight"]
    linear(model.decoder.projection, "output")
    for side, layers, last in ((model.encoder, "encoder", "encoder_norm"), (model.decoder, "layers", "norm")):
        side.position_encodings.encodings = weights["positions"]
        norm(side.layer_norm, last)
        for number, layer in enumerate(side.layer):
            name = f"{layers}.{number}"
            attention(layer.self_attention, f"{name}.attention", [["query", "key", "value"], ["out"]])
            if side is model.decoder:
                attention(layer.attention, f"{name}.across", [["query"], ["key", "value"], ["out"]])
            norm(layer.ffn.layer_norm, f"{name}.feed_forward.0")
            linear(layer.ffn.linear_0, f"{name}.feed_forward.1")
            linear(layer.ffn.linear_1, f"{name}.feed_forward.3")
    model.register_source_vocabulary(list(map(str, range(len(weights["input_embedding.weight"])))))
    model.register_target_vocabulary(list(map(str, range(len(weights["embedding.weight"])))))
    model.config.bos_token = model.config.eos_token = model.config.decoder_start_token = END
    model.config.unk_token = "1"
    model.validate()
    model.optimize()
    Path("ctranslate2").mkdir(exist_ok=True)
    model.save("ctranslate2")


def main(device: str, heads: int, threads: int, beam: int, at_once: int, longest: int) -> None:
    convert(np.load("weights.npz"), heads)
    translator = ctranslate2.Translator("ctranslate2", device, intra_threads=threads)
    inputs, seconds = [[*line.split(), END] for line in Path("test.src").read_text().splitlines()], []
    for _ in range(3):
        began = time.perf_counter()
        found = translator.translate_batch(inputs, max_batch_size=at_once, beam_size=beam, max_decoding_length=longest)
        seconds.append(time.perf_counter() - began)
    Path("ctranslate2.txt").write_text("".join(" ".join(each.hypotheses[0]) + "\n" for each in found))
    print(f"seconds: {statistics.median(seconds):.4f}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))

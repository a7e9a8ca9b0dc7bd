"""What each step would ask of a GPU, counted on the stand-in device."""

from dataclasses import asdict

from exposure_bias.commands.bench import stand_in, workload
from exposure_bias.commands.bench.rows import (
    REPRESENTATIVE,
    SEED,
    SYSTEMS,
    TRAINING,
    system_task,
    task_of,
    transformer_task,
)
from exposure_bias.modeling.training.update import update

LABELS = (*REPRESENTATIVE, *SYSTEMS, "TRANSFORMER", "PAIRS", "PAIRS-SS")
WORDS, HIDDEN = 100, 16


def launches() -> dict[str, dict[str, int]]:
    """The operations and host reads of one step. A run's first step has some more.

    They depend on the length of a batch's longest sentence, which is typical of the paper here, and not on the
    size of the layers, which is kept small.
    """
    corpus, vectors = workload.synthetic(WORDS)
    text = corpus.splits["train"]
    batches = workload.batches(text, 101, TRAINING.batch_size)
    indices, found = batches[text.lengths[batches].max(1).argsort()[50]], {}
    with stand_in.stand_in() as counts:
        for label in LABELS:
            if label in SYSTEMS:
                task = system_task(label, corpus, HIDDEN, stand_in.DEVICE)
            else:
                make = task_of if label in REPRESENTATIVE else transformer_task
                task = make(label, corpus, vectors, stand_in.DEVICE, "bfloat16", HIDDEN)
            for step in range(2):
                counts.operations = counts.host_reads = 0
                update(task, indices, step, 0, SEED, TRAINING.clip)
            found[label] = asdict(counts)
    return found

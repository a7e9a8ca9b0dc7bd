"""The cases in which GRPO and DPO are held to TRL. With TRL installed, this file records its values for them."""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch
import transformers
from pretrained_models import save_model

RECORDED = Path(__file__).parent / "recorded/trl.json"
PROMPTS, SAMPLES, LIMIT = ["ab", "cdc", "d"], 3, 6
DRAWS = ["a", "abca", "dd", "b", "cab", "aad", "c", "bb", "dcdd"]  # those for the last prompt have equal rewards
CHOSEN, REJECTED = DRAWS[::3], DRAWS[1::3]
GRPO = {  # our settings, and TRL's
    "shao": ({"kl": 0.3}, {"loss_type": "grpo", "beta": 0.3}),
    "dapo": ({"average": "token"}, {"loss_type": "dapo"}),
    "dr": ({"average": "constant", "scale": False}, {"loss_type": "dr_grpo", "scale_rewards": "none"}),
}


def reward(text):
    return text.count("a") ** 0.5


def noise(name, shape, purpose):
    return torch.tensor(np.random.RandomState(zlib.crc32(f"{purpose} {name}".encode())).randn(*shape)).float()


def save(folder):
    """Its weights depend on no library's way of starting them."""
    model = transformers.AutoModelForCausalLM.from_pretrained(save_model(folder, "llama"))
    for name, weight in model.named_parameters():
        weight.data = 0.4 * noise(name, weight.shape, "start") + ("norm" in name)
    model.save_pretrained(folder)
    return folder


def layers(model):
    return {name: weight for name, weight in model.named_parameters() if ".layers." in name}


def move(model, turn):
    """In place of an update, and far enough for the clip to act."""
    for name, weight in layers(model).items():
        weight.data += 0.05 * noise(name, weight.shape, turn)


def values(model, loss):
    """The loss, and the gradient of each weight along a random direction."""
    gradients = torch.autograd.grad(loss, list(layers(model).values()))
    along = (
        gradient * noise(name, gradient.shape, "along") for name, gradient in zip(layers(model), gradients, strict=True)
    )
    return [loss.item(), *(each.sum().item() for each in along)]


def _of_grpo(trl, folder, options, common):
    from datasets import Dataset

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, pad_token="<unk>")

    def drawn(prompts, trainer):
        outputs = [[*tokenizer(text).input_ids, tokenizer.eos_token_id] for text in DRAWS]
        return {"prompt_ids": tokenizer(prompts).input_ids, "completion_ids": outputs, "logprobs": None}

    sizes = {"per_device_train_batch_size": len(DRAWS), "num_generations": SAMPLES, "max_completion_length": LIMIT}
    records = [{"prompt": prompt} for prompt in PROMPTS for _ in range(SAMPLES)]
    trainer = trl.GRPOTrainer(
        str(folder),
        lambda completions, **_: list(map(reward, completions)),
        trl.GRPOConfig(num_iterations=2, use_bias_correction_kl=False, **sizes, **options, **common),
        train_dataset=Dataset.from_list(records),
        processing_class=tokenizer,
        rollout_func=drawn,
    )
    trainer.model.train()
    trainer.current_gradient_accumulation_steps, found = 1, []
    move(trainer.model, 0)
    batch = trainer._generate_and_score_completions(records)
    for turn in (1, 2):
        found.append(values(trainer.model, trainer.compute_loss(trainer.model, batch)))
        move(trainer.model, turn)
    return found


def _of_dpo(trl, folder, common):
    from datasets import Dataset

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, pad_token="<unk>")
    records = Dataset.from_dict({"prompt": PROMPTS, "chosen": CHOSEN, "rejected": REJECTED})
    trainer = trl.DPOTrainer(
        str(folder), args=trl.DPOConfig(beta=0.5, **common), train_dataset=records, processing_class=tokenizer
    )
    batch, found = trainer.data_collator(list(trainer.train_dataset)), []
    for turn in (0, 1):
        found.append(values(trainer.model, trainer.compute_loss(trainer.model, batch)))
        move(trainer.model, turn)
    return found


def record():
    import trl

    with tempfile.TemporaryDirectory() as scratch:
        folder = save(Path(scratch, "model"))
        common = {"output_dir": scratch, "use_cpu": True, "bf16": False, "gradient_checkpointing": False}
        found = {name: _of_grpo(trl, folder, theirs, common) for name, (_, theirs) in GRPO.items()}
        found |= {"dpo": _of_dpo(trl, folder, common), "version": trl.__version__}
    RECORDED.write_text("{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in found.items()) + "\n}\n")


if __name__ == "__main__":
    record()

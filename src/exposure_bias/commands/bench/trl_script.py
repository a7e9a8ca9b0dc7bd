"""Trains with TRL, one step for each line that it reads. It runs where our package is absent."""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl


class TakingTurns(transformers.TrainerCallback):
    def on_step_begin(self, *_: Any, **__: Any) -> None:
        if not sys.stdin.readline():
            sys.exit()
        self.began = time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds, peak = time.perf_counter() - self.began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print("timed", seconds, torch.cuda.max_memory_allocated() or peak, flush=True)


def trainer_for(job: dict[str, Any]) -> Any:
    def opened() -> Any:
        return transformers.AutoModelForCausalLM.from_pretrained(job["model"], dtype=torch.float32)

    def turn(role: str, text: str) -> list[dict[str, str]]:
        return [{"role": role, "content": text}]

    answers = {"SFT": {"completion": "output"}, "DPO": {"chosen": "chosen", "rejected": "rejected"}}
    records = [
        {"prompt": turn("user", record["input"])}
        | {theirs: turn("assistant", record[ours]) for theirs, ours in answers.get(job["trainer"], {}).items()}
        for record in job["records"]
    ]
    more: dict[str, Any] = {}
    if job["lora"]:
        more["peft_config"] = peft.LoraConfig(r=job["lora"], lora_alpha=2 * job["lora"], target_modules="all-linear")
    if job["trainer"] == "GRPO":
        more["reward_funcs"] = lambda completions, **_: [float(len(each[0]["content"])) for each in completions]
    if job["trainer"] == "Distillation":
        more["teacher_model"] = opened()
    config = getattr(trl, f"{job['trainer']}Config")(**job["settings"])
    return getattr(trl, f"{job['trainer']}Trainer")(
        opened(), args=config, train_dataset=datasets.Dataset.from_list(records), callbacks=[TakingTurns()], **more
    )


if __name__ == "__main__":
    trainer_for(json.loads(Path(sys.argv[1]).read_bytes())).train()

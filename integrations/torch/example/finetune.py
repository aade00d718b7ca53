#!/usr/bin/env python3
"""Fine-tunes a GPT-2 with LoRA in bf16 on frit, resumes from half way, and loads the adapter.

It needs transformers, accelerate and peft. It fails unless the resumed run repeats the first one's losses.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import peft
import torch
import torch_frit  # noqa: F401
import transformers

NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SUMS = [f"{NUMBERS[a]} and {NUMBERS[b]} make {NUMBERS[a + b]}." for a in range(10) for b in range(10 - a)]


def pretrained(name: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(name).to("frit")


def train(options: argparse.Namespace, tokenizer: Any, folder: Path, resume_from: Path | None = None) -> Any:
    transformers.set_seed(0)
    lora = peft.LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=32, lora_dropout=0.1, fan_in_fan_out=True)
    trainer = transformers.Trainer(
        model=peft.get_peft_model(pretrained(options.model), lora),
        args=transformers.TrainingArguments(
            folder,
            bf16=True,
            learning_rate=2e-3,
            max_steps=options.steps,
            save_steps=options.steps // 2,
            logging_steps=1,
            disable_tqdm=True,
        ),
        train_dataset=[tokenizer(text) for text in SUMS],
        data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train(resume_from and str(resume_from))
    return trainer


def losses_of(trainer: Any) -> list[float]:
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for checkpoints and the adapter")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="its name, or its folder")
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    if options.steps < 2:
        parser.error("--steps must be at least 2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokenizer.pad_token = tokenizer.eos_token

    first = train(options, tokenizer, options.output / "first")
    losses = losses_of(first)
    print(f"On {first.model.device}, the loss went from {losses[0]:.3f} to {losses[-1]:.3f}.")

    half_way = options.output / "first" / f"checkpoint-{options.steps // 2}"
    resumed = losses_of(train(options, tokenizer, options.output / "resumed", half_way))
    if resumed != losses:
        sys.exit(f"The resumed run had the losses {resumed}, and not {losses}.")
    print(f"Resumed from {half_way.name}, it had the same losses.")

    first.save_model(options.output / "adapter")
    loaded = peft.PeftModel.from_pretrained(pretrained(options.model), options.output / "adapter")
    tokens = tokenizer(SUMS[12], return_tensors="pt").input_ids.to("frit")
    with torch.no_grad(), torch.autocast("frit", torch.bfloat16):
        with loaded.disable_adapter():
            without = loaded(tokens, labels=tokens).loss.item()
        trained, again = (model.eval()(tokens, labels=tokens).loss.item() for model in (first.model, loaded))
    if again != trained:
        sys.exit(f"The loaded adapter gives a loss of {again}, and not {trained}.")
    print(
        f"On {SUMS[12]!r}, the loaded adapter gives a loss of {again:.3f}, against {without:.3f} without it."
    )


if __name__ == "__main__":
    main()

"""frit-gpt2 on distilbert/distilgpt2, against what the transformers library gives."""

import json
import os
import unittest
from pathlib import Path

from programs import DEVICE, run

MODEL = os.environ.get("FRIT_GPT2_MODEL")
RECORD = json.loads(Path(__file__).with_name("distilgpt2.json").read_text(encoding="utf-8"))


@unittest.skipUnless(MODEL, "FRIT_GPT2_MODEL does not name the model's folder")
class Distilgpt2(unittest.TestCase):
    def generate(self, prompt: str, *flags: str) -> str:
        arguments = [
            "--model",
            MODEL,
            "--prompt",
            prompt,
            "--tokens",
            RECORD["new_tokens"],
            "--device",
            DEVICE,
        ]
        return run("frit-gpt2", *arguments, *flags).stdout

    def test_gives_the_same_tokens(self) -> None:
        for case in RECORD["cases"]:
            with self.subTest(case["prompt"]):
                self.assertEqual(self.generate(case["prompt"], "--ids"), case["ids"] + "\n")

    def test_prints_the_same_text(self) -> None:
        for case in RECORD["cases"][0], RECORD["cases"][-1]:
            with self.subTest(case["prompt"]):
                self.assertEqual(self.generate(case["prompt"]), case["text"] + "\n")

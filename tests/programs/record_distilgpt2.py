"""Writes distilgpt2.json from the transformers library. It needs torch and transformers; the tests do not."""

import json
from pathlib import Path

import transformers

MODEL = "distilbert/distilgpt2"
NEW_TOKENS = 32
PROMPTS = [
    "The capital of France is",
    "It's 9:45, and they'd said\n\n  we'll   meet because the",
    "Der Bär aß im Café crème brûlée und",
    "🙂 東京は日本の",
]


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    cases = []
    for prompt in PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)[0].tolist()
        text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        cases.append({"prompt": prompt, "text": text, "ids": " ".join(map(str, ids))})
    record = {"transformers": transformers.__version__, "new_tokens": NEW_TOKENS, "cases": cases}
    text = json.dumps(record, indent=2, ensure_ascii=False) + "\n"
    Path(__file__).with_name("distilgpt2.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

"""Prints the folder that holds a GPT-2 model's files, downloading them first if they are not in the cache."""

import argparse
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

FILES = ("config.json", "vocab.json", "merges.txt", "model.safetensors")


def fetch(model: str, file: str) -> Path:
    cached = try_to_load_from_cache(model, file)
    if isinstance(cached, str):
        return Path(cached)
    print(f"downloading {file} of {model}", file=sys.stderr)
    return Path(hf_hub_download(model, file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="distilbert/distilgpt2")
    model = parser.parse_args().model
    try:
        paths = [fetch(model, file) for file in FILES]
    except Exception as error:  # The hub's client and its HTTP library share no narrower base.
        sys.exit(f"cannot download {model}: {error}")
    print(paths[0].parent)


if __name__ == "__main__":
    main()

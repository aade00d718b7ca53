"""A tiny GPT-2 with seeded weights: it writes its folder, and predicts in plain Python."""

import json
import math
import random
import struct
from pathlib import Path
from typing import Any

Vector = list[float]

WIDTH, HEADS, LAYERS, CONTEXT = 12, 3, 2, 160

VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
ALPHABET = [chr(byte if byte in VISIBLE else 256 + HIDDEN.index(byte)) for byte in range(256)]
MERGES = ["h e", "Ġ t", "t h", "Ġt he", "a a", "aa aa", "Ã ©", "' s", "1 2", "Ġ Ġ", "a 1", "# #"]
# A byte's token is the byte itself.
SPELLINGS = [*ALPHABET, *(merge.replace(" ", "") for merge in MERGES), "<|endoftext|>"]
END = len(SPELLINGS) - 1


def token_of(spelling: str) -> int:
    return SPELLINGS.index(spelling)


def text_of(tokens: list[int]) -> str:
    letters = "".join(SPELLINGS[token] for token in tokens)
    return bytes(map(ALPHABET.index, letters)).decode(errors="replace")


def pack(values: Vector, dtype: str) -> bytes:
    if dtype == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{ {'F32': 'f', 'F16': 'e'}[dtype] }", *values)


def join_safetensors(header: Any, data: bytes) -> bytes:
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def split_safetensors(contents: bytes) -> tuple[Any, bytes]:
    end = 8 + struct.unpack("<Q", contents[:8])[0]
    return json.loads(contents[8:end]), contents[end:]


def dot(a: Vector, b: Vector) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def add(a: Vector, b: Vector) -> Vector:
    return [x + y for x, y in zip(a, b, strict=True)]


def gelu(x: float) -> float:
    return 0.5 * x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


class TinyGpt2:
    def __init__(self, **settings: Any) -> None:
        self.config = {
            "model_type": "gpt2",
            "n_embd": WIDTH,
            "n_head": HEADS,
            "n_layer": LAYERS,
            "n_positions": CONTEXT,
            "n_inner": None,
            "vocab_size": len(SPELLINGS),
            "bos_token_id": END,
            "eos_token_id": END,
        } | settings
        hidden = self.config["n_inner"] or 4 * WIDTH
        self.shapes = {"wte.weight": [len(SPELLINGS), WIDTH], "wpe.weight": [CONTEXT, WIDTH]}
        block = {
            "ln_1": [WIDTH],
            "attn.c_attn": [WIDTH, 3 * WIDTH],
            "attn.c_proj": [WIDTH, WIDTH],
            "ln_2": [WIDTH],
            "mlp.c_fc": [WIDTH, hidden],
            "mlp.c_proj": [hidden, WIDTH],
        }
        layers = {f"h.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in block.items()}
        for name, shape in (layers | {"ln_f": [WIDTH]}).items():
            self.shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        self.head = "wte.weight" if self.config.get("tie_word_embeddings", True) else "lm_head.weight"
        self.shapes[self.head] = self.shapes["wte.weight"]

        # Multiples of 1/64 are exact in f16 and bf16 too. Small biases keep the output varied.
        generator = random.Random(1)
        self.weights = {
            name: [
                generator.randint(-64, 64) / (512 if "bias" in name else 64) for _ in range(math.prod(shape))
            ]
            for name, shape in self.shapes.items()
        }

    def write(self, folder: Path, dtype: str = "F32", prefix: str = "transformer.") -> None:
        header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
        data = b""
        for name, values in self.weights.items():
            start = len(data)
            data += pack(values, dtype)
            key = name if name == "lm_head.weight" else prefix + name
            header[key] = {"dtype": dtype, "shape": self.shapes[name], "data_offsets": [start, len(data)]}
        (folder / "model.safetensors").write_bytes(join_safetensors(header, data))
        (folder / "config.json").write_text(json.dumps(self.config, indent=2))
        (folder / "vocab.json").write_text(json.dumps({word: token for token, word in enumerate(SPELLINGS)}))
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]), encoding="utf-8")

    def row(self, name: str, index: int) -> Vector:
        return self.weights[name][index * WIDTH : (index + 1) * WIDTH]

    def project(self, x: Vector, name: str) -> Vector:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return add([dot(x, weight[column :: len(bias)]) for column in range(len(bias))], bias)

    def normalize(self, x: Vector, name: str) -> Vector:
        centred = [value - sum(x) / WIDTH for value in x]
        deviation = math.sqrt(dot(centred, centred) / WIDTH + self.config.get("layer_norm_epsilon", 1e-5))
        scaled = [
            c / deviation * gain for c, gain in zip(centred, self.weights[f"{name}.weight"], strict=True)
        ]
        return add(scaled, self.weights[f"{name}.bias"])

    def attend(self, history: list[Vector], layer: int) -> Vector:
        """`history` has the query, key and value of each position so far, side by side."""
        size = WIDTH // HEADS
        divisor = math.sqrt(size) if self.config.get("scale_attn_weights", True) else 1
        divisor *= layer + 1 if self.config.get("scale_attn_by_inverse_layer_idx") else 1
        mixed = []
        for start in range(0, WIDTH, size):
            query = history[-1][start : start + size]
            scores = [math.exp(dot(query, past[WIDTH + start :][:size]) / divisor) for past in history]
            for column in range(2 * WIDTH + start, 2 * WIDTH + start + size):
                mixed.append(dot(scores, [past[column] for past in history]) / sum(scores))
        return mixed

    def generate(self, prompt: list[int], count: int) -> list[int]:
        """The prompt and `count` more tokens, without stopping at the end-of-text token."""
        activation = (lambda x: max(x, 0)) if self.config.get("activation_function") == "relu" else gelu
        tokens = list(prompt)
        histories: list[list[Vector]] = [[] for _ in range(LAYERS)]
        for position in range(len(prompt) + count - 1):
            x = add(self.row("wte.weight", tokens[position]), self.row("wpe.weight", position))
            for layer, history in enumerate(histories):
                name = f"h.{layer}"
                history.append(self.project(self.normalize(x, f"{name}.ln_1"), f"{name}.attn.c_attn"))
                x = add(x, self.project(self.attend(history, layer), f"{name}.attn.c_proj"))
                hidden = self.project(self.normalize(x, f"{name}.ln_2"), f"{name}.mlp.c_fc")
                x = add(x, self.project(list(map(activation, hidden)), f"{name}.mlp.c_proj"))
            if position == len(tokens) - 1:
                x = self.normalize(x, "ln_f")
                tokens.append(
                    max(range(len(SPELLINGS)), key=lambda token: dot(x, self.row(self.head, token)))
                )
        return tokens

"""frit-gpt2 on a tiny generated model, whole and damaged."""

import json
import math
import re
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from programs import DEVICE, error_on_a_full_disk, run
from tiny_gpt2 import CONTEXT, END, TinyGpt2, join_safetensors, split_safetensors, text_of, token_of

PROMPT = "Frit"
PROMPT_TOKENS = list(PROMPT.encode())
FILES = ["config.json", "vocab.json", "merges.txt", "model.safetensors"]


class Gpt2Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.use(TinyGpt2())

    def use(self, model: TinyGpt2, **storage: str) -> TinyGpt2:
        model.write(self.folder, **storage)
        return model

    def gpt2(self, prompt: str, tokens: int, *flags: str, status: int = 0) -> CompletedProcess[str]:
        arguments = ["--model", self.folder, "--prompt", prompt, "--tokens", tokens, "--device", DEVICE]
        return run("frit-gpt2", *arguments, *flags, status=status)

    def ids(self, prompt: str, tokens: int) -> list[int]:
        return list(map(int, self.gpt2(prompt, tokens, "--ids").stdout.split()))


class Decoding(Gpt2Case):
    def test_prints_the_prompt_and_its_continuation_as_valid_text(self) -> None:
        expected = self.model.generate(PROMPT_TOKENS, 40)
        self.assertGreater(len(set(expected)), 10, "a model that repeats itself would show little")
        result = self.gpt2(PROMPT, 40)
        self.assertEqual(result.stdout, text_of(expected) + "\n")
        self.assertRegex(result.stderr, r"40 tokens in .* tokens per second")

    def test_a_failed_write_is_an_error(self) -> None:
        error = error_on_a_full_disk("frit-gpt2", "--model", self.folder, "--prompt", PROMPT, "--tokens", 3)
        self.assertEqual(error, "frit-gpt2: cannot write the output: No space left on device\n")

    def test_reads_half_precision_and_names_without_a_prefix(self) -> None:
        for dtype in ("F16", "BF16"):
            with self.subTest(dtype):
                self.use(self.model, dtype=dtype, prefix="")
                self.assertEqual(self.ids(PROMPT, 12), self.model.generate(PROMPT_TOKENS, 12))

    def test_follows_the_configuration(self) -> None:
        settings = {
            "n_inner": 20,
            "activation_function": "relu",
            "layer_norm_epsilon": 0.5,
            "scale_attn_weights": False,
            "scale_attn_by_inverse_layer_idx": True,
            "tie_word_embeddings": False,
        }
        model = self.use(TinyGpt2(**settings))
        self.assertEqual(self.ids(PROMPT, 24), model.generate(PROMPT_TOKENS, 24))

    def test_a_growing_sequence_does_not_compile_for_each_token(self) -> None:
        self.use(TinyGpt2(eos_token_id=None))
        short, long = (int(re.findall(r"(\d+) compiles", self.gpt2(PROMPT, n).stderr)[0]) for n in (70, 120))
        self.assertGreater(short, 0)
        self.assertLessEqual(long - short, 5)

    def test_stops_at_the_end_of_text_token(self) -> None:
        tokens = self.model.generate(PROMPT_TOKENS, 6)
        self.use(TinyGpt2(eos_token_id=tokens[-1]))
        result = self.gpt2(PROMPT, 20)
        self.assertEqual(result.stdout, text_of(tokens[: tokens.index(tokens[-1])]) + "\n")
        self.assertIn("stopped at the end-of-text token", result.stderr)

    def test_stops_when_the_context_is_full(self) -> None:
        result = self.gpt2("x" * (CONTEXT - 2), 2_000_000_000, "--ids")
        expected = self.model.generate([ord("x")] * (CONTEXT - 2), 3)
        self.assertEqual(list(map(int, result.stdout.split())), expected)
        self.assertIn(f"stopped at the context limit of {CONTEXT}", result.stderr)

    def test_an_empty_prompt_starts_a_document(self) -> None:
        self.assertEqual(self.gpt2("", 5).stdout, text_of(self.model.generate([END], 5)[1:]) + "\n")

    def test_rejects_a_prompt_that_it_cannot_use(self) -> None:
        self.use(TinyGpt2(bos_token_id=None))
        for prompt, message in {
            "x"
            * (CONTEXT + 1): f"the prompt has {CONTEXT + 1} tokens, but the model's context holds {CONTEXT}",
            "caf\udce9": "the prompt is not valid UTF-8",
            "": "the prompt is empty, and the model has no start token",
        }.items():
            self.assertIn(message, self.gpt2(prompt, 1, status=1).stderr)


class Tokenizing(Gpt2Case):
    def test_splits_words_and_merges_by_rank(self) -> None:
        for prompt, spellings in {
            "the the": "t he Ġthe",  # "h e" comes before "t h".
            "aaaaaaa": "aaaa aa a",
            "a12": "a 12",  # "a 1" never applies: letters and digits are separate words.
            "it's 's": "i t 's Ġ ' s",
            "a   the  ": "a ĠĠ Ġthe ĠĠ",  # The last space of a run goes with the next word.
            "é\n日": "Ã© Ċ æ Ĺ ¥",
            "##<|endoftext|>he": "## <|endoftext|> he",
        }.items():
            with self.subTest(prompt):
                self.assertEqual(self.ids(prompt, 0), list(map(token_of, spellings.split())))

    def test_reads_files_as_windows_saves_them(self) -> None:
        for name in FILES[:3]:
            path = self.folder / name
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
        self.assertEqual(self.ids(" the", 0), [token_of("Ġthe")])


class Damage(Gpt2Case):
    def check(self, name: str, message: str, damage: Callable[[bytes], bytes | None]) -> None:
        """Replaces a file with its damaged contents, or with nothing, and expects an error that names it."""
        path = self.folder / name
        original = path.read_bytes()
        path.unlink()
        if (damaged := damage(original)) is not None:
            path.write_bytes(damaged)
        with self.subTest(f"{name}: {message}"):
            errors = self.gpt2(PROMPT, 1, status=1).stderr
            self.assertIn(f"{path}: ", errors)
            self.assertIn(message, errors)
        path.write_bytes(original)

    def check_json(self, name: str, message: str, changes: dict[str, Any]) -> None:
        self.check(name, message, lambda text: json.dumps(json.loads(text) | changes).encode())

    def check_tensor(self, message: str, changes: dict[str, Any]) -> None:
        def damage(contents: bytes) -> bytes:
            header, data = split_safetensors(contents)
            header["transformer.wte.weight"] |= changes
            return join_safetensors(header, data)

        self.check("model.safetensors", message, damage)

    def test_a_missing_folder(self) -> None:
        errors = run("frit-gpt2", "--model", self.folder / "absent", status=1).stderr
        self.assertIn("absent: no such folder", errors)

    def test_any_file(self) -> None:
        for name in FILES:
            self.check(name, "no such file", lambda _: None)
            self.check(name, "the file is empty", lambda _: b"")
            self.check(name, "Git LFS pointer", lambda _: b"version https://git-lfs.github.com/spec/v1\n")
            self.check(name, "", lambda contents: contents[: len(contents) // 2])
            self.check(name, "", lambda contents: contents[:5])
            self.check(name, "", lambda _: b"<!DOCTYPE html><title>Not found</title>")

    def test_configuration(self) -> None:
        self.check("config.json", "expected a JSON object", lambda _: b"[]")
        self.check("config.json", "UTF-16", lambda text: text.decode().encode("utf-16"))
        self.check_json("config.json", "`n_layer` is missing", {"n_layer": None})
        self.check_json("config.json", "`n_head` must be a whole number from 1", {"n_head": 0})
        self.check_json("config.json", "`n_embd` must be a number", {"n_embd": "12"})
        self.check_json("config.json", "not a multiple of `n_head` (5)", {"n_head": 5})
        self.check_json("config.json", "`model_type` is 'llama'", {"model_type": "llama"})
        self.check_json("config.json", "`activation_function` is 'swish'", {"activation_function": "swish"})

    def test_vocabulary(self) -> None:
        self.check_json("vocab.json", "the id of 'a' must be a whole number below", {"a": END + 1})
        self.check_json("vocab.json", "the id of 'a' must be a whole number below", {"a": -1})
        self.check_json("vocab.json", "shares its id", {"a": ord("b")})
        self.check("vocab.json", "byte 97 ('a') has no token", lambda text: text.replace(b'"a"', b'"<a>"'))

    def test_merges(self) -> None:
        self.check("merges.txt", "line 2: expected 2 tokens", lambda text: text.replace(b"h e", b"he"))
        self.check(
            "merges.txt", "line 2: 'hx' is not in vocab.json", lambda text: text.replace(b"h e", b"h x")
        )
        self.check(
            "merges.txt", "lines are missing: none makes '##'", lambda text: text.removesuffix(b"# #\n")
        )

    def test_weights(self) -> None:
        self.check_tensor("is I32; use F32, F16 or BF16", {"dtype": "I32"})
        self.check_tensor("elements of F16", {"dtype": "F16"})
        self.check_tensor("has shape [1,2], but config.json implies", {"shape": [1, 2]})
        self.check_tensor("lacks a valid dtype, shape or data_offsets", {"data_offsets": [0]})
        self.check_tensor("cut short or damaged", {"data_offsets": [0, 2**64 - 1]})
        self.check_tensor("cut short or damaged", {"data_offsets": [8, 4]})
        name = "model.safetensors"
        self.check(name, "but its data has", lambda contents: contents + b"\0")
        self.check(name, "invalid JSON", lambda contents: contents.replace(b"{", b"(", 1))
        self.check(
            name, "no tensor `transformer.ln_f.bias`", lambda contents: contents.replace(b"f.bias", b"f.base")
        )

    def test_weights_that_are_not_numbers(self) -> None:
        self.model.weights["ln_f.bias"][0] = math.nan
        self.use(self.model)
        self.assertIn("model.safetensors: damaged", self.gpt2(PROMPT, 1, status=1).stderr)

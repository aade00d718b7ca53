"""Unchanged models against the CPU device, with no fallback."""

import pytest
import torch
from helpers import assert_as_on_cpu
from networks import ResNet18
from torch import nn

transformers = pytest.importorskip("transformers")

SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


def published(load, name, *arguments):
    try:
        return load(name, *arguments)
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


def greedy(model, inputs):
    return model.generate(**inputs, max_new_tokens=12, do_sample=False, pad_token_id=0)


def test_distilgpt2_generates():
    name = "distilbert/distilgpt2"
    prompt = published(transformers.AutoTokenizer.from_pretrained, name)(
        "Once upon a time", return_tensors="pt"
    )
    assert_as_on_cpu(greedy, published(transformers.AutoModelForCausalLM.from_pretrained, name), dict(prompt))


def test_llama_generates_for_a_padded_batch():
    config = transformers.LlamaConfig(**SMALL, vocab_size=200, num_key_value_heads=2, initializer_range=0.5)
    inputs = {"input_ids": torch.randint(3, 200, (2, 6)), "attention_mask": torch.ones(2, 6).triu().long()}
    assert_as_on_cpu(greedy, transformers.LlamaForCausalLM(config).eval(), inputs)


def test_minilm_embeds():
    @torch.no_grad()
    def embed(model, inputs):
        mask = inputs["attention_mask"][..., None]
        return nn.functional.normalize((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = published(transformers.AutoTokenizer.from_pretrained, name)
    inputs = tokenizer(
        ["A short one.", "Ops are queued, fused and then run."], padding=True, return_tensors="pt"
    )
    assert_as_on_cpu(embed, published(transformers.AutoModel.from_pretrained, name), dict(inputs))


def test_resnet18_classifies():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = ResNet18().eval()
    model.load_state_dict(load_file(published(hf_hub_download, "timm/resnet18.a1_in1k", "model.safetensors")))
    classify = torch.inference_mode()(lambda model, images: model(images))
    assert_as_on_cpu(classify, model, torch.randn(2, 3, 224, 224), tolerance=1e-4)


def test_t5_searches_with_beams():
    config = transformers.T5Config(vocab_size=99, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4)
    model = transformers.T5ForConditionalGeneration(config).eval()
    options = {"num_beams": 3, "max_new_tokens": 5, "repetition_penalty": 5.0, "decoder_start_token_id": 0}
    assert_as_on_cpu(lambda model, x: model.generate(x, **options), model, torch.randint(2, 99, (2, 7)))


def with_gradients(model, x):
    output = model(x)
    output = output if isinstance(output, torch.Tensor) else output[0]
    (output * torch.arange(output.numel(), device=x.device).cos().view(output.shape)).mean().backward()
    return output.detach(), [parameter.grad for parameter in model.parameters()]


def decoder():
    return nn.Sequential(
        *(nn.Conv2d(4, 4, 3, padding=1, groups=4, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.SiLU()),
        *(nn.Upsample(scale_factor=2, mode="bilinear"), nn.InstanceNorm2d(4, affine=True), nn.PReLU()),
        *(nn.ConvTranspose2d(4, 8, 4, 2, 1), nn.Hardswish(), nn.PixelShuffle(2), nn.AvgPool2d(3, 2, 1)),
    )


def bottlenecks():
    """Wide enough for its channels to be interleaved."""
    return nn.Sequential(
        *(nn.Conv2d(3, 24, 5, 2, 2), nn.BatchNorm2d(24), nn.Hardswish(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(24, 40, 1), nn.Conv2d(40, 40, 3, padding=1, groups=40), nn.GroupNorm(4, 40), nn.GELU()),
        *(nn.Conv2d(40, 17, 3, 2, 1), nn.ConvTranspose2d(17, 16, (9, 4), 4, (3, 0)), nn.AvgPool2d(2)),
    )


OTHERS = {
    "bottlenecks": lambda: (bottlenecks(), torch.randn(2, 3, 29, 23)),
    "bottlenecks_channels_last": lambda: (
        bottlenecks().to(memory_format=torch.channels_last),
        torch.randn(2, 3, 29, 23).contiguous(memory_format=torch.channels_last),
    ),
    "lstm": lambda: (nn.LSTM(4, 6, num_layers=2, bidirectional=True), torch.randn(3, 2, 4)),
    "gru": lambda: (nn.GRU(4, 6), torch.randn(3, 2, 4)),
    "bags": lambda: (nn.EmbeddingBag(20, 4, padding_idx=3), torch.randint(20, (5, 6))),
    "decoder": lambda: (decoder(), torch.randn(2, 4, 5, 5)),
    "vit": lambda: (
        transformers.ViTModel(transformers.ViTConfig(**SMALL, image_size=16, patch_size=4)),
        torch.randn(2, 3, 16, 16),
    ),
    "mixtral": lambda: (
        transformers.MixtralModel(transformers.MixtralConfig(**SMALL, vocab_size=50, num_key_value_heads=2)),
        torch.randint(50, (2, 5)),
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_forward_and_backward(name):
    assert_as_on_cpu(with_gradients, *OTHERS[name](), tolerance=1e-4)

"""What unchanged PyTorch code becomes: its values, its launches and its memory."""

import pytest
import torch
from helpers import assert_as_on_cpu, moved, run_python
from torch.nn import functional

attend = functional.scaled_dot_product_attention


def launches(function, *arguments):
    arguments = moved(arguments, "frit")
    torch.frit.synchronize()
    before = torch.frit.stats()["kernels_launched"]
    _held = function(*arguments)
    torch.frit.synchronize()
    return torch.frit.stats()["kernels_launched"] - before


def masked_and_merged(query, key, value):
    scores = query @ key.mT / 4
    scores = scores.masked_fill(torch.ones(scores.shape[-2:], device=query.device).tril() == 0, -torch.inf)
    return (scores.softmax(-1) @ value).transpose(1, 2).contiguous()


def in_place(query, key, value):
    scores = query @ key.mT
    scores *= 0.25
    scores += torch.full(scores.shape[-2:], -torch.inf, device=query.device).triu(1)
    return scores.softmax(-1) @ value


def soft_capped(query, key, value):
    scores = (torch.einsum("bhid,bhjd->bhij", query, key) / 9).tanh() * 9
    return torch.einsum("bhij,bhjd->bihd", scores.softmax(-1), value)


ATTENTIONS = {
    "causal": lambda *heads: attend(*heads, is_causal=True),
    "fewer queries": lambda query, *rest: attend(query[:, :, :30], *rest, is_causal=True),
    "one query": lambda query, *rest: attend(query[:, :, :1], *rest),
    "grouped": lambda query, key, value: attend(query, key[:, :2], value[:, :2], enable_gqa=True),
    "no batch": lambda *heads: attend(*(x[0] for x in heads), is_causal=True),
    "masked and merged": masked_and_merged,
    "in place": in_place,
    "soft cap": soft_capped,
}


def heads(dtype=torch.float32):
    return [torch.randn(2, 70, 4, 16).to(dtype).transpose(1, 2) for _ in range(3)]


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_is_one_launch(name):
    assert_as_on_cpu(ATTENTIONS[name], *heads())
    assert launches(ATTENTIONS[name], *heads()) == 1
    assert launches(ATTENTIONS[name], *heads(torch.bfloat16)) == 1


def test_dropout_stays_in_the_kernel():
    assert launches(lambda *inputs: attend(*inputs, dropout_p=0.25), *heads()) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("options", [{"is_causal": True}, {"enable_gqa": True}, {"attn_mask": None}])
def test_gradients_come_from_the_log_sum_exp(options, dtype):
    mask = torch.rand(2, 1, 70, 70) > 0.5
    mask[0, 0, 3] = False

    def gradients(mask, *inputs):
        query, key, value = (x.requires_grad_() for x in inputs)
        shared = (key[:, :2], value[:, :2]) if "enable_gqa" in options else (key, value)
        output = attend(
            query, *shared, **(options | {"attn_mask": mask} if "attn_mask" in options else options)
        )
        return torch.autograd.grad(output, inputs, output.detach())

    assert_as_on_cpu(gradients, mask, *heads(dtype), tolerance=1e-5 if dtype == torch.float32 else 5e-2)


def test_attention_takes_memory_in_proportion_to_its_length():
    peak = run_python("""
        import torch, torch_frit
        inputs = [torch.randn(1, 2, 4096, 16).to("frit").requires_grad_() for _ in range(3)]
        output = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        output.backward(output.detach())
        torch.frit.synchronize()
        print(torch.frit.max_memory_allocated() / output.nbytes)
    """)
    # The scores would be 256 times the output.
    assert float(peak) < 16


def test_cat_and_pad_fuse_with_their_readers():
    def rotary(x, cosines, sines):
        return x * cosines + torch.cat((-x[..., 8:], x[..., :8]), -1) * sines

    def stencil(x):
        padded = functional.pad(x, (1, 1, 1, 1))
        return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x

    for function, *arguments in (rotary, heads()[0], *torch.randn(2, 70, 16)), (stencil, torch.randn(30, 50)):
        assert_as_on_cpu(function, *arguments)
        assert launches(function, *arguments) == 1


@pytest.mark.parametrize("foreach", [False, True])
def test_an_optimiser_step_on_small_tensors_shares_its_launches(foreach):
    weights = [torch.randn(3 + i, 1 + i % 7).to("frit").requires_grad_() for i in range(60)]
    for weight in weights:
        weight.grad = torch.randn(weight.shape).to("frit")
    optimizer = torch.optim.AdamW(weights, foreach=foreach)
    optimizer.step()
    # So many ops may take two windows, and the tensors at the cut then have kernels of their own.
    assert launches(optimizer.step) <= 6

"""Bad indices: those from the host raise at the call, and those that the device computed at the next wait."""

import copy

import pytest
import torch
import torch_frit
from networks import Transformer
from torch.nn import functional

# Each takes a [3, 4] matrix and two indices, and fails for a 7 among them.
CALLS = {
    "embedding": lambda x, i: functional.embedding(i, x),
    "embedding_renorm": lambda x, i: functional.embedding(i, x, max_norm=1.0),
    "embedding_bag": lambda x, i: functional.embedding_bag(i[None], x),
    "nll_loss": lambda x, i: functional.cross_entropy(x[:2], i),
    "nll_loss2d": lambda x, i: functional.nll_loss(x[None, :, None, :2], i[None, None]),
    "gather": lambda x, i: x.gather(1, i[None]),
    "index_select": lambda x, i: x.index_select(0, i),
    "index": lambda x, i: x[i * 0, i],
    "take": lambda x, i: x[0].take(i),
    "index_put": lambda x, i: x.index_put_((i,), x[:2] + 1),
    "put": lambda x, i: x[0].put_(i, x[1, :2]),
    "scatter": lambda x, i: x.scatter_(1, i[None], 5.0),
    "scatter_add": lambda x, i: x.scatter_add_(1, i[None], x + 1),
    "scatter_reduce": lambda x, i: x.scatter_reduce_(1, i[None], x + 1, "amax"),
    "index_add": lambda x, i: x.index_add_(0, i, x[:2] + 1),
    "index_copy": lambda x, i: x.index_copy_(0, i, x[:2] + 1),
    "index_fill": lambda x, i: x.index_fill_(0, i, 5.0),
    "max_unpool2d": lambda x, i: functional.max_unpool2d(
        x[None, :1, :2], i[None, None], (1, 2), output_size=(1, 4)
    ),
}

# Ways from a [2, 3] tensor on the host, whose last column holds the indices, to a vector on the device.
JOURNEYS = {
    "a view": lambda ids: ids.to("frit")[:, 2],
    "a copy": lambda ids: ids.to("frit")[:, 2].contiguous(),
    "a cast": lambda ids: ids.to(torch.int16).to("frit").long()[:, 2],
    "a write": lambda ids: torch.zeros(2, 2, dtype=torch.long, device="frit")[:, 0].copy_(ids[:, 2]),
    "cat and pad": lambda ids: functional.pad(torch.cat([*ids.to("frit")[:, 2:]]), (1, 0))[1:],
    "a selection": lambda ids: ids.to("frit")[:, 2][torch.tensor([1, 0])],
    "a mask": lambda ids: ids.to("frit")[:, 2].masked_fill(torch.tensor([True, False], device="frit"), 0),
    "a large upload": lambda ids: ids[:, 2].repeat(300_000).to("frit")[:2],
}


def matrix():
    return torch.arange(12.0).view(3, 4).to("frit")


def computed(values):
    """Indices that the host has never seen."""
    return torch.tensor(values, device="frit").float().long()


@pytest.mark.parametrize("name", CALLS)
def test_an_index_from_the_host_raises_at_the_call(name):
    x = matrix()
    with pytest.raises(torch_frit.BadIndexError, match=f"{name}.*index 7 is out of range") as error:
        CALLS[name](x, torch.tensor([1, 7], device="frit"))
    assert isinstance(error.value, IndexError) and isinstance(error.value, RuntimeError)
    assert torch.equal(x, matrix())
    CALLS[name](x, torch.tensor([1, 2], device="frit")).cpu()


@pytest.mark.parametrize("name", CALLS)
def test_a_computed_index_is_reported_under_the_name_of_torch(name):
    result = CALLS[name](matrix(), computed([1, 7]))
    with pytest.raises(RuntimeError, match=f"^_?{name}.*out of range"):
        result.cpu()


@pytest.mark.parametrize("journey", JOURNEYS)
def test_an_index_is_followed_through_copies(journey):
    with pytest.raises(IndexError, match="index 7"):
        functional.embedding(JOURNEYS[journey](torch.tensor([[0, 0, 1], [0, 0, 7]])), matrix())


@pytest.mark.parametrize("journey", JOURNEYS)
def test_judging_good_indices_waits_for_nothing(journey):
    x = matrix()
    # The other columns would be out of range.
    index = JOURNEYS[journey](
        torch.tensor([[0, 0, 1], [0, 0, 2]] if journey == "a cast" else [[9, -5, 1], [9, 8, 2]])
    )
    before = torch.frit.stats()["ops"]
    rows = functional.embedding(index, x)
    assert torch.frit.stats()["ops"] == before
    assert rows.shape == (2, 4)


@pytest.mark.parametrize("ignored", [-100, 255])
def test_an_ignored_class_is_not_suspect(ignored):
    labels = functional.pad(torch.tensor([0, ignored], device="frit"), (0, 1), value=ignored)
    before = torch.frit.stats()["ops"]
    loss = functional.cross_entropy(matrix(), labels, ignore_index=ignored)
    assert torch.frit.stats()["ops"] == before
    assert loss.isfinite()
    with pytest.raises(IndexError, match="index -2"):
        functional.cross_entropy(
            matrix(), torch.tensor([-2, ignored, 1], device="frit"), ignore_index=ignored
        )


def test_the_verdict_is_on_the_values_as_they_are_now():
    index = torch.tensor([-1, 7], device="frit")
    index.masked_fill_(index == 7, 2)
    assert matrix()[index, 0].tolist() == [8, 8]
    index.view(torch.float64).zero_()
    assert matrix()[index, 1].tolist() == [1, 1]


def test_one_bad_sample_leaves_training_unharmed():
    model = Transformer()
    batches = [model.batch(2) for _ in range(3)]
    bad_token, bad_label = copy.deepcopy(batches[:2])
    bad_token[0][1, 5] = bad_label[1][9] = 96

    def train(batches):
        trained = copy.deepcopy(model).to("frit")
        optimizer = torch.optim.AdamW(trained.parameters())
        skipped = 0
        for tokens, labels in batches:
            try:
                optimizer.zero_grad()
                functional.cross_entropy(trained(tokens.to("frit")), labels.to("frit")).backward()
                optimizer.step()
            except IndexError:
                skipped += 1
        return skipped, {name: value.cpu() for name, value in trained.state_dict().items()}

    skipped, weights = train([batches[0], bad_token, batches[1], bad_label, batches[2]])
    assert skipped == 2
    torch.testing.assert_close(weights, train(batches)[1])


@pytest.mark.parametrize("weighted", [False, True])
def test_a_computed_class_is_reported_when_only_gradients_need_it(weighted):
    logits = matrix().requires_grad_()
    weight = torch.ones(4, device="frit") if weighted else None
    functional.cross_entropy(logits, computed([0, 77, 1]), weight, reduction="sum").backward()
    torch.optim.SGD([logits], lr=0.1).step()
    with pytest.raises(RuntimeError, match=r"nll_loss.*index 77"):
        torch.frit.synchronize()


def test_a_computed_index_fails_its_result_alone():
    x = matrix()
    bad, good = x[computed([7])], x + 1
    assert good[0].tolist() == [1, 2, 3, 4]
    with pytest.raises(RuntimeError, match="index 7 is out of range"):
        bad.cpu()

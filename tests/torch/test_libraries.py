"""transformers, accelerate, peft, safetensors and Lightning, as they are released."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest
import torch
from helpers import run_python
from torch import nn

transformers, peft, lightning = map(pytest.importorskip, ["transformers", "peft", "lightning"])

EXAMPLE = Path(__file__).resolve().parents[2] / "integrations/torch/example/finetune.py"
TOKENS = torch.arange(64).view(8, 8)


@pytest.fixture
def saved(tmp_path):
    """The folder of a small GPT-2 without dropout."""
    sizes = {"n_layer": 1, "n_embd": 32, "n_head": 2, "vocab_size": 64, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.GPT2Config(**sizes, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def load(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


@pytest.mark.parametrize("device_map", [None, "frit", "frit:0", "auto", {"": 0}], ids=str)
def test_a_pretrained_model_trains(saved, device_map):
    def gradients(model):
        tokens = TOKENS.to(model.device)
        model.train()(tokens, labels=tokens).loss.backward()
        return [parameter.grad.cpu() for parameter in model.parameters()]

    model = load(saved, device_map=device_map) if device_map else load(saved).to("frit")
    assert model.device.type == "frit"
    torch.testing.assert_close(gradients(model), gradients(load(saved)))


def test_trainer_runs_where_the_model_is(saved, tmp_path):
    def train(device, **options):
        arguments = transformers.TrainingArguments(
            tmp_path, max_steps=3, logging_steps=1, save_strategy="no", **options
        )
        data = [{"input_ids": row, "labels": row} for row in TOKENS]
        trainer = transformers.Trainer(load(saved).to(device), arguments, train_dataset=data)
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history[:3]]
        return trainer.model.device.type, [*losses, trainer.evaluate(data)["eval_loss"]]

    _, expected = train("cpu", use_cpu=True)
    for device, options, used in [("cpu", {}, "cpu"), ("frit", {}, "frit"), ("cpu", {"bf16": True}, "frit")]:
        assert train(device, **options) == (used, pytest.approx(expected, abs=1e-2 if options else 1e-4))


@pytest.mark.parametrize("device", ["cpu", "frit"])
def test_an_adapter_loads_beside_its_model(saved, tmp_path, device):
    config = peft.LoraConfig(init_lora_weights=False, fan_in_fan_out=True)
    trained = peft.get_peft_model(load(saved), config).eval()
    trained.save_pretrained(tmp_path / "adapter")
    loaded = peft.PeftModel.from_pretrained(load(saved).to(device), tmp_path / "adapter")
    assert {parameter.device.type for parameter in loaded.parameters()} == {device}
    torch.testing.assert_close(loaded(TOKENS.to(device)).logits.cpu(), trained(TOKENS).logits)


def test_safetensors_saves_and_loads(tmp_path):
    import safetensors.torch

    tensors = {"a": torch.randn(3, 4), "b": torch.arange(5), "c": torch.randn(2).bfloat16()}
    file = tmp_path / "tensors.safetensors"
    safetensors.torch.save_file({name: x.frit() for name, x in tensors.items()}, file, {"from": "frit"})
    loaded = safetensors.torch.load_file(file, device="frit")
    assert all(x.is_frit for x in loaded.values())
    torch.testing.assert_close(loaded, tensors, check_device=False)
    with safetensors.safe_open(file, framework="pt", device="frit:0") as opened:
        assert isinstance(opened, safetensors.safe_open)
        assert (opened.metadata(), opened.get_slice("a").get_shape()) == ({"from": "frit"}, [3, 4])
        assert torch.equal(opened.get_slice("a")[1:, :2], tensors["a"][1:, :2].frit())
    with pytest.raises(safetensors.SafetensorError, match="abacus"):
        safetensors.torch.load_file(file, device="abacus")


def test_the_order_of_imports_does_not_matter_and_none_is_forced(tmp_path):
    program = f"""
        import sys
        from safetensors import safe_open
        from safetensors.torch import save_file
        import torch, torch_frit
        print({{"torch._dynamo", "transformers", "lightning"}} & set(sys.modules))
        save_file({{"x": torch.ones(1)}}, "{tmp_path}/x")
        print(safe_open("{tmp_path}/x", "pt", "frit").get_tensor("x").device)
    """
    assert run_python(program).splitlines() == ["set()", "frit:0"]


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.seen = nn.Linear(8, 1), set()

    def training_step(self, batch):
        y = self.layer(batch)
        self.seen.add((y.device.type, y.dtype))
        return (y - 1).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore:.*num_workers")
@pytest.mark.parametrize(("precision", "dtype"), [("32-true", torch.float32), ("bf16-mixed", torch.bfloat16)])
def test_lightning_trains(precision, dtype):
    batches = torch.utils.data.DataLoader(torch.randn(16, 8), batch_size=4)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}

    def weights(accelerator):
        model = Regression()
        lightning.Trainer(accelerator=accelerator, precision=precision, max_epochs=2, **quiet).fit(
            model, batches
        )
        assert model.seen == {(accelerator, dtype)}
        return model.state_dict()

    tolerance = torch.finfo(dtype).eps * 4
    torch.testing.assert_close(weights("frit"), weights("cpu"), atol=tolerance, rtol=tolerance)


def test_fabric_and_lightnings_test_for_a_lack_of_memory():
    from lightning.pytorch.utilities.memory import is_oom_error

    fabric = lightning.Fabric(accelerator="frit", precision="bf16-mixed")
    with fabric.autocast():
        y = fabric.to_device(torch.ones(2, 2)) @ fabric.to_device(torch.ones(2, 2))
    assert (y.device.type, y.dtype) == ("frit", torch.bfloat16)
    with pytest.raises(ValueError, match=r"frit devices \[7\]"):
        lightning.Fabric(accelerator="frit", devices=[7])
    with pytest.raises(RuntimeError) as caught:
        torch.empty(1 << 50, device="frit").cpu()
    assert is_oom_error(caught.value)


@pytest.mark.skipif(
    not os.environ.get("FRIT_GPT2_MODEL"), reason="FRIT_GPT2_MODEL does not name the model's folder"
)
def test_the_example_fine_tunes_resumes_and_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "argv", ["finetune", str(tmp_path), "--steps=6", "--model", os.environ["FRIT_GPT2_MODEL"]]
    )
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    output = capsys.readouterr().out
    assert "On frit:0" in output
    adapted, plain = map(float, re.search(r"loss of (\S+), against (\S+) without", output).groups())
    assert adapted < plain - 0.2

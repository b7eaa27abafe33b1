"""Whole networks under torch.compile, with fallback off, against eager PyTorch."""

import copy

import pytest
import timm
import torch
import torchvision
import transformers

import braze.torch
from bench.models.networks import calibrated, seeded
from examples.fine_tuning import classify
from torch_comparison import (  # noqa: F401
    assert_near,
    compiled,
    fresh_compiler,
    ops_that_ran,
    with_gradients,
)


def torchvision_model(name):
    return lambda: torchvision.models.get_model(name, num_classes=10)


def timm_model(name, **settings):
    return lambda: timm.create_model(name, num_classes=10, **settings)


IMAGE_MODELS = {
    "resnet18": torchvision_model("resnet18"),
    "mobilenet_v3": torchvision_model("mobilenet_v3_small"),
    "shufflenet": torchvision_model("shufflenet_v2_x0_5"),
    "squeezenet": torchvision_model("squeezenet1_1"),
    "alexnet": torchvision_model("alexnet"),
    "regnet": timm_model("regnety_002"),
    "convnext": timm_model("convnext_atto", depths=(1, 1, 2, 1), ls_init_value=0.5),
    "efficientnet": timm_model("test_efficientnet_gn"),
    "vit": timm_model("vit_tiny_patch16_224", img_size=64, depth=3),
    "swin": timm_model(
        "swin_tiny_patch4_window7_224", img_size=64, window_size=4, depths=(2, 2), num_heads=(3, 6)
    ),
}

SIZES = {"vocab_size": 200, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT_MODELS = {
    "bert": ("AutoModelForMaskedLM", {"intermediate_size": 96}),
    "distilbert": ("AutoModelForSequenceClassification", {"hidden_dim": 96}),
    "gpt2": ("AutoModelForCausalLM", {"bos_token_id": 0, "eos_token_id": 0}),
    "llama": ("AutoModelForCausalLM", {"intermediate_size": 96, "num_key_value_heads": 2}),
    "t5": ("AutoModelForSeq2SeqLM", {"d_ff": 96, "d_kv": 16, "num_decoder_layers": 2}),
}


def check_training(model, call, inputs_of):
    """The gradients must be about as near to a run in f64 as eager's are."""
    exact = copy.deepcopy(model).double()
    ours = compiled(call)
    # Rounding may put an activation on the other side of a ReLU's kink.
    least = 1e-2 if any(isinstance(layer, torch.nn.ReLU) for layer in model.modules()) else 1e-4
    for batch in (5, 3):
        inputs = inputs_of(batch)
        for each in inputs:
            torch._dynamo.mark_dynamic(each, 0)
        wide = [each.double() if each.is_floating_point() else each for each in inputs]
        runs = [
            with_gradients(function, [module, *given], list(module.parameters()))
            for function, module, given in [
                (ours, model, inputs),
                (call, model, inputs),
                (call, exact, wide),
            ]
        ]
        assert_near(runs[0][0], runs[1][0])
        found, eager, best = (torch.cat([each.flatten() for each in run[1:]]) for run in runs)
        assert (found - eager).norm() <= least * eager.norm() or (found - best).norm() <= 2 * (
            eager - best
        ).norm()
    assert braze.torch.report()["compilations"] == 2
    assert ops_that_ran("pytorch") <= {"aten.bernoulli.p", "aten.copy_.default"}
    assert not ops_that_ran("interpreted")


@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_an_image_model_has_eagers_outputs_and_gradients(name):
    model = calibrated(seeded(IMAGE_MODELS[name]), (1, 3, 64, 64)).train()
    check_training(model, lambda model, x: model(x), lambda batch: [torch.randn(batch, 3, 64, 64)])
    x = torch.randn(1, 3, 64, 64)
    with torch.no_grad():
        assert_near(compiled(model.eval(), freeze=True)(x), model(x), 5e-4)


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_a_transformer_has_eagers_outputs_and_gradients(name):
    kind, settings = TEXT_MODELS[name]
    config = transformers.AutoConfig.for_model(name, use_cache=False, **SIZES | settings)
    model = seeded(lambda: getattr(transformers, kind).from_config(config)).train()

    def call(model, ids, mask):
        targets = {"decoder_input_ids": ids[:, :5]} if name == "t5" else {}
        return model(input_ids=ids, attention_mask=mask, **targets).logits

    def padded(batch):
        lengths = 11 - 2 * torch.arange(batch)[:, None]
        return [torch.randint(200, (batch, 11)), (torch.arange(11) < lengths).long()]

    check_training(model, call, padded)


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_generate_gives_the_same_tokens(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        "The tallest mountain", return_tensors="pt"
    )
    wanted = model.generate(**prompt, max_new_tokens=12, do_sample=False)
    model.forward = compiled(model.forward, dynamic=True)
    assert model.generate(**prompt, max_new_tokens=12, do_sample=False).tolist() == wanted.tolist()
    assert 1 <= braze.torch.report()["compilations"] <= 3


def test_fine_tuning_follows_eagers_losses():
    wanted = list(classify.Trainer(lambda model: model).train(50))
    trainer = classify.Trainer(lambda model: compiled(model, dynamic=True))
    torch.testing.assert_close(list(trainer.train(50)), wanted, rtol=1e-2, atol=1e-4)
    assert wanted[-1] < wanted[0] / 3
    assert braze.torch.report()["compilations"] == 2
    assert trainer.classify("Will it snow tonight?") == "weather"

"""A pretrained language model in the forms that people run it in, made on first use."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.models.files import Inputs, cached, normal
from bench.models.networks import cache_names, export_decoder

HUB_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def in_f32() -> Path:
    """From torch.onnx.export."""

    def write(path: Path) -> None:
        import torch
        from transformers import AutoModelForCausalLM

        model = AutoModelForCausalLM.from_pretrained(
            HUB_NAME, dtype=torch.float32, attn_implementation="eager"
        )
        config = model.config
        cache = (2, config.num_key_value_heads, 5, config.head_dim)
        # torch.export takes a size of 1 in its example for a constant.
        example: Inputs = {
            "input_ids": np.ones((2, 3), np.int64),
            "attention_mask": np.ones((2, 8), np.int64),
            **normal(**dict.fromkeys(cache_names("past", config.num_hidden_layers), cache)),
        }
        export_decoder(model, path, example, dynamo=True)

    return cached("smollm2-f32", write)


def quantize_in_blocks(source: Path, path: Path, form: str) -> None:
    """4-bit weights in blocks of 32, as DequantizeLinear ("QDQ") or MatMulNBits ("QOperator")."""
    import onnx
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), block_size=32, is_symmetric=True, quant_format=QuantFormat[form]
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def in_blocks() -> Path:
    return cached("smollm2-blocks", lambda path: quantize_in_blocks(in_f32(), path, "QDQ"))


def build_with_genai(source: str, folder: Path, *options: str) -> None:
    """The model builder of onnxruntime-genai, on a model of the hub or a folder."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4"]
        command += ["-i" if Path(source).is_dir() else "-m", source, "-o", str(folder)]
        command += ["-e", "cpu", "-c", scratch, "--extra_options", "hf_token=false", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def from_genai() -> Path:
    folder = cached("smollm2-int4", lambda path: build_with_genai(HUB_NAME, path), suffix="")
    return folder / "model.onnx"


def as_gguf() -> Path:
    """Q4_0 throughout, with the tied embedding too, so that it has the bytes of the int4 model."""

    def write(path: Path) -> None:
        import gguf
        import torch
        from transformers import AutoModelForCausalLM

        model = AutoModelForCausalLM.from_pretrained(HUB_NAME, dtype=torch.float32)
        config = model.config
        writer = gguf.GGUFWriter(path, "llama")
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
        writer.add_vocab_size(config.vocab_size)
        writer.add_tokenizer_model("no_vocab")
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
        q4_0 = gguf.GGMLQuantizationType.Q4_0
        for name, parameter in model.named_parameters():
            weights = parameter.detach().numpy()
            if "q_proj" in name or "k_proj" in name:
                # llama.cpp rotates neighbours, and transformers the two halves of a head.
                halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            own_name = names.get_name(name, try_suffixes=(".weight",))
            if weights.ndim == 1:
                writer.add_tensor(own_name, weights)
            else:
                writer.add_tensor(own_name, gguf.quantize(weights, q4_0), raw_dtype=q4_0)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    return cached("smollm2-q4_0", write, ".gguf")

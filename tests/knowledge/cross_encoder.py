"""Writes a BERT cross-encoder's safetensors weights as an ONNX model, for hub mirrors that carry no other form.

`python -m tests.knowledge.cross_encoder FOLDER` makes a folder that SYNAPSE_RERANKER can name.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def _weights(file):
    data = Path(file).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data, "<f4", np.prod(entry["shape"]), start + entry["data_offsets"][0]).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def convert(folder):
    """The model takes texts of one length, with no padding."""
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    weights = _weights(hf_hub_download(MODEL, "model.safetensors"))
    nodes, constants = [], []

    def op(kind, *inputs, **attributes):
        names = []
        for each in inputs:
            if not isinstance(each, str):
                constants.append(numpy_helper.from_array(np.asarray(each), f"constant{len(constants)}"))
            names.append(each if isinstance(each, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def dense(x, name):
        return op("Add", op("MatMul", x, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

    def norm(x, y, name):
        scale, bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return op("LayerNormalization", op("Add", x, y), scale, bias, epsilon=config["layer_norm_eps"])

    def heads(x, name, order):
        return op(
            "Transpose", op("Reshape", dense(x, name), [0, 0, config["num_attention_heads"], -1]), perm=order
        )

    def table(kind):
        return weights[f"bert.embeddings.{kind}_embeddings.weight"]

    tokens = op(
        "Add", op("Gather", table("word"), "input_ids"), op("Gather", table("token_type"), "token_type_ids")
    )
    x = norm(
        tokens, op("Slice", table("position"), [0], op("Shape", "input_ids", start=1)), "bert.embeddings"
    )
    scale = np.float32((config["hidden_size"] / config["num_attention_heads"]) ** -0.5)
    for layer in (f"bert.encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        query, value = (
            heads(x, f"{layer}.attention.self.{part}", [0, 2, 1, 3]) for part in ("query", "value")
        )
        scores = op("Mul", op("MatMul", query, heads(x, f"{layer}.attention.self.key", [0, 2, 3, 1])), scale)
        mixed = op("Transpose", op("MatMul", op("Softmax", scores), value), perm=[0, 2, 1, 3])
        attended = dense(op("Reshape", mixed, [0, 0, -1]), f"{layer}.attention.output.dense")
        x = norm(x, attended, f"{layer}.attention.output")
        x = norm(
            x,
            dense(op("Gelu", dense(x, f"{layer}.intermediate.dense")), f"{layer}.output.dense"),
            f"{layer}.output",
        )
    logits = dense(op("Tanh", dense(op("Gather", x, 0, axis=1), "bert.pooler.dense")), "classifier")
    inputs = [
        helper.make_tensor_value_info(n, TensorProto.INT64, ["n", "t"])
        for n in ("input_ids", "token_type_ids")
    ]
    output = helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["n", 1])
    graph = helper.make_graph(nodes, "cross-encoder", inputs, [output], constants)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]),
        folder / "model.onnx",
    )
    shutil.copyfile(hf_hub_download(MODEL, "tokenizer.json"), folder / "tokenizer.json")
    return folder


if __name__ == "__main__":
    convert(Path(sys.argv[1]))

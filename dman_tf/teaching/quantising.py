"""A Hugging Face classifier as ONNX graphs. It loads PyTorch, so only a worker imports this."""

import sys
import threading
import warnings
from pathlib import Path

from tqdm import tqdm

from data_prep.annotators.names import STANZA_HOME
from data_prep.errors import InputError
from dman_tf.graphs import runtime  # noqa: F401 (first, so that ONNX Runtime reports nothing)

sys.path.append(str(STANZA_HOME))  # where `make` may have put PyTorch


def write_teacher(name: str, folder: Path) -> None:
    """float32.onnx and int8.onnx, beside the model's tokeniser and configuration."""
    try:
        import torch
        import transformers
        from onnxruntime.quantization import quantize_dynamic
    except ImportError as error:
        raise InputError(f"a teacher needs {error.name}; run: pip install '.[teach]'") from None
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which would outlive this worker
    transformers.logging.set_verbosity_error()
    options = {"trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, attn_implementation="eager", dtype="float32", output_loading_info=True, **options
        )
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot load the teacher {name}: {reason}") from None
    if loading["missing_keys"]:  # they would be random
        raise InputError(f"{name} is not a trained classifier; name an NLI model")
    positions = getattr(model.config, "max_position_embeddings", 512)
    model.config.longest_pair = min(tokenizer.model_max_length, positions)
    model.config.save_pretrained(folder)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))

    example = dict(tokenizer(["a b c", "a"], ["b", "c"], padding=True, return_tensors="pt"))

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return self.model(**dict(zip(example, inputs, strict=True))).logits

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Logits().eval(),
            tuple(example.values()),
            folder / "float32.onnx",
            input_names=list(example),
            dynamic_axes={key: {0: "pairs", 1: "tokens"} for key in example},
            dynamo=False,
        )
    # With all eight bits, CPUs that lack VNNI overflow.
    quantize_dynamic(
        folder / "float32.onnx", folder / "int8.onnx", per_channel=True, reduce_range=True
    )

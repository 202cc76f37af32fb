"""A few lines of Python that run a package, for the command to print."""

from __future__ import annotations

import os
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pt2onnx._pretrained.export import Package

_GENAI = """\
import onnxruntime_genai as og
from transformers import AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained({folder}), og.Model({folder})
prompt = {prompt}
params = og.GeneratorParams(model)
params.set_search_options(max_length=len(prompt) + 100)
generator = og.Generator(model, params)
generator.append_tokens(prompt)
while not generator.is_done():
    generator.generate_next_token()
print(tokenizer.decode(generator.get_sequence(0)))"""
_CHAT = 'tokenizer.apply_chat_template([{"role": "user", "content": "Hello!"}], add_generation_prompt=True).input_ids'
_ONCE = """\
import onnxruntime
from transformers import {loader}
session = onnxruntime.InferenceSession({graph})
given = {loader}.from_pretrained({folder})({sample}, return_tensors="np")
{outputs} = session.run(None, {{port.name: given[port.name] for port in session.get_inputs()}})"""
_LOADERS = {
    "input_ids": ("AutoTokenizer", '["Hello!"]'),
    "pixel_values": ("AutoImageProcessor", '"picture.jpg"'),
}
#: The inputs that onnxruntime-genai can feed.
_KNOWN_TO_GENAI = re.compile(
    r"input_ids|attention_mask|position_ids|past_key_values\.\d+\.(key|value)|past_(conv|recurrent)\.\d+"
)


def usage_of(folder: Path, package: Package) -> str:
    file, report = next(iter(package.reports.items()))
    quoted = {"folder": repr(os.fspath(folder)), "graph": repr(os.fspath(folder / file))}
    if package.task.form == "decoder" and all(_KNOWN_TO_GENAI.fullmatch(port.name) for port in report.inputs):
        code = _GENAI.format(**quoted, prompt=_CHAT if package.chats else 'tokenizer("Once upon a time").input_ids')
    elif package.task.form == "encoder":
        loader, sample = _LOADERS.get(report.inputs[0].name, ("AutoFeatureExtractor", "samples"))
        outputs = "[" + ", ".join(port.name for port in report.outputs) + "]"
        code = _ONCE.format(**quoted, loader=loader, sample=sample, outputs=outputs)
    else:
        ports = [
            f"  {file} takes {', '.join(port.name for port in report.inputs if not port.name.startswith('past_'))}"
            for file, report in package.reports.items()
        ]
        loop = "The other inputs are state: zeros at first, and then the outputs after `logits`, in order."
        return "\n".join(["To run it in ONNX Runtime, as docs/pretrained.md shows:", *ports, loop])
    return "To run it:\n" + textwrap.indent(code, "  ")

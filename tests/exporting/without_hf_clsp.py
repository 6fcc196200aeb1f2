"""Runs the example in each exported model's card, and then the model that it loaded, where hf_clsp cannot be imported.

Usage: python without_hf_clsp.py INPUTS.json, where the file maps each folder to its texts, pictures' paths or numbers.
"""

import contextlib
import gc
import json
import re
import sys
from pathlib import Path

sys.modules["hf_clsp"] = None
gc.disable()


def probabilities(example, inputs):
    """For each input, a probability by class name."""
    if classify := example.get("classify"):
        return [{each["label"]: each["score"] for each in row} for row in classify(inputs, top_k=4)]
    if model := example.get("model"):
        rows, names = (
            model.encode(inputs, convert_to_tensor=True).softmax(dim=1),
            model.transformers_model.config.class_names,
        )
        return [dict(zip(names, row.tolist(), strict=True)) for row in rows]
    ((name, sample),) = example["inputs"].items()
    inputs = [example["Image"].open(path) for path in inputs] if name == "images" else inputs
    labels, rows = example["session"].run(None, {name: example["np"].array(inputs, dtype=sample.dtype)})
    rows = [dict(zip(json.loads(example["notes"]["classes"]), row.tolist(), strict=True)) for row in rows]
    assert labels.tolist() == [max(row, key=row.get) for row in rows]
    return rows


results = {}
for folder, inputs in json.loads(Path(sys.argv[1]).read_text()).items():
    with contextlib.chdir(folder), contextlib.redirect_stdout(sys.stderr):
        (code,) = re.findall(r"```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.DOTALL)
        exec(code, example := {})
        results[folder] = probabilities(example, inputs)
print(json.dumps(results))

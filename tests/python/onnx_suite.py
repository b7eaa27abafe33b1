"""The onnx package's backend suite, and which of its cases are known to fail.

As a program, it runs the cases that pass on a GPU.
"""

import copy
import fnmatch
import sys
import tomllib
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test import loader

from onnx_support import assert_same_outputs, open_session, run_session

# Newer packages no longer have the last two.
STORED_KINDS = ("simple", "pytorch-converted", "pytorch-operator")


def read_value(path, declared):
    kinds = {"sequence_type": onnx.SequenceProto, "optional_type": onnx.OptionalProto}
    return kinds.get(declared.type.WhichOneof("value"), onnx.TensorProto).FromString(
        path.read_bytes()
    )


def fed_inputs(model):
    initializers = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in initializers]


def read_case(case):
    model = onnx.load(Path(case.model_dir, "model.onnx"))
    sides = {"input": fed_inputs(model), "output": model.graph.output}
    data_sets = [
        [
            [read_value(folder / f"{side}_{i}.pb", value) for i, value in enumerate(values)]
            for side, values in sides.items()
        ]
        for folder in sorted(Path(case.model_dir).glob("test_data_set_*"))
    ]
    assert data_sets, case.name
    return replace(case, model=model, data_sets=data_sets)


def load_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        cases = {
            case.name.removeprefix("test_"): case for case in loader.load_model_tests(kind="node")
        }
    for kind in STORED_KINDS:
        if Path(loader.DATA_DIR, kind).is_dir():
            for case in loader.load_model_tests(kind=kind):
                cases[f"{kind}/{case.name.removeprefix('test_')}"] = read_case(case)
    return cases


CASES = load_cases()
KNOWN_FAILURES = tomllib.loads(Path(__file__).with_name("onnx_known_failures.toml").read_text())


def known_failures(kind):
    names = set()
    for patterns in KNOWN_FAILURES[kind].values():
        for pattern in patterns:
            assert fnmatch.filter(CASES, pattern), f"no case matches {pattern}"
            names.update(fnmatch.filter(CASES, pattern))
    return names


REFUSED = known_failures("refused")
RANDOM = known_failures("random")
DIFFERENT = known_failures("different")
PASSING = sorted(CASES.keys() - REFUSED - RANDOM - DIFFERENT)


def as_value(value):
    """An array, a list of them, or None."""
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, onnx.SequenceProto):
        return onnx.numpy_helper.to_list(value)
    if isinstance(value, onnx.OptionalProto):
        return onnx.numpy_helper.to_optional(value)
    if isinstance(value, list):
        return [*map(as_value, value)]
    return None if value is None else np.asarray(value)


def as_feed(model, inputs):
    return dict(
        zip((value.name for value in fed_inputs(model)), map(as_value, inputs), strict=False)
    )


def with_open_sizes(model):
    model = copy.deepcopy(model)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param = "?"
    return model


def check_case(name, mode, open_sizes=False, **options):
    """Checks the answers, and gives the clusters that computed them."""
    case = CASES[name]
    session = open_session(
        with_open_sizes(case.model) if open_sizes else case.model, mode, **options
    )
    for inputs, expected in case.data_sets:
        outputs = run_session(session, mode, as_feed(case.model, inputs))
        assert_same_outputs(outputs, [*map(as_value, expected)], case.rtol, case.atol)
    return session.report()["clusters"]


def check_on_gpu(names):
    """Prints the failures and the totals, and says whether all passed."""
    passed = used_gpu = 0
    for name in names:
        try:
            clusters = check_case(name, "jit", device="cuda", strict_placement=True)
        except Exception as error:
            print(f"{name}: {error}")
            continue
        passed += 1
        used_gpu += any(cluster["device"].startswith("cuda") for cluster in clusters)
    print(f"{passed} of {len(names)} cases passed, and {used_gpu} ran kernels on the GPU")
    return passed == len(names)


if __name__ == "__main__":
    sys.exit(not check_on_gpu(PASSING))

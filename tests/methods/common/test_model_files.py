import numpy as np
import pytest

from warmtrace.core.errors import InputError
from warmtrace.methods.common.linear_svm import LinearSvm
from warmtrace.methods.common.model_files import read_model, resolve_model_paths, write_model
from warmtrace.methods.heattrack import BUNDLED_MODEL_DIRECTORY
from warmtrace.methods.heattrack.dpm import DeformablePartsModel
from warmtrace.methods.heattrack.lbp import Cascade


@pytest.mark.parametrize(
    ("model_type", "name", "keys"),
    [
        (LinearSvm, "hog", "weights bias slope offset"),
        (Cascade, "cascade", "blocks subsets leaves ends thresholds aspect odds"),
        (DeformablePartsModel, "parts", "roots parts anchors costs biases aspects odds"),
    ],
)
def test_stored_keys_are_stable_and_required(tmp_path, model_type, name, keys):
    source, path = BUNDLED_MODEL_DIRECTORY / f"heattrack-{name}.npz", tmp_path / "model.npz"
    write_model(read_model(model_type, source), path)
    with np.load(source) as expected, np.load(path) as actual:
        assert sorted(actual) == sorted(keys.split())
        arrays = dict(actual)
        np.testing.assert_equal(arrays, dict(expected))
    missing_key, _ = arrays.popitem()
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=f"not a model.*{missing_key}"):
        read_model(model_type, path)


def test_bundled_models_replace_missing_custom_ones(tmp_path):
    (tmp_path / "a.npz").touch()
    paths = resolve_model_paths("x", ["a.npz", "b.npz"], str(tmp_path), BUNDLED_MODEL_DIRECTORY)
    assert paths == {"a.npz": tmp_path / "a.npz", "b.npz": BUNDLED_MODEL_DIRECTORY / "b.npz"}

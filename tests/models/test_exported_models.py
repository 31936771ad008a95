"""Hugging Face's models, from PyTorch's default exporter and ONNX Runtime's quantizers.

The first run exports them, which takes minutes. Later runs and `bench` reuse the files.
"""

import contextlib
import dataclasses

import numpy as np
import onnxruntime
import pytest

import phi_kernels as phi
from phi_kernels.benchmarks import model_files, quantizers, traffic
from phi_kernels.benchmarks.groups import QUANTIZED, cases_of
from phi_kernels.benchmarks.runner import Runner

TABBY_CATS, ESPRESSO = range(281, 286), 967
TOLERANCE = 1e-3  # of the largest magnitude


def peer(name):
    """Its sums of 8-bit products do not saturate, with VNNI or without."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model_files.download(name), options)
    return lambda feeds: session.run(None, feeds)


def ours(name):
    session = phi.InferenceSession(model_files.download(name))
    return lambda feeds: session.run(None, feeds)


def assert_close(got, want):
    for mine, expected in zip(got, want, strict=True):
        bound = TOLERANCE * np.abs(expected).max()
        np.testing.assert_allclose(mine, expected, rtol=0, atol=bound, strict=True)


def padded(feeds_of):
    """A sentence alone, and then a batch whose later sentences are shorter."""
    batch = feeds_of(3, 33)
    batch["attention_mask"][1, 20:] = batch["attention_mask"][2, 1:] = 0
    return [feeds_of(1, 16), batch]


def photos():
    _, cat, coffee, _ = quantizers.photos()
    return [{"pixel_values": np.concatenate([cat, coffee])}, {"pixel_values": cat}]


REQUESTS = {
    "minilm": lambda: padded(traffic.sentences),
    "distilbert": lambda: padded(traffic.untyped_sentences),
    "vit-b": photos,
    "resnet50": photos,
    "whisper-tiny-encoder": lambda: [traffic.mels(1)],
}


@pytest.mark.parametrize("name", REQUESTS)
def test_an_encoder(name):
    run, expected = ours(f"{name}.onnx"), peer(f"{name}.onnx")
    for feeds in REQUESTS[name]():
        assert_close(run(feeds), expected(feeds))


@pytest.mark.parametrize(
    ("name", "decoder"),
    [(model_files.GPT2, traffic.DISTILGPT2), ("smollm2-kv.onnx", traffic.SMOLLM2)],
)
def test_a_decoder_goes_on_from_its_cache(name, decoder):
    run, expected = ours(name), peer(name)
    cache = {}
    for new, past in [(6, 0), (1, 6), (1, 7), (3, 8)]:
        feeds = decoder.step(2, new, past) | cache
        feeds["attention_mask"][1, :2] = 0  # A shorter prompt is padded on the left.
        results = run(feeds)
        assert_close(results, expected(feeds))
        cache = dict(zip(decoder.caches, results[1:], strict=True))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("resnet50-int8", "resnet50"),
        ("resnet50-int7", "resnet50"),
        ("resnet50-int8-signed", "resnet50"),
        ("minilm-int8", "minilm"),
        ("minilm-xenova-int8", "minilm"),
        ("distilbert-int8", "distilbert"),
    ],
)
def test_a_quantized_model_loses_no_more_than_in_onnxruntime(name, source):
    """One value that rounds the other way changes many in the next layer, so two right runtimes
    soon differ by whole steps. But both stay equally far from the float32 model."""
    requests = REQUESTS[source]()
    got, want, exact = (
        np.concatenate([run(feeds)[0].ravel() for feeds in requests])
        for run in (ours(f"{name}.onnx"), peer(f"{name}.onnx"), peer(f"{source}.onnx"))
    )
    loss = np.linalg.norm(want - exact)
    print(f"{name}: {np.linalg.norm([got - exact, got - want], axis=1) / loss} of {loss:.3g}")
    assert np.linalg.norm(got - exact) < 1.25 * loss
    assert np.linalg.norm(got - want) < loss


@pytest.mark.parametrize("name", ["vit-b", "resnet50", "resnet50-int8", "resnet50-int7"])
def test_a_classifier_knows_a_cat_and_a_coffee(name):
    cat, coffee = ours(f"{name}.onnx")(photos()[0])[0].argmax(1)
    assert cat in TABBY_CATS and coffee == ESPRESSO


@pytest.mark.parametrize("peer", ["x64quantprecision=1", "a saturating peer"])
def test_the_benchmarks_rows_for_a_cpu_without_vnni(peer):
    case = cases_of(QUANTIZED)[f"MiniLM, dynamic int8, 16 tokens, beside {peer}"]
    model_files.download(case.model)
    with contextlib.closing(Runner(1, ["onnxruntime"], rounds=1)) as runner:
        row = runner.measure(QUANTIZED, dataclasses.replace(case, skipped=""))
    assert row.ratio and not row.failures

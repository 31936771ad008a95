import csv
import runpy
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import phi_kernels as phi

pytestmark = pytest.mark.unsanitized


def test_a_local_cluster_scores_a_folder(checkout, classifier, saved, tmp_path):
    script, model = checkout / "examples/score_images.py", saved(classifier)
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    colours = np.random.default_rng(0).integers(0, 256, (20, 3))
    for index, colour in enumerate(colours):
        name = f"more/{index}.JPG" if index % 2 else f"{index}.png"
        Image.new("RGB", (30 + index, 20), tuple(colour)).save(folder / name)
    (folder / "broken.png").write_text("not a picture")
    (folder / "notes.txt").write_text("left alone")

    done = subprocess.run(
        [sys.executable, script, model, folder, "--workers=2"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert len(rows) == 21 and done.returncode == 1, done.stderr
    assert [row["file"] for row in rows if row["error"]] == [str(folder / "broken.png")]

    scored = [row for row in rows if not row["error"]]
    load_photo = runpy.run_path(str(script))["load_photo"]
    images = np.stack([load_photo(row["file"], 224, 224) for row in scored])
    expected = phi.softmax(phi.load(model).run({"image": images})["logits"]).numpy()
    assert [int(row["label"]) for row in scored] == expected.argmax(1).tolist()
    assert len({row["label"] for row in scored}) > 1
    np.testing.assert_allclose([float(row["probability"]) for row in scored], expected.max(1), 1e-4)

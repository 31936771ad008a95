"""A library that was written for ONNX Runtime runs on our session after one assignment."""

import json

from PIL import Image, ImageDraw, ImageFont

LINES = ["Invoice 2041", "The quick brown fox jumps over 13 lazy dogs", "Total: 42.50 EUR"]
SCRIPT = """
    import json, sys
    import onnxruntime

    onnxruntime.InferenceSession = phi.InferenceSession

    from rapidocr import RapidOCR

    reader = RapidOCR()
    texts = reader(sys.argv[1]).txts
    stages = reader.text_det, reader.text_cls, reader.text_rec
    assert all(stage.session.session.program.cache_info().plans for stage in stages)
    print(json.dumps(texts))
"""


def test_rapidocr_reads_a_page(rapidocr, run_python, tmp_path):
    page, font = Image.new("RGB", (640, 480), "white"), ImageFont.load_default(24)
    for row, text in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 60 + 120 * row), text, "black", font)
    page.save(tmp_path / "page.png")
    printed = run_python(SCRIPT, tmp_path / "page.png", PYTHONPATH=str(rapidocr))
    assert json.loads(printed.splitlines()[-1]) == LINES

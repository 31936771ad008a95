"""Exports small networks, with inputs and Paddle's results: python export_paddle.py FOLDER

Paddle 3 writes PIR. It can no longer write most of these operators in the legacy format, so the
folder `legacy` holds this script's output under Paddle 2.6.2.
"""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.static import InputSpec


class Convolutional(nn.Layer):
    """The operators of a classifier and of a detector's neck."""

    inputs = (InputSpec([None, 3, None, None], "float32", "image"),)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.Hardswish())
        self.depthwise = nn.Sequential(
            nn.Conv2D(8, 8, 3, padding="SAME", groups=8, bias_attr=False),
            nn.BatchNorm(8),
            nn.ReLU6(),
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2D(1), nn.Conv2D(8, 8, 1), nn.Hardsigmoid())
        self.up = nn.Sequential(nn.Conv2DTranspose(16, 8, 2, 2), nn.GroupNorm(2, 8), nn.PReLU(8))
        self.wide = nn.Sequential(nn.Conv2DTranspose(8, 8, 2, 2, groups=8), nn.InstanceNorm2D(8))
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2D(2),
            nn.Flatten(),
            nn.Dropout(0.25, mode="downscale_in_infer"),
            nn.Linear(32, 5),
        )

    def forward(self, image):
        x = self.stem(image)
        x = x + self.depthwise(x) * self.gate(x)
        small = F.leaky_relu(F.max_pool2d(x, 3, 2, 1, ceil_mode=True), 0.1)
        nearest = F.interpolate(small, size=paddle.shape(x)[2:])
        mask = self.wide(self.up(paddle.concat([x, nearest], axis=1)))
        mask = F.interpolate(
            F.pad(mask, [1, 0, 2, 1], "reflect"), scale_factor=1.5, mode="bilinear"
        )
        return F.softmax(self.head(F.swish(small))), F.sigmoid(F.avg_pool2d(mask, 2))

    def examples(self, rng):
        return [[rng.standard_normal(s, np.float32)] for s in ([2, 3, 16, 16], [1, 3, 21, 12])]


class Textual(nn.Layer):
    """A transformer layer over a varying length."""

    inputs = (InputSpec([None, None], "int64", "ids"), InputSpec([None, None], "float32", "mask"))

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 8, padding_idx=0), nn.Embedding(16, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu")

    def forward(self, ids, mask):
        x = self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1], dtype="int64"))
        x = self.layer(x, (1 - mask.unsqueeze([1, 2])) * -1e4)
        pooled = (x * mask.unsqueeze(-1)).sum(1) / mask.sum(1, keepdim=True).clip(min=1)
        return F.normalize(pooled), paddle.tanh(x[:, 0]), x.argmax(-1)

    def examples(self, rng):
        return [
            [rng.integers(0, 20, shape), (rng.random(shape) < 0.8).astype(np.float32)]
            for shape in ([2, 5], [1, 9])
        ]


class Assorted(nn.Layer):
    """Operators whose stored form differs from today's call. It has no parameters."""

    inputs = (InputSpec([None, 4, 6], "float32", "x"),)

    def forward(self, x):
        left, right = paddle.split(x, 2, axis=2)
        first, rest = paddle.split(x, [1, -1], axis=1)
        values, indices = paddle.topk(x, 2)
        table = paddle.to_tensor([[1.5, -2.0, 0.25]])
        batch = paddle.shape(x)[0]
        changed = x * 2
        changed[:, -1, 1:5:2] = 0.5
        changed[:, 1:3] = x[:, :1]
        rows, columns = paddle.meshgrid(paddle.linspace(1, 2, 4), paddle.arange(1.0, 7.0))
        return (
            changed + rows.log2() * columns.log10() + paddle.eye(4, 6) - x.amin(1, keepdim=True),
            F.adaptive_max_pool2d(F.pixel_shuffle(x.unsqueeze(3), 2), [5, 1]),
            F.one_hot(x.argmax(2), 6)
            * paddle.index_select(x.unbind(1)[2], paddle.to_tensor([4]), 1).unsqueeze(2),
            paddle.maximum(left, right) - paddle.minimum(left, table) ** 2,
            paddle.stack([first.squeeze(1), rest.mean(1), rest.max(1), rest.prod(1)], axis=-1),
            values + indices.astype("float32"),
            paddle.where(x > 0, x, paddle.full_like(x, -np.inf)).exp().mean(),
            paddle.tril(paddle.bmm(x, x.transpose([0, 2, 1])))
            + paddle.triu(paddle.ones([4, 4]), 1),
            paddle.full([batch, 2], 7, "int64") + paddle.argmin(x, 2)[:, ::2],
            paddle.expand(table, [batch, 3]).tile([1, 2]).expand_as(x[:, 1]).cumsum(1),
            paddle.add_n([x, x.flip(1), paddle.roll(x, 1, 2)]).reshape([batch, -1]).logsumexp(1),
            paddle.gather(x, paddle.to_tensor([3, 0]), axis=1).abs().sqrt().sum(),
            paddle.einsum("bij,bik->jk", x, x),
            F.mish(x) + F.softshrink(x, 0.3) + F.hardtanh(x) + F.elu(x) + F.log_softmax(x, 1),
            paddle.logical_and((x < 1).all(2), (x > 0).any(2)),
        )

    def examples(self, rng):
        return [[rng.standard_normal([batch, 4, 6], np.float32)] for batch in (1, 3)]


class Recurrent(nn.Layer):
    inputs = (InputSpec([None, None, 3], "float32", "x"), InputSpec([None], "int32", "lengths"))

    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 2, num_layers=2, direction="bidirect")
        self.gru, self.plain = nn.GRU(4, 3), nn.SimpleRNN(3, 2, activation="relu")

    def forward(self, x, lengths):
        y, (h, c) = self.lstm(x, sequence_length=lengths)
        y, g = self.gru(y)
        return self.plain(y)[0], h, c, g

    def examples(self, rng):
        return [
            [rng.standard_normal([len(lengths), max(lengths), 3], np.float32), np.int32(lengths)]
            for lengths in ([4, 2], [6])
        ]


class Assigning(nn.Layer):
    """Every form of x[...] = value, and backward slices."""

    inputs = (InputSpec([None, 3, 4], "float32", "x"),)

    def forward(self, x):
        a, b, c, d, e, f, g, h = (x * factor for factor in range(2, 10))
        a[1, None, 0:2] = np.float32([[1, 2, 3, 4]])
        a[0, 1, None, 0:2] = np.float32([[1, 2]])
        b[:, None, 1, None, 0:2] = x[:, :1, :1].unsqueeze(1)
        c[..., None, -1] = x[0, :, :1]
        c[:, 1:1] = 5
        d[:, ::-1] = x[0]
        e[:, :, 3::-2] = x[0, 0, :2]
        f[[0, 1], [2, -3]] = x[0, 0]
        g[x > 0] = 0.5
        h[:, paddle.to_tensor([True, False, True])] = x[:, :2]
        return a, b, c, d, e, f, g, h, x[:, ::-1], x[:, :, -2::-2]

    def examples(self, rng):
        return [[rng.standard_normal([batch, 3, 4], np.float32)] for batch in (2, 3)]


class Resized(nn.Layer):
    """It is fed other sizes than it declares, some of them smaller than its windows."""

    inputs = (InputSpec([None, 3, 32, 100], "float32", "x"),)

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(3, 2, 2, 2)

    def forward(self, x):
        return (
            self.conv(x),
            F.max_pool2d(x, 2, 2),
            F.avg_pool2d(x, 2, 2),
            F.avg_pool2d(x, [5, 2], [3, 2], [1, 0], exclusive=False),
            F.adaptive_avg_pool2d(x, 1).flatten(1),
            F.interpolate(x, scale_factor=[2, 0.7]),
            F.interpolate(x, scale_factor=[1, 1.3], mode="bilinear"),
            paddle.trunc(x * 3),
            F.softmax_with_cross_entropy(x, x.argmin(-1, keepdim=True)),
            (x.argmax(-1) + 2).log2(),
        )

    def examples(self, rng):
        return [[rng.standard_normal(s, np.float32)] for s in ([2, 3, 1, 30], [1, 3, 6, 10])]


class Branching(nn.Layer):
    """Branches on values, a loop over a dynamic size, and one that ends on a value."""

    inputs = (InputSpec([None, 3], "float32", "x"),)

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x):
        if x.sum() > 0:
            y, z = self.linear(x), x
        else:
            y, z = -x, x * 2
        row = paddle.zeros([1], "int64")
        while row < paddle.shape(x)[0]:
            if row % 2 == 0:
                y = paddle.tanh(self.linear(y))
            y, row = y + z, row + 1
        grown = x.abs()
        while grown.sum() < 40:
            grown = paddle.concat([grown, grown * 2])
        return y, grown

    def examples(self, rng):
        return [[rng.random((rows, 3), np.float32) * sign] for rows, sign in ((3, 1), (4, -1))]


class Detecting(nn.Layer):
    """The sizes of most of its results depend on the data."""

    inputs = (InputSpec([None, 14, 3, 3], "float32", "x"), InputSpec([None, 2], "int32", "size"))

    def forward(self, x, size):
        boxes, scores = paddle.vision.ops.yolo_box(x, size, [9, 12, 20, 16], 2, 0.3, 8)
        found, index, counts = multiclass_nms3(boxes, scores.transpose([0, 2, 1]))
        regions = paddle.vision.ops.roi_align(x, found[:, 2:], counts, 2, 0.125)
        grid = F.affine_grid(x[:, 0, :2], paddle.shape(x[:, :, :2]), align_corners=False)
        whole = (x[:, :2] * 2).astype("int64")
        return (
            found,
            index,
            regions,
            F.grid_sample(x, grid, padding_mode="border"),
            F.channel_shuffle(x, 7),
            F.channel_shuffle(x, 3, "NHWC"),
            paddle.nonzero(x > 1),
            paddle.masked_select(x, x < -1) * 2,
            paddle.masked_fill(x, x[:, :1] > 0, 3.0),
            paddle.argsort(x, 1, descending=True),
            paddle.linalg.det(x),
            *paddle.unique(whole, True, True, True),
            paddle.unique(whole, axis=1),
            # Their numbers are not Paddle's, but their shapes and ranges are.
            paddle.uniform(paddle.shape(x), min=2, max=3).floor(),
            paddle.normal(4.0, 0.01, [2, 3]).round(),
        )

    def examples(self, rng):
        return [
            [rng.standard_normal([n, 14, 3, 3], np.float32), rng.integers(20, 30, [n, 2], np.int32)]
            for n in (1, 2)
        ]


def multiclass_nms3(boxes, scores):
    """It has no public function."""
    attributes = {
        "score_threshold": 0.2, "nms_top_k": 10, "keep_top_k": 6, "nms_threshold": 0.3,
        "normalized": False, "nms_eta": 1.0, "background_label": -1,
    }  # fmt: skip
    if paddle.framework.in_dynamic_or_pir_mode():
        return paddle._C_ops.multiclass_nms3(boxes, scores, None, *attributes.values())
    helper = paddle.base.layer_helper.LayerHelper("multiclass_nms3")
    slots = {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"}
    outputs = {slot: helper.create_variable_for_type_inference(t) for slot, t in slots.items()}
    inputs = {"BBoxes": boxes, "Scores": scores}
    helper.append_op(type="multiclass_nms3", inputs=inputs, outputs=outputs, attrs=attributes)
    return tuple(outputs.values())


def export(network, prefix):
    rng = np.random.default_rng(0)
    network.eval()
    # Batch norm's own statistics, 0 and 1, would hide a wrong folding.
    for name, value in network.state_dict().items():
        is_spread = "variance" in name or (value.ndim == 1 and "bias" not in name)
        fresh = rng.uniform(0.5, 2, value.shape) if is_spread else rng.normal(0, 0.4, value.shape)
        value.set_value(fresh.astype(np.float32))
    for case, inputs in enumerate(network.examples(rng)):
        outputs = network(*map(paddle.to_tensor, inputs))
        np.savez(
            f"{prefix}.{case}.in",
            **{s.name: x for s, x in zip(network.inputs, inputs, strict=True)},
        )
        np.savez(f"{prefix}.{case}.out", *(output.numpy() for output in outputs))
    paddle.jit.save(network, str(prefix), input_spec=list(network.inputs))
    prefix.with_suffix(".pdiparams.info").unlink(missing_ok=True)
    if prefix.with_suffix(".pdmodel").exists():
        drop_call_stacks(prefix.with_suffix(".pdmodel"))


def drop_call_stacks(path):
    program = paddle.base.proto.framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in op.attrs:
            if attribute.name == "op_callstack":
                attribute.ClearField("strings")
    path.write_bytes(program.SerializeToString())


if __name__ == "__main__":
    kinds = Convolutional, Textual, Assorted, Recurrent, Assigning, Resized, Branching, Detecting
    for kind in kinds:
        export(kind(), Path(sys.argv[1]) / kind.__name__.lower())

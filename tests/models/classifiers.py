"""Exports three classifiers as ONNX and in both Paddle formats.

    python classifiers.py onnx FOLDER      # also writes the weights and photos for the others
    python classifiers.py paddle FOLDER
    FLAGS_enable_pir_api=0 python classifiers.py paddle FOLDER

The ResNets have timm's trained weights. MobileNetV2 has random ones that keep the signal, and
batch-norm statistics measured on photos.
"""

import sys
from collections import OrderedDict
from pathlib import Path

import numpy as np

NAMES = ("resnet18", "resnet50", "mobilenet_v2")


def photos():
    import skimage.data
    from PIL import Image, ImageOps

    originals = (skimage.data.chelsea(), skimage.data.coffee(), skimage.data.astronaut())
    pixels = np.stack([ImageOps.fit(Image.fromarray(each), (224, 224)) for each in originals])
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalised.transpose(0, 3, 1, 2), np.float32)


def export_onnx(folder):
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch import nn

    def normed_conv(inputs, outputs, kernel, stride=1, groups=1):
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        nn.init.kaiming_normal_(conv.weight)
        return [conv, nn.BatchNorm2d(outputs)]

    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    class Block(nn.Module):
        def __init__(self, inputs, convs):
            super().__init__()
            self.depth, width = len(convs), inputs
            for index, (outputs, kernel, stride) in enumerate(convs, start=1):
                conv, norm = normed_conv(width, outputs, kernel, stride)
                self.add_module(f"conv{index}", conv)
                self.add_module(f"bn{index}", norm)
                width = outputs
            stride = max(stride for *_, stride in convs)
            self.downsample = nn.Sequential(
                *normed_conv(inputs, width, 1, stride) * (inputs != width)
            )

        def forward(self, x):
            y = x
            for index in range(1, self.depth + 1):
                y = self.get_submodule(f"bn{index}")(self.get_submodule(f"conv{index}")(y))
                y = (y + self.downsample(x) if index == self.depth else y).relu()
            return y

    def resnet(name, counts):
        layers = OrderedDict(zip(("conv1", "bn1"), normed_conv(3, 64, 7, 2), strict=True))
        layers.update(relu=nn.ReLU(), pool=nn.MaxPool2d(3, 2, 1))
        inputs = 64
        for stage, count in enumerate(counts):
            blocks, width = [], 64 << stage
            for stride in [2 if stage else 1] + [1] * (count - 1):
                convs = [(width, 3, stride), (width, 3, 1)]
                if name == "resnet50":
                    convs = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
                blocks.append(Block(inputs, convs))
                inputs = convs[-1][0]
            layers[f"layer{stage + 1}"] = nn.Sequential(*blocks)
        layers.update(mean=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=nn.Linear(inputs, 1000))
        network = nn.Sequential(layers)
        network.load_state_dict(
            load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
        )
        return network

    def mobilenet_v2():
        layers, inputs = [*normed_conv(3, 32, 3, 2), nn.ReLU6()], 32
        stages = [
            (16, 1, 1),
            (24, 2, 2),
            (32, 3, 2),
            (64, 4, 2),
            (96, 3, 1),
            (160, 3, 2),
            (320, 1, 1),
        ]
        for outputs, count, first_stride in stages:
            for stride in [first_stride] + [1] * (count - 1):
                wide = inputs if outputs == 16 else 6 * inputs
                block = [*normed_conv(inputs, wide, 1), nn.ReLU6()] * (wide != inputs)
                block += [*normed_conv(wide, wide, 3, stride, wide), nn.ReLU6()]
                block += normed_conv(wide, outputs, 1)
                layers.append((Residual if inputs == outputs else nn.Sequential)(*block))
                inputs = outputs
        layers += [*normed_conv(inputs, 1280, 1), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        network = nn.Sequential(*layers, nn.Dropout(0.2), nn.Linear(1280, 1000))
        for norm in (each for each in network.modules() if isinstance(each, nn.BatchNorm2d)):
            norm.momentum = 1.0
            nn.init.uniform_(norm.weight, 0.5, 1.5)
            nn.init.normal_(norm.bias, 0.5, 0.3)
        network.train()(images)
        return network

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    images = torch.tensor(photos())
    np.save(folder / "photos.npy", images)
    networks = resnet("resnet18", [2, 2, 2, 2]), resnet("resnet50", [3, 4, 6, 3]), mobilenet_v2()
    for name, network in zip(NAMES, networks, strict=True):
        np.savez(folder / name, *(each for each in network.state_dict().values() if each.ndim))
        torch.onnx.export(
            network.eval(),
            (images[:1],),
            folder / f"{name}.onnx",
            input_names=["x"],
            dynamic_axes={"x": {0: "batch"}},
            opset_version=11,
            do_constant_folding=False,  # This keeps the batch norms, for our passes to fold.
            dynamo=False,
        )


def export_paddle(folder):
    import paddle

    for name in NAMES:
        network = getattr(paddle.vision.models, name)()
        network.eval()
        weights = np.load(folder / f"{name}.npz").values()
        for parameter, array in zip(network.state_dict().values(), weights, strict=True):
            parameter.set_value(array.T if array.ndim == 2 else array)
        is_pir = paddle.get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"]
        if is_pir:
            logits = network(paddle.to_tensor(np.load(folder / "photos.npy")))
            np.save(folder / f"{name}.logits.npy", logits.numpy())
        spec = paddle.static.InputSpec([None, 3, 224, 224], "float32", "x")
        paddle.jit.save(network, str(folder / ("pir" if is_pir else "legacy") / name), [spec])


if __name__ == "__main__":
    {"onnx": export_onnx, "paddle": export_paddle}[sys.argv[1]](Path(sys.argv[2]))

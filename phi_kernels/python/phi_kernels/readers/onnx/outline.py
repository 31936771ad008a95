"""A model's bytes without those of its large tensors, which stay in the file until they are needed.

Parsing the whole file would hold the weights three times: as read, in the message, and as arrays.
But on the wire a message is a series of fields, each a tag and then a number, or a length and that
many bytes. So we step from field to field, enter only the large ones that can lead to a tensor, and
put the place of a `raw_data` where its bytes were. Protobuf parses and judges what is left.
"""

from __future__ import annotations

from typing import IO

from phi_kernels.readers.onnx import messages

_LARGE = 16 << 10  # bytes
_VARINT, _DELIMITED = 0, 2  # wire types
_RAW_DATA = "raw_data"
# By message and field number, what is entered.
_WAYS = {
    message: {
        number: name if name == _RAW_DATA else kind.removesuffix("[]")
        for name, (number, kind) in messages.FIELDS[message].items()
        if name in names
    }
    for message, names in {
        "Model": ("graph",),
        "Graph": ("node", "initializer"),
        "Node": ("attribute",),
        "Attribute": ("t", "g"),
        "Tensor": (_RAW_DATA,),
    }.items()
}


def outline(stream: IO[bytes], end: int, message: str = "Model") -> bytes:
    """Of the message that lies between the stream's position and `end`."""
    ways, pieces = _WAYS[message], []
    copied = position = stream.tell()
    while position < end:
        tag, number = _read_varint(stream), _read_varint(stream)
        start = stream.tell()
        stop = start + number if tag & 7 == _DELIMITED else start
        if tag & 7 not in (_VARINT, _DELIMITED) or not position < stop <= end:
            break  # The rest is unusual or damaged.
        if stop - start >= _LARGE and (inner := ways.get(tag >> 3)):
            if inner == _RAW_DATA:
                place = messages.Tensor(left_in_file={"offset": start, "length": number})
                field = place.SerializeToString()
            else:
                body = outline(stream, stop, inner)
                field = _varint(tag) + _varint(len(body)) + body
            stream.seek(copied)
            pieces += [stream.read(position - copied), field]
            copied = stop
        position = stream.seek(stop)
    stream.seek(copied)
    return b"".join([*pieces, stream.read(end - copied)])


def _read_varint(stream: IO[bytes]) -> int:
    """Seven bits a byte, the lowest first. The top bit says that more follow."""
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1) or b"\0"
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)

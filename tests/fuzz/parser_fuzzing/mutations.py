"""Changes to JSON, protobuf and bytes that keep the outer syntax, and so reach the code behind."""

import copy
import json
import math

from google.protobuf.message import DecodeError

from parser_fuzzing.guards import MARKER

INTEGERS = [0, 1, -1, 2, -2, 3, 7, 33, 65, 1000, 1 << 16, 1 << 24, 2**31 - 1, -(2**31)]
INTEGERS += [2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, 0.5, -1.0, 1e-30, 1e9, 1e30, 1e300, math.inf, -math.inf, math.nan]
_TEXTS = ["", " ", "\0", "\xe9", "a.b", "../x", "%s{}", MARKER, f"{MARKER}.f", "x" * 3000, "1e9"]
_TEXTS += ["NHWC", "SAME", "float64", "bool", "int8", "uint64", "complex64", "object", "bfloat16"]
_OTHERS = [None, True, False, [], {}, [[]], [None], 2**64, 10**400, "\ud800"]


def changed_value(value, words, rng):
    """Another of the same type. `words` are texts from elsewhere in the input."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([value + 1, value - 1, rng.randrange(-3, 9), *rng.sample(INTEGERS, 2)])
    if isinstance(value, float):
        return rng.choice(_FLOATS)
    return rng.choice(words if words and rng.random() < 0.7 else _TEXTS)


def change_list(items, rng):
    at, choice = rng.randrange(len(items)), rng.random()
    if choice < 0.4:
        del items[at]
    elif choice < 0.5:
        del items[:]
    elif choice < 0.9:
        items.insert(rng.randrange(len(items) + 1), copy.deepcopy(items[at]))
    elif isinstance(items[at], (int, float, str)):
        items.extend([items[at]] * rng.choice([8, 70, 1000]))


def mutated_bytes(data, rng):
    at, choice = rng.randrange(len(data) + 1), rng.random()
    if choice < 0.1:
        return data[:at]
    if choice < 0.2:
        return data[:at] + data[rng.randrange(len(data) + 1) :]
    width = rng.choice([1, 1, 2, 4, 8])
    number = rng.choice([*INTEGERS, rng.randrange(256), len(data)]) % 256**width
    return data[:at] + number.to_bytes(width, "little") + data[at + width :]


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], (dict, list)):
            yield from _places(tree[key])


def mutated_json(data, words, rng):
    try:
        return _mutated_json(data, words, rng)
    except (ValueError, RecursionError):  # An earlier change has broken it, or made it deep.
        return mutated_bytes(data, rng)


def _mutated_json(data, words, rng):
    root = [json.loads(data)]
    places = list(_places(root))
    if len(places) > 3000:  # Copies of copies would grow without end.
        return mutated_bytes(data, rng)
    parent, key = rng.choice(places)
    value, choice = parent[key], rng.random()
    if choice < 0.08:
        parent[key] = rng.choice([*_OTHERS, *_FLOATS, *_TEXTS, [value], [value, value]])
    elif choice < 0.2:
        alike = [each[name] for each, name in places if name == key or choice < 0.1]
        parent[key] = copy.deepcopy(rng.choice(alike))
    elif choice < 0.21:
        parent[key], depth = "nested", rng.choice([40, 300, 480, 900, 5000])
        nested = "[" * depth + json.dumps(value) + "]" * depth
        return json.dumps(root[0]).replace('"nested"', nested).encode()
    elif isinstance(value, list) and value:
        change_list(value, rng)
    elif isinstance(value, dict) and value and choice < 0.5:
        moved = value.pop(rng.choice(list(value)))
        if choice < 0.35:
            value[rng.choice(words)] = moved
    else:
        atoms = [(p, k) for p, k in places if isinstance(p[k], (int, float, str))]
        numbers = [(p, k) for p, k in atoms if not isinstance(p[k], str)]
        parent, key = rng.choice((numbers if choice < 0.75 else atoms) or [(parent, key)])
        own = [p[k] for p, k in atoms if isinstance(p[k], str)]
        parent[key] = changed_value(parent[key], rng.choice([own, words]), rng)
    return json.dumps(root[0]).encode()


def _fields(message):
    """Those that are set, in it and in the messages within it."""
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if hasattr(value, "extend") else [value]:
                yield from _fields(inner)


def mutated_message(data, kind, words, rng):
    try:
        root = kind.FromString(data)
    except DecodeError:
        return mutated_bytes(data, rng)
    fields, choice = list(_fields(root)), rng.random()
    if not fields or choice < 0.05:
        return mutated_bytes(data, rng)
    numeric = [(m, f) for m, f in fields if f.cpp_type < f.CPPTYPE_ENUM and f.name != "kind"]
    message, field = rng.choice(numeric if numeric and choice < 0.5 else fields)
    if choice > 0.95:
        field = rng.choice(list(message.DESCRIPTOR.fields))
    own = [text for m, f in fields if isinstance(text := getattr(m, f.name), str)]
    try:
        _change_field(message, field, rng.choice([own, words]), rng)
    except (ValueError, TypeError, OverflowError):  # The field cannot hold that value.
        return mutated_bytes(data, rng)
    return root.SerializeToString()


def _change_field(message, field, words, rng):
    def changed(value):
        if isinstance(value, bytes):
            return rng.choice([mutated_bytes(value, rng), rng.choice(words or _TEXTS).encode()])
        return changed_value(value, words, rng)

    value = getattr(message, field.name)
    if not hasattr(value, "extend"):
        if field.message_type or rng.random() < 0.1:
            message.ClearField(field.name)
        else:
            setattr(message, field.name, changed(value))
    elif not value:
        value.add() if field.message_type else value.append(rng.choice(INTEGERS))
    elif field.message_type or rng.random() < 0.25:
        change_list(value, rng)
    else:
        at = rng.randrange(len(value))
        value[at] = changed(value[at])

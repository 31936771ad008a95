"""Names that compile in Paddle's tree, and not in a plug-in for this runtime."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from phi_codegen.migrate.legacy.corpus import Corpus, type_aliases
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.text.source import Source, masked
from phi_codegen.migrate.text.tokens import WORD

# Respelling has given their phi:: names to the others that phi/compat/ has.
_IN_COMPAT = frozenset({"platform::is_cpu_place"})
_SCOPED = re.compile(
    r"(?<![\w:])(?:(?:::)?(?:paddle|phi|operators)::)*"
    r"((?:framework|platform|plat|funcs|jit|math|distributed)::\w+"
    r"|Eigen(?:Tensor|Matrix|Vector|Scalar|Dim)\b)"
    r"|\b((?:paddle::memory|phi::DataLayout)::\w+)|(?<![\w:])(memory::(?:Copy|Alloc\w*))"
)
_USING = re.compile(r"\busing\s+([\w:]+::(\w+))\s*;")
_TENSOR_MEMBER = re.compile(
    r"(?:\.|->)\s*(?:template\s+)?(mutable_data|ShareDataWith|ShareBufferWith|IsInitialized"
    r"|mem_desc|set_mem_desc|set_layout|set_format|set_lod|lod|memory_size)\s*[<(]"
)


def paddle_only_names(corpus: Corpus, source: Source, texts: Sequence[str]) -> list[str]:
    """In new code for `source`, and in the given functions, classes and aliases that it reaches."""
    definitions: dict[str, list[str]] = defaultdict(list)
    for file in filter(corpus.is_given, corpus.visible(source)):
        outline = corpus.outline(file)
        for function in outline.functions:
            if function.context_index is None and function.body:
                name = function.scope or function.name
                definitions[name].append(file.masked[slice(*function.span)])
        for alias, written in type_aliases(file.masked).items():
            definitions[alias].append(written)
        for declaration in _USING.finditer(file.masked):
            definitions[declaration[2]].append(declaration[1])
    code = added = masked("\n".join(texts))
    while reached := [t for word in set(WORD.findall(added)) for t in definitions.pop(word, ())]:
        added = respell("\n".join(reached))
        code += added
    names = [found[found.lastindex or 0] for found in _SCOPED.finditer(code)]
    return sorted({*names, *_TENSOR_MEMBER.findall(code)} - _IN_COMPAT)

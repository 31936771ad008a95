"""Names that compile in Paddle's tree, and not in a plug-in for this runtime."""

from __future__ import annotations

import re
from collections.abc import Sequence

from phi_codegen.migrate.legacy.corpus import Corpus
from phi_codegen.migrate.rewrite.spellings import respell
from phi_codegen.migrate.text.source import Source, masked

# Respelling has given their phi:: names to the others that phi/compat/ has.
_IN_COMPAT = frozenset({"platform::is_cpu_place"})
_SCOPED = re.compile(
    r"(?<![\w:])(?:(?:::)?(?:paddle|phi)::)?((?:framework|platform|funcs)::\w+)"
    r"|\b((?:paddle::memory|phi::DataLayout)::\w+)"
)
_TENSOR_MEMBER = re.compile(
    r"(?:\.|->)\s*(?:template\s+)?(mutable_data|ShareDataWith|ShareBufferWith|IsInitialized"
    r"|mem_desc|set_mem_desc|set_layout|set_format|set_lod|lod|memory_size)\s*[<(]"
)


def paddle_only_names(corpus: Corpus, source: Source, texts: Sequence[str]) -> list[str]:
    """In new code for `source`, and in that file's plain functions which the code reaches."""
    code = masked("\n".join(texts))
    plain = [
        function
        for function in corpus.outline(source).functions
        if function.context_index is None and function.owner is None and function.body
    ]
    while called := [f for f in plain if re.search(rf"\b{re.escape(f.name)}\b", code)]:
        plain = [function for function in plain if function not in called]
        code += "".join(respell(source.masked[slice(*function.span)]) for function in called)
    names = [found[1] or found[2] for found in _SCOPED.finditer(code)]
    return sorted({*names, *_TENSOR_MEMBER.findall(code)} - _IN_COMPAT)

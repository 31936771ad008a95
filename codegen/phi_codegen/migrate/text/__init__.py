"""C++ as text: files, tokens and byte-range edits."""

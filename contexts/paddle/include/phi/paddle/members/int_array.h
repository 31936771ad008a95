// In paddle::experimental::IntArrayBase: the methods of phi/core/attribute.h's IntArray.
auto begin() const { return array_.begin(); }
auto end() const { return array_.end(); }

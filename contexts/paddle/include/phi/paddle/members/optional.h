// In paddle::optional: the methods of std::optional.
optional(std::nullopt_t) : optional() {}
bool has_value() const { return this->is_initialized(); }
const T& value() const { return has_value() ? this->get() : throw std::bad_optional_access(); }

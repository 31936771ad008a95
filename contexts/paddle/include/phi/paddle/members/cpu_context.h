// In phi::CPUContext: the methods of phi/core/device_context.h.
DenseTensor Empty(const MetaValue& meta) const;
const Extras& extras() const;
template <typename T>
bool HasDnnAttr(const Extra<T>& key) const;
template <typename T>
const T& GetDnnAttr(const Extra<T>& key) const;
bool HasDnnInput(const Extra<DenseTensor>& key) const;
const DenseTensor* GetDnnInput(const Extra<DenseTensor>& key) const;
bool HasDnnAttr(std::string_view name) const;
const ExtraValue& GetDnnAttr(std::string_view name) const;
bool HasDnnInput(std::string_view name) const { return GetDnnInput(name) != nullptr; }
const DenseTensor* GetDnnInput(std::string_view name) const;
template <typename Make>
auto State(StateKey key, Make&& make) const;

// In common::DDim: the methods of phi/core/ddim.h. Paddle's default DDim has no rank; ours has 0.
DDim() : DDim(std::initializer_list<int64_t>{}) {}
template <std::input_iterator Iterator>
DDim(Iterator first, Iterator last) : DDim() {
  for (; first != last; ++first) push_back(*first);
}
static DDim Filled(int rank, int64_t value);
static DDim Axes(int rank);
const int64_t* begin() const { return Get(); }
const int64_t* end() const { return Get() + std::max(rank_, 0); }
int64_t* begin() { return GetMutable(); }
int64_t* end() { return GetMutable() + std::max(rank_, 0); }
void push_back(int64_t value);
void insert(int axis, int64_t value);
DDim Slice(int first, int last) const { return DDim(begin() + first, begin() + last); }
DDim Aligned(int rank, int64_t padding) const;
DDim Permuted(const DDim& perm) const;

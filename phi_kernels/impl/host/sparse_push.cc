// The keys are sorted stably, and the sorted list is cut into chunks of a fixed length. So every
// chunk is the same work however hot a key is, and no sum's order depends on the threads.
#include "impl/host/sparse_push.h"

#include <bit>
#include <span>

#include "impl/host/host_cast.h"
#include "impl/host/square_roots.h"

namespace phi {
namespace {

constexpr int kMaxDigitBits = 11;
constexpr int64_t kChunk = 1024;
// How many entries ahead rows are fetched.
constexpr int64_t kLookahead = 24;
constexpr int64_t kCacheLine = 64;

// Each entry holds a key above its position in the batch.
struct SortedKeys {
  DenseTensor memory;
  std::span<const int64_t> entries;
  int position_bits;

  int64_t size() const { return entries.size(); }
  int64_t key(int64_t i) const { return entries[i] >> position_bits; }
  int64_t position(int64_t i) const { return entries[i] & ((int64_t{1} << position_bits) - 1); }
};

// A radix sort from the lowest digit, in which each thread has an equal stripe of the entries.
class KeySorter {
 public:
  KeySorter(const DeviceContext& dev_ctx, const SparsePush& push)
      : push_(push),
        keys_(push.keys.dtype() == DataType::INT64
                  ? push.keys
                  : HostCast<int64_t>(dev_ctx, push.keys, DDim::Axes(push.keys.rank()))),
        from_(dev_ctx.Empty(keys_)),
        to_(dev_ctx.Empty(keys_)),
        stripes_(std::clamp<int64_t>(push.keys.numel() / 16384, 1, NumThreads())),
        position_bits_(std::bit_width<uint64_t>(push.keys.numel())) {
    const int key_bits = std::bit_width<uint64_t>((push.table->dims()[0] - 1) | 1);
    const int most_bits = std::clamp(position_bits_, 4, kMaxDigitBits);
    passes_ = (key_bits + most_bits - 1) / most_bits;
    digit_bits_ = (key_bits + passes_ - 1) / passes_;
    offsets_.resize(stripes_.size() << digit_bits_);
  }

  SortedKeys Sort() {
    Share(keys_.numel());
    ForEachStripe([&](Stripe& stripe, int64_t*) { Collect(stripe); });
    for (const Stripe& stripe : stripes_) {
      if (stripe.bad_key) push_.RefuseKey(*stripe.bad_key);
    }
    for (int pass = 0; pass < passes_; ++pass) SortBy(position_bits_ + pass * digit_bits_);
    return {from_, {from_.data<int64_t>(), static_cast<size_t>(count_)}, position_bits_};
  }

 private:
  struct Stripe {
    int64_t begin, end;
    std::optional<int64_t> bad_key;
  };

  void Share(int64_t count) {
    count_ = count;
    const int64_t stripes = stripes_.size(), share = (count + stripes - 1) / stripes;
    for (int64_t i = 0; i < stripes; ++i) {
      stripes_[i] = {std::min(i * share, count), std::min((i + 1) * share, count), {}};
    }
  }

  void ForEachStripe(const std::function<void(Stripe&, int64_t* offsets)>& body) {
    ParallelFor(stripes_.size(), 4 * count_, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(stripes_[i], &offsets_[i << digit_bits_]);
    });
  }

  // Reads each key once, and drops the padding without a branch.
  void Collect(Stripe& stripe) {
    const int64_t* keys = keys_.data<int64_t>();
    int64_t* entries = from_.data<int64_t>();
    const int64_t rows = push_.table->dims()[0], padding = push_.padding_idx, end = stripe.end;
    const int shift = position_bits_;
    int64_t kept = stripe.begin;
    for (int64_t i = stripe.begin; i < end; ++i) {
      const int64_t key = keys[i];
      if (key < 0 || key >= rows) [[unlikely]] {
        stripe.bad_key = key;
        return;
      }
      entries[kept] = key << shift | i;
      kept += key != padding;
    }
    stripe.end = kept;
  }

  void SortBy(int shift) {
    const int64_t *from = from_.data<int64_t>(), digits = int64_t{1} << digit_bits_;
    int64_t* to = to_.data<int64_t>();
    const auto entries_of = [from](const Stripe& stripe) {
      return std::span(from + stripe.begin, from + stripe.end);
    };
    ForEachStripe([=](Stripe& stripe, int64_t* counts) {
      const int64_t mask = digits - 1;
      std::fill_n(counts, digits, 0);
      for (const int64_t entry : entries_of(stripe)) ++counts[entry >> shift & mask];
    });
    int64_t total = 0;
    for (int64_t digit = 0; digit < digits; ++digit) {
      for (size_t i = digit; i < offsets_.size(); i += digits) {
        total += std::exchange(offsets_[i], total);
      }
    }
    ForEachStripe([=](Stripe& stripe, int64_t* offsets) {
      const int64_t mask = digits - 1;
      for (const int64_t entry : entries_of(stripe)) to[offsets[entry >> shift & mask]++] = entry;
    });
    std::swap(from_, to_);
    Share(total);
  }

  const SparsePush& push_;
  DenseTensor keys_, from_, to_;
  std::vector<Stripe> stripes_;
  std::vector<int64_t> offsets_;
  int64_t count_ = 0;
  int position_bits_, digit_bits_, passes_;
};

template <typename T>
struct Rows {
  Rows() = default;
  explicit Rows(DenseTensor& matrix)
      : data(matrix.data<T>()), row_stride(matrix.strides()[0]), stride(matrix.strides()[1]) {}
  T* operator[](int64_t row) const { return data + row * row_stride; }

  T* data = nullptr;
  int64_t row_stride = 0, stride = 1;
};

// kWidth is that of a row, or 0 for any.
template <typename T, int kWidth>
class Merger {
 public:
  Merger(const DeviceContext& dev_ctx, const SparsePush& push, const SortedKeys& sorted)
      : sorted_(sorted),
        width_(push.table->dims()[1]),
        chunks_((sorted.size() + kChunk - 1) / kChunk),
        scratch_(dev_ctx.Empty({kDataTypeOf<T>, {chunks_, kSlots, width_}})),
        slots_(scratch_.data<T>()),
        grads_(push.grads.data<T>()),
        table_(*push.table),
        moment_(push.moment ? Rows<T>(*push.moment) : Rows<T>()),
        rate_(push.learning_rate),
        epsilon_(push.epsilon) {}

  void Run() const {
    ParallelFor(chunks_, std::min(kChunk, sorted_.size()) * (width() + 20),
                [this](int64_t begin, int64_t end) {
                  for (int64_t chunk = begin; chunk < end; ++chunk) MergeWithin(chunk);
                });
    ParallelFor(chunks_, width() + 20, [this](int64_t begin, int64_t end) {
      for (int64_t chunk = begin; chunk < end; ++chunk) MergeFrom(chunk);
    });
  }

 private:
  // A chunk's sums for a key that began before it, and for one that begins in it.
  enum Slot { kCarried, kBegun, kSlots };
  // Longer rows are summed and updated in pieces.
  static constexpr int64_t kPiece = kWidth ? kWidth : 256;

  int64_t width() const { return kWidth ? kWidth : width_; }
  T* slot(int64_t chunk, Slot which) const { return slots_ + (chunk * kSlots + which) * width(); }
  // Whether the entry has the key of the one before it.
  bool Repeats(int64_t i) const {
    return i > 0 && i < sorted_.size() && sorted_.key(i) == sorted_.key(i - 1);
  }

  // GCC takes a function that only prefetches to have no effect, and drops its calls.
  [[gnu::always_inline]] void Prefetch(const T* row) const {
    const auto* bytes = reinterpret_cast<const char*>(row);
    const int64_t size = std::min<int64_t>(width() * sizeof(T), 8 * kCacheLine);
    for (int64_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + size - 1);
  }

  [[gnu::always_inline]] void PrefetchEntry(int64_t i) const {
    Prefetch(grads_ + sorted_.position(i) * width());
    if (table_.stride == 1) Prefetch(table_[sorted_.key(i)]);
    if (moment_.data && moment_.stride == 1) Prefetch(moment_[sorted_.key(i)]);
  }

  // Updates the keys that lie wholly in the chunk, and leaves the others' sums in its slots.
  void MergeWithin(int64_t chunk) const {
    const int64_t begin = chunk * kChunk, end = std::min(begin + kChunk, sorted_.size());
    const int64_t last = sorted_.size() - 1;
    for (int64_t column = 0; column < width(); column += kPiece) {
      const int64_t count = std::min(kPiece, width() - column);
      for (int64_t i = begin; i < end;) {
        const int64_t first = i, key = sorted_.key(i);
        T sum[kPiece];
        std::fill_n(sum, count, T{0});
        do {
          if (column == 0) PrefetchEntry(std::min(i + kLookahead, last));
          const T* grad = grads_ + sorted_.position(i) * width() + column;
          for (int64_t j = 0; j < count; ++j) sum[j] += grad[j];
        } while (++i < end && sorted_.key(i) == key);
        if (first == begin && Repeats(begin)) {
          std::copy_n(sum, count, slot(chunk, kCarried) + column);
        } else if (i == end && Repeats(end)) {
          std::copy_n(sum, count, slot(chunk, kBegun) + column);
        } else {
          Update(key, column, count, sum);
        }
      }
    }
  }

  // Updates the key that begins in the chunk and runs past its end, if there is one.
  void MergeFrom(int64_t chunk) const {
    const int64_t begin = chunk * kChunk, end = begin + kChunk;
    if (!Repeats(end)) return;
    const int64_t key = sorted_.key(end);
    if (begin > 0 && sorted_.key(begin - 1) == key) return;
    T* sum = slot(chunk, kBegun);
    for (int64_t next = chunk + 1; next < chunks_ && sorted_.key(next * kChunk) == key; ++next) {
      for (int64_t j = 0; j < width(); ++j) sum[j] += slot(next, kCarried)[j];
    }
    for (int64_t column = 0; column < width(); column += kPiece) {
      Update(key, column, std::min(kPiece, width() - column), sum + column);
    }
  }

  [[gnu::always_inline]] void Update(int64_t key, int64_t column, int64_t count,
                                     const T* sum) const {
    const int64_t stride = table_.stride;
    const T rate = rate_, epsilon = epsilon_;
    T* row = table_[key] + column * stride;
    if (!moment_.data) {
      for (int64_t j = 0; j < count; ++j) row[j * stride] -= rate * sum[j];
      return;
    }
    const int64_t moment_stride = moment_.stride;
    T *squares = moment_[key] + column * moment_stride, roots[kPiece];
    for (int64_t j = 0; j < count; ++j) roots[j] = squares[j * moment_stride] += sum[j] * sum[j];
    SquareRoots(roots, count, roots);
    for (int64_t j = 0; j < count; ++j) row[j * stride] -= rate * sum[j] / (roots[j] + epsilon);
  }

  const SortedKeys& sorted_;
  int64_t width_, chunks_;
  DenseTensor scratch_;
  T* slots_;
  const T* grads_;
  Rows<T> table_, moment_;
  T rate_, epsilon_;
};

}  // namespace

void PushOnHost(const DeviceContext& dev_ctx, const SparsePush& push) {
  const SortedKeys sorted = KeySorter(dev_ctx, push).Sort();
  if (push.table->dtype() == DataType::FLOAT64) {
    return Merger<double, 0>(dev_ctx, push, sorted).Run();
  }
  switch (push.table->dims()[1]) {  // Sums this short stay in registers.
    case 8:
      return Merger<float, 8>(dev_ctx, push, sorted).Run();
    case 16:
      return Merger<float, 16>(dev_ctx, push, sorted).Run();
    case 32:
      return Merger<float, 32>(dev_ctx, push, sorted).Run();
    default:
      return Merger<float, 0>(dev_ctx, push, sorted).Run();
  }
}

}  // namespace phi

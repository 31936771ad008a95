#include "onednn/tuned/filter_grad_guard.h"

#include "onednn/tuned/conv_setup.h"

namespace phi::simd {

ChannelMeter::ChannelMeter(const TiledImage& image, int64_t workers) : image_(image) {
  const int64_t width = BestLoops().filter_grad->panel_width;
  row_ = CeilDiv(image.channels, width) * width;
  sums_.resize(workers * 2 * row_);
}

void ChannelMeter::Measure(Range tiles, int64_t worker) {
  const int64_t area = image_.height * image_.width;
  const int64_t count = image_.tiles_down * image_.tiles_across;
  float* const own = &sums_[worker * 2 * row_];
  BestLoops().filter_grad->measure(image_, {tiles.begin * area / count, tiles.end * area / count},
                                   own, own + row_);
}

std::vector<float> ChannelMeter::Norms() const {
  std::vector<float> norms(row_);
  for (int64_t c = 0; c < row_; ++c) {
    float sum = 0, energy = 0;
    for (int64_t at = c; at < std::ssize(sums_); at += 2 * row_) {
      sum += sums_[at], energy += sums_[at + row_];
    }
    norms[c] = std::min(sum, std::sqrt(energy));
  }
  return norms;
}

// With both images as planes of one shape, an element is the dot product of two runs of memory.
// Most suspects are cleared by a small part of it, so the planes are made a stretch at a time, and
// only for the channels that are still needed.
void SettleSuspects(const OneDNNContext& dev_ctx, const TiledImage& input,
                    const TiledImage& out_grad, int64_t batch, std::vector<Suspect> suspects,
                    float* filter) {
  if (suspects.empty()) return;
  const FilterGradLoops& loops = *BestLoops().filter_grad;
  constexpr int64_t kPiece = Planes::kPiece, kStretches = 16, kMinPieces = 4;
  const int64_t height = out_grad.height + 2, width = out_grad.width + 2;
  const int64_t pieces = CeilDiv(batch * height * width, kPiece);
  // The last tap reads two rows further.
  const int64_t overhang = CeilDiv(2 * width + 2, kPiece);
  const int64_t stretch = std::max({CeilDiv(pieces, kStretches), kMinPieces, overhang});
  // A cache line more keeps the planes in different sets.
  const int64_t size = (stretch + overhang) * kPiece + 16;
  const int64_t channels = input.channels + out_grad.channels;
  const DenseTensor memory = Floats(dev_ctx, channels * size);
  const std::vector<float> zeros(channels);
  std::vector<uint8_t> is_needed(channels);
  Planes x{Data(memory), batch, height, width, size, 0, is_needed.data()}, dy = x;
  dy.data += input.channels * size, dy.is_needed += input.channels;

  for (int64_t first = 0; first < pieces && !suspects.empty(); first += stretch) {
    std::ranges::fill(is_needed, 0);
    for (const Suspect& suspect : suspects) {
      is_needed[suspect.input] = is_needed[input.channels + suspect.output] = 1;
    }
    const int64_t count = std::min(stretch, pieces - first);
    x.first = dy.first = first * kPiece;
    ParallelFor(count + overhang, channels * kPiece / 4, [&](int64_t begin, int64_t end) {
      loops.to_planes(input, x, {begin, end}, zeros.data());
      loops.to_planes(out_grad, dy, {begin, std::min(end, count)}, zeros.data());
    });
    ParallelFor(std::ssize(suspects), 32, [&](int64_t begin, int64_t end) {
      loops.add_products(x, dy, count, suspects.data() + begin, end - begin);
    });
    std::erase_if(suspects, [](const Suspect& suspect) { return suspect.missing <= 0; });
  }
  for (const Suspect& suspect : suspects) {
    const int64_t pair = suspect.output * input.channels + suspect.input;
    filter[pair * FilterGradLoops::kTaps + suspect.tap] = suspect.sum;
  }
}

}  // namespace phi::simd

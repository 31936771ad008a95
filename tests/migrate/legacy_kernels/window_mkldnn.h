// What the legacy conv and pool kernels share.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "paddle/fluid/platform/mkldnn_helper.h"

namespace paddle {
namespace operators {

using Tensor = framework::Tensor;
using Tag = dnnl::memory::format_tag;
using Arguments = std::unordered_map<int, dnnl::memory>;

inline dnnl::memory::desc Describe(const dnnl::memory::dims& dims, Tag tag) {
  return {dims, dnnl::memory::data_type::f32, tag};
}

inline dnnl::memory::desc DescribeImage(const framework::ExecutionContext& ctx,
                                        const Tensor* image) {
  const auto dims = framework::vectorize(image->dims());
  if (ctx.Attr<std::string>("data_format") == "NHWC") {
    return Describe({dims[0], dims[3], dims[1], dims[2]}, Tag::nhwc);
  }
  return Describe(dims, Tag::nchw);
}

struct Window {
  explicit Window(const framework::ExecutionContext& ctx) {
    if (ctx.Attr<std::string>("padding_algorithm") != "EXPLICIT") {
      PADDLE_THROW(platform::errors::Unimplemented("only explicit padding is supported"));
    }
    const auto& steps = ctx.Attr<std::vector<int>>("strides");
    strides.assign(steps.begin(), steps.end());
    // Two paddings stand for four.
    auto paddings = ctx.Attr<std::vector<int>>("paddings");
    if (paddings.size() == 2) paddings = {paddings[0], paddings[0], paddings[1], paddings[1]};
    before = {paddings[0], paddings[2]};
    after = {paddings[1], paddings[3]};
  }

  dnnl::memory::dims strides, before, after;
};

template <typename T>
dnnl::memory Wrap(const framework::ExecutionContext& ctx, const dnnl::memory::desc& desc,
                  const T* data) {
  auto& dev_ctx = ctx.template device_context<platform::MKLDNNDeviceContext>();
  return dnnl::memory(desc, dev_ctx.GetEngine(), const_cast<T*>(data));
}

inline void Execute(const dnnl::primitive& primitive, const Arguments& arguments) {
  auto& stream = platform::MKLDNNDeviceContext::tls().get_stream();
  primitive.execute(stream, arguments);
  stream.wait();
}

}  // namespace operators
}  // namespace paddle

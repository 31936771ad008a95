#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "paddle/fluid/framework/op_registry.h"

namespace paddle::platform {

class MKLDNNDeviceContext {
 public:
  static MKLDNNDeviceContext& tls() {
    static MKLDNNDeviceContext context;
    return context;
  }
  const dnnl::engine& GetEngine() const { return engine_; }
  dnnl::stream& get_stream() { return stream_; }

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
};

}  // namespace paddle::platform

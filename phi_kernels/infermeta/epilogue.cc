#include "phi/infermeta/epilogue.h"

#include <cmath>
#include <limits>
#include <string_view>

#include "phi/ops/extras.h"

namespace phi::inline rt {
namespace {

constexpr double kLargest = std::numeric_limits<float>::max();

// With the parameters that hold when fuse_alpha or fuse_beta is not given.
constexpr struct {
  std::string_view name;
  Activation usual;
  int parameters;
} kActivations[] = {
#define PHI_ROW(kind, name, formula, parameters, alpha, beta) \
  {name, {Activation::kind, alpha, beta}, parameters},
    PHI_FOR_EACH_ACTIVATION(PHI_ROW)
#undef PHI_ROW
};

}  // namespace

Activation ResolveActivation(const std::string& name, const double* alpha, const double* beta) {
  if (name.empty()) return {};
  const auto* known = std::ranges::find_if(kActivations, [&](auto& a) { return a.name == name; });
  PHI_CHECK(known != std::end(kActivations), "fuse_activation '", name, "' is not implemented");

  Activation activation = known->usual;
  if (activation.kind == Activation::kRelu6) activation.kind = Activation::kClip;
  const auto read = [&](const Extra<double>& key, const double* given, double& parameter) {
    if (!given) return;
    const bool open_bound = activation.kind == Activation::kClip && std::isinf(*given);
    PHI_CHECK(std::fabs(*given) <= kLargest || open_bound, key.name, " is ", *given,
              "; expected a number that is finite as a float32");
    parameter = *given;
  };
  if (known->parameters >= 1) read(extra::fuse_alpha, alpha, activation.alpha);
  if (known->parameters >= 2) read(extra::fuse_beta, beta, activation.beta);
  // Paddle has stored relu6 as (alpha, beta) = (0, 6), and earlier as (6, 0).
  if (name == "relu6" && activation.beta == 0) {
    activation = {Activation::kClip, 0, activation.alpha == 0 ? 6 : activation.alpha};
  }
  if (activation.kind == Activation::kRelu || activation.kind == Activation::kLeakyRelu) {
    activation.kind = activation.alpha == 0 ? Activation::kRelu : Activation::kLeakyRelu;
  }
  PHI_CHECK(activation.kind != Activation::kClip || activation.alpha <= activation.beta,
            "fuse_alpha and fuse_beta clip to [", activation.alpha, ", ", activation.beta,
            "]; expected the lower bound first");
  return activation;
}

Epilogue ResolveEpilogue(const Extras& extras) {
  const DenseTensor* residual = extras.Find(extra::ResidualData);
  const bool* announced = extras.Find(extra::fuse_residual_connection);
  PHI_CHECK(!announced || *announced == (residual != nullptr), "fuse_residual_connection is ",
            *announced, " but ResidualData is ", residual ? "given" : "missing");
  return {extras.Find(extra::Bias), residual,
          ResolveActivation(extras.Get(extra::fuse_activation), extras.Find(extra::fuse_alpha),
                            extras.Find(extra::fuse_beta))};
}

}  // namespace phi::inline rt

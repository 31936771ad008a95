// The part of CBLAS that Paddle's blas.h calls. Its wheel has a BLAS library, but no header.
//
// Paddle opens that library late and privately, so these find it beside Paddle's own. The plug-in
// then holds no path, and runs wherever Paddle is installed.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "paddle/common/ddim.h"

enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor = 102 };
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };
enum CBLAS_UPLO { CblasUpper = 121, CblasLower = 122 };
enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit = 132 };
enum CBLAS_SIDE { CblasLeft = 141, CblasRight = 142 };
using CBLAS_LAYOUT = CBLAS_ORDER;

namespace phi_cblas {

inline void* Find(const char* name) {
  static void* const library = [] {
    Dl_info paddles;
    dladdr(reinterpret_cast<void*>(&common::arity), &paddles);
    const std::string path = paddles.dli_fname;
    return dlopen((path.substr(0, path.rfind('/') + 1) + PHI_BLAS_LIBRARY).c_str(), RTLD_LAZY);
  }();
  if (void* function = library ? dlsym(library, name) : nullptr) return function;
  throw std::runtime_error(std::string(name) + " is not in Paddle's " PHI_BLAS_LIBRARY);
}

template <typename Type>
struct Function;
template <typename... Args>
struct Function<void(Args...)> {
  void operator()(Args... args) const { reinterpret_cast<void (*)(Args...)>(Find(name))(args...); }
  const char* name;
};

}  // namespace phi_cblas

#define PHI_CBLAS(name, ...) inline constexpr phi_cblas::Function<void(__VA_ARGS__)> name{#name};
// T is an element, and Factor how a scalar is passed: a complex one goes by its address.
#define PHI_CBLAS_FAMILY(letter, T, Factor)                                                      \
  PHI_CBLAS(cblas_##letter##axpy, int, Factor, const T*, int, T*, int)                           \
  PHI_CBLAS(cblas_##letter##copy, int, const T*, int, T*, int)                                   \
  PHI_CBLAS(cblas_##letter##scal, int, Factor, T*, int)                                          \
  PHI_CBLAS(cblas_##letter##gemv, CBLAS_ORDER, CBLAS_TRANSPOSE, int, int, Factor, const T*, int, \
            const T*, int, Factor, T*, int)                                                      \
  PHI_CBLAS(cblas_##letter##gemm, CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int, int, int,  \
            Factor, const T*, int, const T*, int, Factor, T*, int)                               \
  PHI_CBLAS(cblas_##letter##trsm, CBLAS_ORDER, CBLAS_SIDE, CBLAS_UPLO, CBLAS_TRANSPOSE,          \
            CBLAS_DIAG, int, int, Factor, const T*, int, T*, int)

PHI_CBLAS_FAMILY(s, float, float)
PHI_CBLAS_FAMILY(d, double, double)
PHI_CBLAS_FAMILY(c, void, const void*)
PHI_CBLAS_FAMILY(z, void, const void*)

#undef PHI_CBLAS_FAMILY
#undef PHI_CBLAS

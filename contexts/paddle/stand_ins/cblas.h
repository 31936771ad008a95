// The part of CBLAS that Paddle's blas.h calls. Its wheel has a BLAS library, but no header.
#pragma once

enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor = 102 };
enum CBLAS_TRANSPOSE { CblasNoTrans = 111, CblasTrans = 112, CblasConjTrans = 113 };
enum CBLAS_UPLO { CblasUpper = 121, CblasLower = 122 };
enum CBLAS_DIAG { CblasNonUnit = 131, CblasUnit = 132 };
enum CBLAS_SIDE { CblasLeft = 141, CblasRight = 142 };
using CBLAS_LAYOUT = CBLAS_ORDER;

// T is an element, and Factor how a scalar is passed: a complex one goes by its address.
#define PHI_DECLARE_CBLAS(letter, T, Factor)                                                       \
  void cblas_##letter##axpy(int, Factor, const T*, int, T*, int);                                  \
  void cblas_##letter##copy(int, const T*, int, T*, int);                                          \
  void cblas_##letter##scal(int, Factor, T*, int);                                                 \
  void cblas_##letter##gemv(CBLAS_ORDER, CBLAS_TRANSPOSE, int, int, Factor, const T*, int,         \
                            const T*, int, Factor, T*, int);                                       \
  void cblas_##letter##gemm(CBLAS_ORDER, CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int, int, int, Factor,  \
                            const T*, int, const T*, int, Factor, T*, int);                        \
  void cblas_##letter##trsm(CBLAS_ORDER, CBLAS_SIDE, CBLAS_UPLO, CBLAS_TRANSPOSE, CBLAS_DIAG, int, \
                            int, Factor, const T*, int, T*, int);

extern "C" {
PHI_DECLARE_CBLAS(s, float, float)
PHI_DECLARE_CBLAS(d, double, double)
PHI_DECLARE_CBLAS(c, void, const void*)
PHI_DECLARE_CBLAS(z, void, const void*)
}

#undef PHI_DECLARE_CBLAS

// BLAS and Fourier transforms by their definitions, on host arrays of any of CUDA's types.
#pragma once
#include <complex>
#include <cstdint>
#include <cuda_fp16.h>
#include <library_types.h>
#include <vector>

typedef std::complex<double> number;

inline bool is_complex(cudaDataType type) {
  return type == CUDA_C_32F || type == CUDA_C_64F;
}

inline int bytes_of(cudaDataType type) {
  switch (type) {
  case CUDA_R_8I: return 1;
  case CUDA_R_16F: return 2;
  case CUDA_R_64F:
  case CUDA_C_32F: return 8;
  case CUDA_C_64F: return 16;
  default: return 4;
  }
}

// `spacing` is a matrix's leading dimension or a vector's increment.
struct view {
  const void *data;
  cudaDataType type;
  int64_t spacing = 1, batch_stride = 0;

  template <typename T> T &at(int64_t i) const {
    return ((T *)data)[i];
  }

  number get(int64_t i) const {
    switch (type) {
    case CUDA_R_8I: return at<int8_t>(i);
    case CUDA_R_32I: return at<int>(i);
    case CUDA_R_16F: return __half2float(at<__half>(i));
    case CUDA_R_32F: return at<float>(i);
    case CUDA_R_64F: return at<double>(i);
    case CUDA_C_32F: return {at<float>(2 * i), at<float>(2 * i + 1)};
    default: return {at<double>(2 * i), at<double>(2 * i + 1)};
    }
  }

  void set(int64_t i, number value) const {
    switch (type) {
    case CUDA_R_8I: at<int8_t>(i) = value.real(); break;
    case CUDA_R_32I: at<int>(i) = value.real(); break;
    case CUDA_R_16F: at<__half>(i) = __float2half(value.real()); break;
    case CUDA_R_32F: at<float>(i) = value.real(); break;
    case CUDA_R_64F: at<double>(i) = value.real(); break;
    case CUDA_C_32F: at<float>(2 * i) = value.real(), at<float>(2 * i + 1) = value.imag(); break;
    default: at<double>(2 * i) = value.real(), at<double>(2 * i + 1) = value.imag();
    }
  }

  int64_t place(int64_t i, int64_t length) const {
    return spacing < 0 ? (i + 1 - length) * spacing : i * spacing;
  }

  // `operation` is a cublasOperation_t.
  number entry(int operation, int64_t row, int64_t column, int64_t batch) const {
    number value =
        get(batch * batch_stride + (operation ? column + row * spacing : row + column * spacing));
    return operation == 2 ? std::conj(value) : value;
  }

  // As in BLAS, what is multiplied by zero is not read.
  void update(int64_t i, number added, number beta) const {
    set(i, beta == 0.0 ? added : added + beta * get(i));
  }
};

inline void naive_gemm(int op_a, int op_b, int64_t m, int64_t n, int64_t k, number alpha, view a,
                       view b, number beta, view c, int64_t batches = 1) {
  for (int64_t batch = 0; batch < batches; batch++)
    for (int64_t j = 0; j < n; j++)
      for (int64_t i = 0; i < m; i++) {
        number sum = 0;
        for (int64_t l = 0; l < k; l++)
          sum += a.entry(op_a, i, l, batch) * b.entry(op_b, l, j, batch);
        c.update(batch * c.batch_stride + i + j * c.spacing, alpha * sum, beta);
      }
}

inline void naive_gemv(int op, int64_t m, int64_t n, number alpha, view a, view x, number beta,
                       view y) {
  int64_t outputs = op ? n : m, inputs = op ? m : n;
  for (int64_t i = 0; i < outputs; i++) {
    number sum = 0;
    for (int64_t j = 0; j < inputs; j++) sum += a.entry(op, i, j, 0) * x.get(x.place(j, inputs));
    y.update(y.place(i, outputs), alpha * sum, beta);
  }
}

inline void naive_axpby(int64_t n, number alpha, view x, number beta, view y) {
  for (int64_t i = 0; i < n; i++) y.update(y.place(i, n), alpha * x.get(x.place(i, n)), beta);
}

inline number naive_dot(int64_t n, view x, view y, bool conjugated) {
  number sum = 0;
  for (int64_t i = 0; i < n; i++) {
    number left = x.get(x.place(i, n));
    sum += (conjugated ? std::conj(left) : left) * y.get(y.place(i, n));
  }
  return sum;
}

inline double naive_nrm2(int64_t n, view x) {
  return x.spacing > 0 ? sqrt(naive_dot(n, x, x, true).real()) : 0;
}

inline double naive_asum(int64_t n, view x) {
  double sum = 0;
  for (int64_t i = 0; i < n && x.spacing > 0; i++)
    sum += fabs(x.get(i * x.spacing).real()) + fabs(x.get(i * x.spacing).imag());
  return sum;
}

// A layout of cufftPlanMany, which is the basic one if `embed` is empty.
struct fft_end {
  std::vector<long long> embed;
  long long stride = 1, distance = 0;
};

struct fft_problem {
  std::vector<long long> n;
  long long batch = 1;
  fft_end in, out;

  long long points() const {
    long long product = 1;
    for (long long length : n) product *= length;
    return product;
  }

  // `row` is the length of the last dimension in the basic layout.
  long long place(const fft_end &end, long long row, long long which, long long point) const {
    long long offset = 0, scale = 1;
    for (int d = (int)n.size() - 1; d >= 0; point /= n[d--]) {
      offset += point % n[d] * scale;
      scale *= !end.embed.empty() ? end.embed[d] : d + 1 == (int)n.size() ? row : n[d];
    }
    return end.embed.empty() ? which * scale + offset : which * end.distance + offset * end.stride;
  }

  long long opposite(long long point) const {
    long long other = 0, scale = 1;
    for (int d = (int)n.size() - 1; d >= 0; scale *= n[d], point /= n[d--])
      other += (n[d] - point % n[d]) % n[d] * scale;
    return other;
  }
};

inline void naive_dft(const fft_problem &p, std::vector<number> &values, int sign) {
  long long stride = 1;
  for (int d = (int)p.n.size() - 1; d >= 0; stride *= p.n[d--]) {
    std::vector<number> next(values.size()), roots(p.n[d]);
    for (long long j = 0; j < p.n[d]; j++) roots[j] = std::polar(1.0, sign * 2 * M_PI * j / p.n[d]);
    for (long long point = 0; point < (long long)values.size(); point++)
      for (long long j = 0, k = point / stride % p.n[d]; j < p.n[d]; j++)
        next[point] += values[point + (j - k) * stride] * roots[j * k % p.n[d]];
    values = next;
  }
}

// The complex end of a real transform holds only the first half of each row.
inline void naive_fft(const fft_problem &p, view in, view out, int sign) {
  const long long last = p.n.back(), half = last / 2 + 1;
  const bool in_halved = !is_complex(out.type), out_halved = !is_complex(in.type);
  const long long real_row = (in_halved || out_halved) && in.data == out.data ? 2 * half : last;
  std::vector<std::vector<number>> all(p.batch, std::vector<number>(p.points()));
  for (long long which = 0; which < p.batch; which++)
    for (long long point = 0; point < p.points(); point++) {
      bool stored = !in_halved || point % last < half;
      number value = in.get(
          p.place(p.in, in_halved ? half : real_row, which, stored ? point : p.opposite(point)));
      all[which][point] = stored ? value : std::conj(value);
    }
  for (long long which = 0; which < p.batch; which++) {
    naive_dft(p, all[which], sign);
    for (long long point = 0; point < p.points(); point++)
      if (!out_halved || point % last < half)
        out.set(p.place(p.out, out_halved ? half : real_row, which, point), all[which][point]);
  }
}

struct lt_shape {
  int op_a, op_b;
  int64_t m, n, k, batches;
  bool adds_bias, rectifies, sums_b;
};

inline void naive_lt(lt_shape s, number alpha, view a, view b, number beta, view c, view d,
                     view bias) {
  for (int64_t batch = 0; batch < s.batches; batch++)
    for (int64_t column = 0; column < s.n; column++) {
      number of_b = 0;
      for (int64_t i = 0; i < s.k; i++) of_b += b.entry(s.op_b, i, column, batch);
      if (s.sums_b) bias.set(column, of_b);
      for (int64_t row = 0; row < s.m; row++) {
        number sum = 0;
        for (int64_t i = 0; i < s.k; i++)
          sum += a.entry(s.op_a, row, i, batch) * b.entry(s.op_b, i, column, batch);
        sum = alpha * sum + (beta == 0.0 ? 0 : beta * c.entry(0, row, column, batch)) +
              (s.adds_bias ? bias.get(row) : 0);
        d.set(batch * d.batch_stride + row + column * d.spacing,
              s.rectifies && sum.real() < 0 ? 0 : sum);
      }
    }
}

// Its indices are 32-bit or 64-bit integers.
struct compressed_rows {
  int64_t rows, columns, entries, base;
  const void *offsets, *indices;
  bool is_wide;
  view values;

  int64_t index_in(const void *list, int64_t i) const {
    return (is_wide ? ((const int64_t *)list)[i] : ((const int *)list)[i]) - base;
  }
};

// A dense matrix that is `across` has its rows a leading dimension apart.
inline void naive_sparse_product(compressed_rows a, int64_t n, number alpha, view b, bool b_across,
                                 number beta, view c, bool c_across) {
  for (int64_t row = 0; row < a.rows; row++)
    for (int64_t column = 0; column < n; column++) {
      number sum = 0;
      for (int64_t i = a.index_in(a.offsets, row); i < a.index_in(a.offsets, row + 1); i++)
        sum += a.values.get(i) * b.entry(b_across, a.index_in(a.indices, i), column, 0);
      c.update(c_across ? row * c.spacing + column : row + column * c.spacing, alpha * sum, beta);
    }
}

// A factor of a product in registers, as tensor cores take it.
#pragma once

#include <array>

#include "codegen/cuda/emit/thread_tile.h"

namespace kiln::cuda::codegen {

enum class Elements : std::uint8_t {
  as_operands,  ///< An f32 is rounded to TF32.
  as_stored,
  finite,  ///< As operands, but with zeros for what emit/guarded_products.h takes apart.
};

/// Loads 16 rows of one factor by one instruction's terms. They make four matrices of 8 rows by 16
/// bytes. Each lane gets 4 bytes of each, from the row that its upper bits give. The matrices that
/// one instruction takes are neighbours, as its registers must be: all four of a left factor, and
/// the two of a right factor that have the same 8 columns.
class FragmentLoader {
 public:
  FragmentLoader(ThreadTile& thread, const Expr& factor, int side, Elements elements);

  /// Gives the name of the fragments that hold this point.
  const std::string& operator()(Point point);

 private:
  /// What the two bits of a matrix's number add to a point.
  [[nodiscard]] std::array<Bit, 2> matrix_bits() const;
  [[nodiscard]] bool moves(const Expr& expr, int axis) const;
  [[nodiscard]] bool lies_along(int axis) const;
  Expr is_term(const Point& point);
  std::string by_matrices(const Point& point);
  std::string by_elements(const Point& first);

  ThreadTile& thread_;
  Code& code_;
  const Expr& factor_;
  int side_;
  Elements elements_;
  int inner_;
  std::int64_t per_lane_;
  std::map<Point, std::string> names_;
};

}  // namespace kiln::cuda::codegen

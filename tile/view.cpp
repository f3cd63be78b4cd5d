#include "tile/view.h"

#include "ir/algebra/build.h"

namespace kiln::tile {

std::vector<Expr> View::arranged(std::vector<Expr> values, const Expr& panel,
                                 const Expr& within_panel) const {
  if (inner < 0) return values;
  const Expr last = values[inner];
  values.erase(values.begin() + inner);
  if (panel_width > 0) values.insert(values.end() - panel_depth, panel);
  values.push_back(panel_width > 0 ? within_panel : last);
  return values;
}

std::vector<Expr> View::position(std::span<const Expr> coordinates) const {
  std::vector<Expr> local(coordinates.begin(), coordinates.end());
  for (std::size_t n = 0; n < origin.size(); ++n) local[n] = local[n] - origin[n];
  if (copy) local.insert(local.begin(), copy);
  if (panel_width == 0) return arranged(std::move(local), {}, {});
  return arranged(local, local[inner] / panel_width, local[inner] % panel_width);
}

Expr View::load(DType type, std::span<const Expr> coordinates, const Expr& predicate) const {
  std::vector<Expr> operands = position(coordinates);
  operands.insert(operands.begin(), predicate);
  return ir::build(ir::Op::load, type, std::move(operands), buffer);
}

Store View::store(std::span<const Expr> coordinates, const Expr& value) const {
  return store_if(ir::truth(true), coordinates, value);
}

Store View::store_if(const Expr& predicate, std::span<const Expr> coordinates,
                     const Expr& value) const {
  return {buffer, position(coordinates), value, predicate, panel_width > 0};
}

}  // namespace kiln::tile

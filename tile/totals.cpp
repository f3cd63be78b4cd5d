#include "tile/totals.h"

#include "ir/algebra/build.h"

namespace kiln::tile {

std::vector<Store> Totals::set(std::span<const Expr> coordinates, const Expr& value) const {
  std::vector<Store> stores = {views[0].store(coordinates, cast(f64, value))};
  if (views.size() > 1) stores.push_back(views[1].store(coordinates, ir::real(-0.0, f64)));
  return stores;
}

std::vector<Store> Totals::add(std::span<const Expr> coordinates, const Expr& term,
                               const Expr& condition) const {
  const Expr old = views[0].load(f64, coordinates, condition);
  const Expr sum = old + cast(f64, term);
  std::vector<Store> stores = {views[0].store(coordinates, sum)};
  if (views.size() > 1) {
    // Knuth's TwoSum.
    const Expr taken = sum - old;
    const Expr error = (old - (sum - taken)) + (term - taken);
    stores.push_back(
        views[1].store(coordinates, views[1].load(f64, coordinates, condition) + error));
  }
  for (Store& store : stores) store.predicate = condition;
  return stores;
}

Expr Totals::get(std::span<const Expr> coordinates) const {
  Expr sum = views[0].load(f64, coordinates);
  if (views.size() == 1) return sum;
  // The error of an infinite sum is NaN.
  const Expr error = views[1].load(f64, coordinates);
  return where(is_nan(error), sum, sum + error);
}

}  // namespace kiln::tile

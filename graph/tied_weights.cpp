#include "graph/tied_weights.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "graph/graph.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// A constant matrix that a tensor is made from element by element, as a transpose or a cast is.
struct Source {
  int input;
  /// The tensor's dimension for each of the matrix's.
  std::array<int, 2> dimensions;

  auto operator<=>(const Source&) const = default;
};

class Finder {
 public:
  explicit Finder(const ir::Program& program)
      : program_(program), sources_(program.tensors.size()) {
    for (int number = 0; const ir::TensorInfo& tensor : program.tensors) {
      if (tensor.constant && tensor.shape.size() == 2) sources_[number] = {{number, {0, 1}}};
      if (tensor.value) visit(tensor, sources_[number]);
      ++number;
    }
  }

  [[nodiscard]] int dimension_of(int input) const {
    const ir::TensorInfo& table = program_.tensors[input];
    if (table.panel_dimension >= 0 || !gathered_.contains(input)) return table.panel_dimension;
    int of_a_twin = -1;
    for (const auto& [operand, dimension] : multiplied_) {
      if (operand == input) return dimension;
      const ir::TensorInfo& other = program_.tensors[operand];
      if (of_a_twin >= 0 || other.type != table.type) continue;
      if (other.shape == table.shape) {
        of_a_twin = dimension;
      } else if (other.shape == std::vector{table.shape[1], table.shape[0]}) {
        of_a_twin = 1 - dimension;
      }
    }
    return of_a_twin;
  }

 private:
  void visit(const ir::TensorInfo& tensor, std::set<Source>& own) {
    const auto dimension_at = [&](const Expr& coordinate) {
      const auto found = std::ranges::find(tensor.indices, coordinate->value);
      const bool is_own = coordinate->op == Op::index && found != tensor.indices.end();
      return is_own ? static_cast<int>(found - tensor.indices.begin()) : -1;
    };
    for (const Expr& read : reads_in({&tensor.value, 1})) {
      for (const auto& [input, dimensions] : sources_[read->value]) {
        const std::array at = {read[dimensions[0]], read[dimensions[1]]};
        const std::array own_at = {dimension_at(at[0]), dimension_at(at[1])};
        if (!std::ranges::all_of(at, ir::is_data_free)) {
          gathered_.insert(input);
        } else if (own_at[0] >= 0 && own_at[1] >= 0) {
          if (tensor.kind == ir::TensorKind::map) own.insert({input, own_at});
        } else if (at[0]->op == Op::index && at[1]->op == Op::index && own_at[0] != own_at[1]) {
          // An index that is not the tensor's own is a reduction's.
          multiplied_.emplace(input, own_at[0] >= 0 ? 0 : 1);
        }
      }
    }
  }

  const ir::Program& program_;
  std::vector<std::set<Source>> sources_;
  std::set<int> gathered_;
  /// Each with the dimension that the product does not sum over.
  std::set<std::pair<int, int>> multiplied_;
};

}  // namespace

std::vector<int> panel_dimensions(const ir::Program& program) {
  const Finder finder(program);
  std::vector<int> dimensions(program.input_count);
  for (int input = 0; input < program.input_count; ++input)
    dimensions[input] = finder.dimension_of(input);
  return dimensions;
}

}  // namespace kiln::graph

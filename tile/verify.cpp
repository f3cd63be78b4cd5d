// The tile IR's verifier.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "support/fail.h"
#include "tile/contraction.h"
#include "tile/ir.h"

namespace kiln::tile {
namespace {

using ir::Op;

class Verifier {
 public:
  explicit Verifier(const Module& module) : module_(module), allocated_(module.buffers.size()) {}

  void check(const Block& block, int depth, bool may_be_parallel) {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<Loop>(&statement)) {
        expect(loop->index == depth, "a loop's index is not its depth");
        expect(may_be_parallel || !loop->parallel, "a parallel loop is inside other work");
        check({&loop->count, 1}, loop->parallel ? 0 : depth);
        check(loop->body, depth + 1, loop->parallel && loop->body.size() == 1);
      } else if (const auto* allocate = std::get_if<Allocate>(&statement)) {
        expect(module_.buffers.at(allocate->buffer).space == Space::local,
               "only local buffers are allocated");
        allocated_[allocate->buffer] = true;
      } else if (const auto* sort = std::get_if<Sort>(&statement)) {
        check(*sort, depth);
      } else {
        check(std::get<Compute>(statement), depth);
      }
    }
    for (const Statement& statement : block) {
      const auto* allocate = std::get_if<Allocate>(&statement);
      if (allocate != nullptr && depth != 0) allocated_[allocate->buffer] = false;
    }
  }

 private:
  void check(const Compute& compute, int depth) {
    const int count = static_cast<int>(compute.axes.size());
    expect(compute.first_index == depth, "a computation's indices do not follow its loops'");
    std::vector<int> axes(count);
    std::iota(axes.begin(), axes.end(), 0);
    expect(std::ranges::is_permutation(compute.order, axes),
           "an order does not list each axis once");
    expect(std::ranges::is_partitioned(compute.order,
                                       [&](int n) { return compute.axes[n].role == Role::free; }),
           "a free axis is inside a reduced one");
    expect(compute.vector_axis < 0 ? compute.lanes == 1
                                   : compute.axes.at(compute.vector_axis).tile % compute.lanes == 0,
           "a tile is not made of whole vectors");
    expect(compute.pipeline_stages >= 1, "a pipeline has no stages");
    verify_contraction(compute);
    std::vector<Expr> bounds;
    for (const Axis& axis : compute.axes)
      bounds.insert(bounds.end(), {axis.range.begin, axis.range.end});
    check(bounds, depth);
    check(compute.expressions(), depth + count);
    for (const Store& store : compute.stores) check(store);
    if (!compute.carry) return;
    for (const Store& store : compute.carry->saves) check(store);
  }

  void check(const Sort& sort, int depth) {
    expect(sort.parts == 1 || depth == 0, "a sort in parts is inside other work");
    check(std::array{sort.rows, sort.length, sort.count}, depth);
    const DType type = module_.buffers.at(sort.keys).type;
    expect(type == i32 || type == i64 || (!sort.gives_positions && (type == f32 || type == f64)),
           "a sort cannot take keys of that type");
    expect(sort.gives_positions || sort.count == sort.length, "a sort gives only some of its keys");
    for (const auto& [number, its_type] : {std::pair(sort.keys, type),
                                           {sort.results, sort.gives_positions ? i64 : type},
                                           {sort.scratch, i64}}) {
      const Buffer& buffer = module_.buffers.at(number);
      expect(buffer.is_own() && !buffer.shape.empty(), "a sort needs rows of Kiln's own memory");
      check_access(number, buffer.shape.size(), its_type);
    }
  }

  void check(const Store& store) const {
    check_access(store.buffer, store.position.size(), store.value->type);
    expect(module_.buffers[store.buffer].space != Space::fault_flag, "the fault flag is stored to");
  }

  void check(std::span<const Expr> roots, int depth) {
    for (const Expr& root : roots)
      expect(root->last_index < depth, "an index is used outside its loop");
    ir::for_each_node(roots, [&](const Expr& node) {
      const Op op = node->op;
      expect(op != Op::read && op != Op::previous && class_of(op) != ir::OpClass::reduction,
             "an expression was not lowered");
      if (op == Op::load)
        check_access(static_cast<int>(node->value), node->operands.size() - 1, node->type);
      if (!is_elementwise(op) || class_of(op) == ir::OpClass::cast || op == Op::where) return;
      const bool keeps_type = !is_comparison(op) && op != Op::random_bits;
      for (const Expr& operand : node->operands) {
        expect(operand->type == (keeps_type ? node->type : node[0]->type),
               "operands differ in type");
      }
    });
  }

  void check_access(int number, std::size_t rank, DType type) const {
    const Buffer& buffer = module_.buffers.at(number);
    expect(buffer.shape.size() == rank && buffer.type == type,
           "an access does not match its buffer");
    expect(buffer.space != Space::local || allocated_[number],
           "a local buffer is used outside its scope");
  }

  const Module& module_;
  std::vector<bool> allocated_;
};

}  // namespace

void verify(const Module& module) {
  Verifier(module).check(module.prepare, 0, true);
  Verifier(module).check(module.run, 0, true);
  if (module.prepare.empty()) return;
  const std::vector<int> of_calls = buffers_in(module.run);
  for (const int buffer : buffers_in(module.prepare)) {
    expect(module.buffers[buffer].space == Space::constant ||
               !std::ranges::binary_search(of_calls, buffer),
           "binding and calls share a buffer that is not constant");
  }
}

}  // namespace kiln::tile

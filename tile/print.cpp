// The tile IR as text.
#include "ir/algebra/print.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/build.h"
#include "support/stack.h"
#include "tile/ir.h"

namespace kiln::tile {
namespace {

using ir::Op;

class Printer {
 public:
  explicit Printer(const Module& module) : module_(module) {}

  std::string run() {
    for (const Buffer& buffer : module_.buffers) {
      if (buffer.space == Space::constant) line("constant " + declaration(buffer));
      if (buffer.space == Space::workspace) line("workspace " + declaration(buffer));
    }
    if (!module_.prepare.empty()) {
      line("when constants are bound:");
      indented([&] { print(module_.prepare); });
    }
    print(module_.run);
    return text_;
  }

 private:
  void line(const std::string& text) { text_ += std::string(indent_, ' ') + text + "\n"; }

  void indented(const std::function<void()>& body) {
    indent_ += 2;
    body();
    indent_ -= 2;
  }

  [[nodiscard]] std::string show(const Expr& expr) const {
    return to_text(expr, [&](const Expr& node) {
      if (node->op == Op::index) return indices_[node->value];
      if (node->op == Op::size) return module_.program->sizes[node->value].name;
      if (node->op == Op::require) return module_.program->tensors[node->value].name;
      return module_.buffers[node->value].name;
    });
  }

  [[nodiscard]] std::string show(std::span<const Expr> list) const {
    std::string text;
    for (const Expr& expr : list) text += (text.empty() ? "" : ", ") + show(expr);
    return text;
  }

  [[nodiscard]] std::string show(const ir::Range& range) const {
    return fmt::format("[{}, {})", show(range.begin), show(range.end));
  }

  [[nodiscard]] std::string declaration(const Buffer& buffer) const {
    return fmt::format("{}: {}[{}]", buffer.name, to_string(buffer.type), show(buffer.shape));
  }

  void print(const Block& block) {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<Loop>(&statement)) {
        line(fmt::format("{} {} < {}:", loop->parallel ? "parallel" : "for", loop->name,
                         show(loop->count)));
        indices_.push_back(loop->name);
        indented([&] { print(loop->body); });
        indices_.pop_back();
      } else if (const auto* allocate = std::get_if<Allocate>(&statement)) {
        line("local " + declaration(module_.buffers[allocate->buffer]));
      } else if (const auto* sort = std::get_if<Sort>(&statement)) {
        print(*sort);
      } else {
        print(std::get<Compute>(statement));
      }
    }
  }

  void print(const Sort& sort) {
    line(fmt::format("sort {} rows of {} {}{}:", show(sort.rows), show(sort.length),
                     module_.buffers[sort.keys].name,
                     sort.parts > 1 ? fmt::format(" in {} parts", sort.parts) : ""));
    indented([&] {
      line(fmt::format("{} = the first {} {}", module_.buffers[sort.results].name, show(sort.count),
                       sort.gives_positions ? "positions" : "keys"));
    });
  }

  void print(const Compute& compute) {
    for (const Axis& axis : compute.axes) indices_.push_back(axis.name);
    line(fmt::format("compute {}:", compute.name));
    indented([&] {
      for (const int number : compute.order) print(compute, number);
      if (compute.contraction) print(compute, *compute.contraction);
      if (is_pipelined(compute))
        line(fmt::format("pipeline of {} stages", compute.pipeline_stages));
      for (const Prefetch& prefetch : compute.prefetches) {
        line(fmt::format("prefetch {} lines of {}", prefetch.end_line - prefetch.first_line,
                         module_.buffers[prefetch.buffer].name));
      }
      int number = 0;
      for (const auto& component : compute.reduction.components) {
        line(fmt::format("acc{} = {}", number++,
                         show(with_elements(component.step, compute.reduction))));
      }
      if (compute.carry && !is_false(compute.carry->resumes)) {
        line(fmt::format("if {}: go on from {}", show(compute.carry->resumes),
                         show(compute.carry->previous)));
      }
      if (compute.carry && !is_true(compute.carry->finishes)) {
        print(compute.carry->saves, opposite(compute.carry->finishes));
      }
      print(compute.stores, compute.carry ? compute.carry->finishes : ir::truth(true));
    });
    indices_.resize(compute.first_index);
  }

  void print(const Compute& compute, const graph::Tensorization& chosen) {
    line(fmt::format("on {}: rows {}, columns {}, terms {}", chosen.instruction->name,
                     compute.axes[chosen.row].name, compute.axes[chosen.column].name,
                     compute.axes[chosen.inner].name));
  }

  // The stages mean nothing to a reduction that reads no local buffer.
  [[nodiscard]] bool is_pipelined(const Compute& compute) const {
    if (compute.pipeline_stages == 1) return false;
    std::vector<Expr> terms;
    for (const auto& component : compute.reduction.components) terms.push_back(component.element);
    return std::ranges::any_of(graph::find_all(Op::load, terms), [&](const Expr& load) {
      return module_.buffers[load->value].space == Space::local;
    });
  }

  static Expr with_elements(const Expr& step, const Reduction& reduction) {
    return ir::replacing(Op::state, [&](const Expr& state) {
      return state->value % 2 == 1 ? reduction.components[state->value / 2].element : Expr();
    })(step);
  }

  void print(const Compute& compute, int number) {
    const Axis& axis = compute.axes[number];
    const char* verb = axis.role == Role::free   ? "over"
                       : axis.role == Role::scan ? "scan"
                                                 : "reduce";
    std::string text = fmt::format("{} {} in {}", verb, axis.name, show(axis.range));
    if (axis.role != Role::free && compute.reduction.sequential) text += " in order";
    if (axis.unmasked.begin) text += " trimmed to " + show(axis.unmasked);
    if (axis.tile > 1) text += fmt::format(" tile {}", axis.tile);
    if (number == compute.vector_axis) text += fmt::format(" lanes {}", compute.lanes);
    if (axis.unroll > 1) text += fmt::format(" unroll {}", axis.unroll);
    line(text);
  }

  void print(const std::vector<Store>& stores, const Expr& when) {
    for (const Store& store : stores) {
      const Expr condition = both(when, store.predicate);
      line(fmt::format("{}{}({}) = {}{}", is_true(condition) ? "" : "if " + show(condition) + ": ",
                       module_.buffers[store.buffer].name, show(store.position), show(store.value),
                       store.kind == StoreKind::plain ? "" : ", past the cache"));
    }
  }

  const Module& module_;
  std::vector<std::string> indices_;
  std::size_t indent_ = 0;
  std::string text_;
};

}  // namespace

std::string to_text(const Module& module) {
  return with_large_stack([&] { return Printer(module).run(); });
}

}  // namespace kiln::tile

#include "codegen/cuda/emit/stores.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/emit/exchange.h"
#include "codegen/cuda/plan/scatters.h"
#include "codegen/cuda/plan/vectors.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Store;

bool is_zero(const Expr& expr) { return expr->op == Op::constant && expr->value == 0; }

std::string_view atomic_function(Op op) {
  return op == Op::max ? "atomic_max" : op == Op::min ? "atomic_min" : "atomic_add";
}

// One Store at all of a thread's points.
struct Writes {
  int buffer;
  std::string_view atomic;
  std::vector<Expr> values;
  /// In memory or in registers.
  std::vector<Access> accesses;
  std::vector<Variable> registers;
  /// For compensated totals: the buffer that takes the rounding errors of the atomic additions.
  int errors = -1;
  /// If so, `values` are the thread's own, but `accesses` are where they go after the exchange.
  std::optional<Exchange> exchange = {};
};

class StoreEmitter {
 public:
  explicit StoreEmitter(ThreadTile& thread)
      : thread_(thread), code_(thread.code()), memory_(thread.memory()), plan_(memory_.plan()) {
    for (const int axis : thread.compute().order) {
      if (thread.compute().axes[axis].role != tile::Role::reduce) axes_.push_back(axis);
    }
  }

  void run(std::span<const Store> stores, bool has_barrier, std::span<const Point> points,
           std::span<const State> states) {
    std::vector<Writes> all;
    std::vector<Expr> values;
    std::vector<Expr> sources;
    const bool is_compensated = thread_.compute().scatters && stores.size() > 1;
    for (const Store& store : is_compensated ? stores.first(1) : stores) {
      sources.push_back(store.value);
      Writes writes = collect(store, points, states);
      if (is_compensated) writes.errors = stores[1].buffer;
      if (try_copy(writes)) continue;
      try_exchange(store, points, writes);
      values.insert(values.end(), writes.values.begin(), writes.values.end());
      all.push_back(std::move(writes));
    }
    if (overwrites_registers(stores, sources)) values = code_.hold(values);
    const std::vector<std::string> texts = code_(values);
    for (const Writes& writes : all) load_positions(writes);
    if (has_barrier) memory_.barrier();
    std::span<const std::string> rest = texts;
    for (const Writes& writes : all) {
      const std::span<const std::string> own = rest.first(writes.values.size());
      if (writes.exchange) {
        write(writes, emit_exchange(code_, *writes.exchange,
                                    plan_.module.buffers[writes.buffer].type, own));
      } else {
        write(writes, own);
      }
      rest = rest.subspan(writes.values.size());
    }
  }

 private:
  // Whether the `stores` replace registers that the `values` read.
  [[nodiscard]] bool overwrites_registers(std::span<const Store> stores,
                                          std::span<const Expr> values) const {
    return std::ranges::any_of(graph::find_all(Op::load, values), [&](const Expr& load) {
      return plan_.placements[load->value].space == MemorySpace::registers &&
             std::ranges::count(stores, load->value, &Store::buffer) > 0;
    });
  }

  Writes collect(const Store& store, std::span<const Point> points, std::span<const State> states) {
    const tile::Compute& compute = thread_.compute();
    const Placement& placement = plan_.placements[store.buffer];
    const bool is_atomic =
        compute.scatters && placement.space != MemorySpace::registers && !thread_.step().is_serial;
    const auto update = is_atomic ? as_atomic_update(store) : std::nullopt;
    Writes writes{store.buffer, update ? atomic_function(update->op) : ""};
    // An exchange goes straight to memory, so that threads may store to one element without a race.
    if (store.kind == tile::StoreKind::atomic) writes.atomic = "atomic_store";
    for (std::size_t n = 0; n < points.size(); ++n) {
      const auto at = [&](const Expr& expr) {
        return thread_.result_at(expr, points[n], states.empty() ? State() : states[n]);
      };
      std::vector<Expr> position;
      for (const Expr& coordinate : store.position) position.push_back(at(coordinate));
      Expr value = at(update ? update->operand : store.value);
      if (placement.space == MemorySpace::registers) {
        writes.registers.push_back(memory_.target(store.buffer, position, *thread_.step().compute));
      } else {
        if (placement.is_zero_filled)
          value = where(thread_.is_inside(axes_, points[n]), value, ir::number(0, value->type));
        writes.accesses.push_back(
            {memory_.offset(store.buffer, position),
             is_stored(store, points[n], states.empty() ? State() : states[n])});
      }
      writes.values.push_back(value);
    }
    return writes;
  }

  // Stores to global memory become 16 bytes wide if lanes can trade their narrower runs.
  void try_exchange(const Store& store, std::span<const Point> points, Writes& writes) {
    std::vector<Expr> address = store.position;
    address.push_back(store.predicate);
    const auto is_local = [&](const Expr& load) {
      return plan_.module.buffers[load->value].space == tile::Space::local;
    };
    if (plan_.placements[store.buffer].space != MemorySpace::global || thread_.compute().scatters ||
        !writes.atomic.empty() || !graph::find_all(Op::accumulator, address).empty() ||
        std::ranges::any_of(graph::find_all(Op::load, address), is_local))
      return;
    // Nothing would order one lane's store after another's load of the same element.
    const auto is_overwritten = [&](const Expr& load) {
      return plan_.storage_of(static_cast<int>(load->value)) == plan_.storage_of(store.buffer);
    };
    if (std::ranges::any_of(loads_in(thread_.compute()), is_overwritten)) return;
    const DType type = plan_.module.buffers[store.buffer].type;
    const auto exchange =
        find_exchange(thread_.layout(), thread_.compute().vector_axis, type, points);
    if (!exchange) return;
    std::vector<Access> accesses;
    thread_.with_layout(exchange->layout, [&] {
      for (const Point& point : exchange->points) {
        std::vector<Expr> position;
        for (const Expr& coordinate : store.position)
          position.push_back(thread_.result_at(coordinate, point));
        accesses.push_back({memory_.offset(store.buffer, position), is_stored(store, point, {})});
      }
    });
    if (find_runs(accesses, type).size() >= find_runs(writes.accesses, type).size()) return;
    writes.accesses = std::move(accesses);
    writes.exchange = exchange;
  }

  Expr is_stored(const Store& store, const Point& point, const State& state) {
    const bool fills = plan_.placements[store.buffer].is_zero_filled;
    const Expr inside = fills ? ir::truth(true) : thread_.is_inside(axes_, point);
    return both(both(thread_.is_owner(), inside), thread_.result_at(store.predicate, point, state));
  }

  // Those of a scatter are loaded together, as vectors, rather than each just before its store.
  void load_positions(const Writes& writes) {
    std::vector<Expr> needed;
    for (const auto& [offset, predicate] : writes.accesses)
      needed.insert(needed.end(), {offset, predicate});
    code_(graph::find_all(Op::load, needed));
  }

  // In a pipeline, what is a load or else zero goes to shared memory without passing registers.
  bool try_copy(const Writes& writes) {
    const std::optional<int>& pipeline = plan_.placements[writes.buffer].pipeline;
    if (!pipeline || !plan_.pipelines[*pipeline].is_asynchronous) return false;
    std::vector<Access> sources;
    std::int64_t from = -1;
    for (Expr value : writes.values) {
      Expr guard = ir::truth(true);
      for (; value->op == Op::where && is_zero(value[2]); value = Expr(value[1]))
        guard = both(guard, value[0]);
      if (value->op != Op::load || value->type == boolean || (from >= 0 && value->value != from))
        return false;
      from = value->value;
      Expr predicate = ir::truth(true);
      for (const Expr& part : conjuncts(both(guard, value[0]))) predicate = both(predicate, part);
      sources.push_back({value[1], predicate});
    }
    const DType type = writes.values[0]->type;
    const std::vector<Run> runs = find_runs(sources, type);
    const auto is_vector_there_too = [&](const Run& run) {
      const Access& first = writes.accesses[run.members[0]];
      for (std::size_t n = 0; n < run.members.size(); ++n) {
        const Access& access = writes.accesses[run.members[n]];
        if (access.offset != first.offset + static_cast<std::int64_t>(n) ||
            access.predicate != first.predicate)
          return false;
      }
      return alignment(first.offset) >= std::ssize(run.members) &&
             run.members.size() * size_of(type) >= 4;
    };
    if (!std::ranges::all_of(runs, is_vector_there_too)) return false;
    for (const Run& run : runs) {
      const Access& target = writes.accesses[run.members[0]];
      const std::string to = code_.address(writes.buffer, target.offset);
      const std::string source =
          code_.address(static_cast<int>(from), sources[run.members[0]].offset);
      const std::string guards = guards_of(run, sources);
      code_.line("{}copy_async{}<{}>({}, {}{});", if_needed(target.predicate), suffix_of(run),
                 run.members.size(), to, source, guards);
    }
    return true;
  }

  static std::string_view suffix_of(const Run& run) { return run.is_whole ? "" : "_ragged"; }

  std::string if_needed(const Expr& condition) {
    return is_true(condition) ? "" : fmt::format("if ({}) ", code_(condition));
  }

  std::string guards_of(const Run& run, std::span<const Access> accesses) {
    std::vector<Expr> predicates;
    for (const std::size_t member : run.members) predicates.push_back(accesses[member].predicate);
    if (run.is_whole) predicates.resize(is_true(predicates[0]) ? 0 : 1);
    return predicates.empty() ? "" : fmt::format(", {}", fmt::join(code_(predicates), ", "));
  }

  void write(const Writes& writes, std::span<const std::string> values) {
    for (std::size_t n = 0; n < writes.registers.size(); ++n)
      code_.line("{} = {};", writes.registers[n].name, values[n]);
    const DType type = plan_.module.buffers[writes.buffer].type;
    if (!writes.atomic.empty()) {
      for (std::size_t n = 0; n < values.size(); ++n) {
        std::string at = code_.address(writes.buffer, writes.accesses[n].offset);
        if (writes.errors >= 0)
          at += ", " + code_.address(writes.errors, writes.accesses[n].offset);
        code_.line("{}{}({}, {}({}));", if_needed(writes.accesses[n].predicate), writes.atomic, at,
                   type_name(writes.values[n]->type), values[n]);
      }
      return;
    }
    for (const Run& run : find_runs(writes.accesses, type)) {
      std::vector<std::string_view> elements;
      for (const std::size_t member : run.members) elements.emplace_back(values[member]);
      const std::string to = code_.address(writes.buffer, writes.accesses[run.members[0]].offset);
      code_.line("store{}<{}>({}, {{{}}}{});", suffix_of(run), elements.size(), to,
                 fmt::join(elements, ", "), guards_of(run, writes.accesses));
    }
  }

  ThreadTile& thread_;
  Code& code_;
  Memory& memory_;
  const KernelPlan& plan_;
  /// Those of the results.
  std::vector<int> axes_;
};

void emit_in_batches(ThreadTile& thread, std::span<const Store> stores, bool has_barrier,
                     std::span<const Point> points, std::span<const State> states) {
  const int axis = thread.compute().vector_axis;
  const bool follows_product = std::ranges::any_of(
      thread.memory().plan().distributions.of, [](auto& one) { return one.product.has_value(); });
  if (!follows_product || axis < 0)
    return StoreEmitter(thread).run(stores, has_barrier, points, states);
  // The sums of tensor cores leave too few registers for all of an epilogue at once.
  constexpr std::int64_t kColumns = 32;
  constexpr std::size_t kManyPoints = 64;
  const std::int64_t rows = stores.size() > 1 ? 1 : kFragment;
  const bool by_rows = points.size() >= kManyPoints;
  std::map<Point, std::pair<std::vector<Point>, std::vector<State>>> batches;
  for (std::size_t n = 0; n < points.size(); ++n) {
    Point batch = {points[n][axis] / kColumns};
    for (int other = 0; by_rows && other < std::ssize(points[n]); ++other)
      batch.push_back(other == axis ? 0 : points[n][other] / rows);
    auto& [own_points, own_states] = batches[batch];
    own_points.push_back(points[n]);
    if (!states.empty()) own_states.push_back(states[n]);
  }
  for (const auto& [number, batch] : batches)
    StoreEmitter(thread).run(stores, has_barrier, batch.first, batch.second);
}

}  // namespace

void emit_stores(ThreadTile& thread, std::span<const Point> points, std::span<const State> states) {
  emit_in_batches(thread, thread.compute().stores, thread.step().has_barrier_before_stores, points,
                  states);
}

void emit_saves(ThreadTile& thread, std::span<const Point> points, std::span<const State> states) {
  emit_in_batches(thread, thread.compute().carry->saves, thread.step().has_barrier_before_saves,
                  points, states);
}

void emit_map(ThreadTile& thread) {
  const std::vector<int>& axes = thread.compute().order;
  thread.code().when(thread.step().is_serial ? thread.is_owner() : ir::truth(true), [&] {
    thread.walk(axes, [&] { emit_stores(thread, thread.points(axes), {}); });
  });
}

}  // namespace kiln::cuda::codegen

#include "codegen/llvm/generate.h"

#include <algorithm>
#include <array>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/reduction.h"
#include "codegen/llvm/repeats.h"
#include "codegen/llvm/sorts.h"
#include "support/stack.h"

namespace kiln::cpu {
namespace {

// The statements of one function.
class BlockEmitter {
 public:
  BlockEmitter(const Frame& frame, const tile::Statement& statement, Value worker)
      : frame_(frame),
        builder_(frame.builder()),
        evaluator_(frame),
        flatten_(flattening(frame.module())) {
    evaluator_.prepare({&statement, 1}, worker);
  }

  void emit(const tile::Statement& statement, const ir::Facts& facts) {
    if (const auto* loop = std::get_if<tile::Loop>(&statement)) {
      builder_.loop(builder_.integer(0), evaluator_(flatten_(loop->count)), 1,
                    [&](Value counter) { emit_trip(*loop, counter, facts); });
    } else if (const auto* compute = std::get_if<tile::Compute>(&statement)) {
      TileWalk walk(frame_, evaluator_, *compute, facts);
      evaluator_.scoped([&] { body(walk, 0).emit(); });
    } else if (const auto* sort = std::get_if<tile::Sort>(&statement)) {
      emit_sort(frame_, evaluator_, *sort);
    }
  }

  // Parallel loops that are directly nested share one count, of which the innermost moves fastest.
  void emit_task(std::span<const tile::Loop* const> loops, Value task) {
    ir::Facts facts;
    for (const tile::Loop* loop : loops.first(loops.size() - 1))
      facts.assume(loop->index, {ir::integer(0), loop->count});
    Value innermost;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      const Value count = evaluator_((*loop)->count);
      const Value outer = loop + 1 == loops.rend() ? builder_.integer(0) : task / count;
      evaluator_.bind(ir::index((*loop)->index), task - outer * count);
      if (loop == loops.rbegin()) innermost = task - outer * count;
      task = outer;
    }
    emit_trip(*loops.back(), innermost, facts);
  }

 private:
  void emit_trip(const tile::Loop& loop, Value counter, ir::Facts facts) {
    facts.assume(loop.index, {ir::integer(0), flatten_(loop.count)});
    evaluator_.in_loop(loop.index, counter, [&] {
      for (const tile::Statement& statement : loop.body) emit(statement, facts);
    });
  }

  // What is inside the loops of the first `level` axes.
  TileWalk::Body body(TileWalk& walk, std::size_t level) {
    const tile::Compute& compute = walk.compute();
    if (level < compute.order.size() &&
        compute.axes[compute.order[level]].role == tile::Role::free) {
      return {{}, [this, &walk, level, axis = compute.order[level]] {
                if (axis == walk.compute().order.back()) walk.prefetch_row();
                walk.walk(axis, walk.compute().axes[axis].range,
                          [&] { return body(walk, level + 1); });
              }};
    }
    if (!compute.reduction.components.empty())
      return {{}, [this, &walk] { emit_reduction(builder_, evaluator_, walk); }};

    std::vector<std::vector<TileWalk::Write>> points;
    std::vector<Expr> roots;
    for (const Point& point : walk.points(compute.order)) {
      for (const auto& write : points.emplace_back(walk.writes(compute.stores, point, {}))) {
        roots.insert(roots.end(), {write.value, write.offset, write.predicate});
      }
    }
    return {roots, [&walk, points = std::move(points)] {
              walk.prefetch();
              walk.emit(points);
            }};
  }

  const Frame& frame_;
  Builder& builder_;
  Evaluator evaluator_;
  ir::Rewriter flatten_;
};

// Claiming a task costs an atomic operation, and that waits for all stores. So where a thread would
// get very many iterations, each task is a batch of them.
struct Batches {
  Batches(const Frame& frame, std::span<const tile::Loop* const> loops) {
    constexpr std::int64_t kTasksForEachThread = 32;
    Builder& builder = frame.builder();
    Evaluator evaluate(frame);
    const Value one = builder.integer(1);
    iterations = one;
    for (const tile::Loop* loop : loops)
      iterations = iterations * max(evaluate(loop->count), builder.integer(0));
    size = max(iterations / (frame.threads() * builder.integer(kTasksForEachThread)), one);
    count = (iterations + size - one) / size;
  }

  Value iterations;
  Value size;
  Value count;
};

bool has_non_temporal_stores(const tile::Statement& root) {
  bool found = false;
  tile::for_each_statement({&root, 1}, [&](const tile::Statement& statement) {
    if (const auto* compute = std::get_if<tile::Compute>(&statement))
      found |= std::ranges::count(compute->stores, tile::StoreKind::non_temporal,
                                  &tile::Store::kind) > 0;
  });
  return found;
}

void launch(const Frame& frame, const tile::Statement& statement) {
  Builder& builder = frame.builder();
  std::vector<const tile::Loop*> parallel;
  for (const auto* loop = std::get_if<tile::Loop>(&statement); loop != nullptr && loop->parallel;) {
    parallel.push_back(loop);
    loop = loop->body.size() == 1 ? std::get_if<tile::Loop>(loop->body.data()) : nullptr;
  }
  const Pointer task =
      builder.function("", 2, [&](Pointer context, std::span<const Value> arguments) {
        const Frame inner(builder, frame.module(), context);
        BlockEmitter emitter(inner, statement, arguments[1]);
        if (parallel.empty()) {
          emitter.emit(statement, {});
        } else {
          const Batches batches(inner, parallel);
          const Value first = arguments[0] * batches.size;
          builder.loop(first, min(first + batches.size, batches.iterations), 1,
                       [&](Value iteration) { emitter.emit_task(parallel, iteration); });
        }
        if (has_non_temporal_stores(statement)) builder.finish_streaming();
        return Value();
      });
  if (parallel.empty()) {
    builder.call(task, std::array{frame.context()},
                 std::array{builder.integer(0), builder.integer(0)});
  } else {
    frame.parallel_for(task, Batches(frame, parallel).count);
  }
}

void define_entry(Builder& builder, const tile::Module& module, const char* name) {
  builder.function(name, 0, [&](Pointer context, std::span<const Value>) {
    const Frame frame(builder, module, context);
    emit_with_repeats(frame, [&](int first, int end) {
      for (const tile::Statement& statement : std::span(module.run).subspan(first, end - first)) {
        if (!std::holds_alternative<tile::Allocate>(statement)) launch(frame, statement);
      }
    });
    return Value();
  });
}

// A product of i64 could wrap round to something small, so each buffer is measured in f64 too.
Expr elements_of(const tile::Buffer& buffer) {
  Expr elements = ir::real(1, f64);
  for (const Expr& extent : buffer.shape) elements = elements * cast(f64, extent);
  return elements;
}

Value unless_too_many(Builder& builder, Value elements, Value bytes) {
  return where(elements < builder.real(kMaxWorkspaceBytes, f64), bytes, builder.integer(-1));
}

void define_workspace_bytes(Builder& builder, const tile::Module& module, const char* name) {
  builder.function(name, 0, [&](Pointer context, std::span<const Value>) {
    const Frame frame(builder, module, context);
    Evaluator evaluate(frame);
    Value largest = builder.real(0, f64);
    for (const int number : tile::buffers_in(module.run)) {
      const tile::Buffer& buffer = module.buffers[number];
      if (buffer.is_own() && buffer.space != tile::Space::constant)
        largest = max(largest, evaluate(elements_of(buffer)));
    }
    const Value shared = evaluate(module.shared_bytes);
    return unless_too_many(builder, largest,
                           shared + frame.threads() * evaluate(module.local_bytes));
  });
}

void define_constant_bytes(Builder& builder, const tile::Module& module) {
  builder.function(kConstantBytesSymbol, 1, [&](Pointer context, std::span<const Value> number) {
    const Frame frame(builder, module, context);
    Evaluator evaluate(frame);
    Value bytes = builder.integer(0);
    for (const tile::Buffer& buffer : module.buffers) {
      if (buffer.space != tile::Space::constant) continue;
      const Value elements = evaluate(elements_of(buffer));
      const Value own =
          unless_too_many(builder, elements, evaluate(module.constant_bytes[buffer.argument]));
      bytes = where(number[0] == builder.integer(buffer.argument), own, bytes);
    }
    return bytes;
  });
}

}  // namespace

std::string generate(const tile::Module& module, const Target& target, Output output) {
  return with_large_stack([&] {
    Builder builder(target);
    const tile::Module binding = tile::binding_of(module);
    define_workspace_bytes(builder, module, kWorkspaceBytesSymbol);
    define_workspace_bytes(builder, binding, kBindingBytesSymbol);
    define_constant_bytes(builder, module);
    define_entry(builder, binding, kPrepareSymbol);
    define_entry(builder, module, kRunSymbol);
    return builder.finish(output);
  });
}

}  // namespace kiln::cpu

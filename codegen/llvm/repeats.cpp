#include "codegen/llvm/repeats.h"

#include <algorithm>
#include <array>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/evaluator.h"
#include "codegen/llvm/instructions.h"

namespace kiln::cpu {
namespace {

class RepeatEmitter {
 public:
  RepeatEmitter(const Frame& frame, const std::function<void(int, int)>& emit_statements)
      : frame_(frame),
        builder_(frame.builder()),
        module_(frame.module()),
        emit_statements_(emit_statements) {}

  void run() {
    const ir::Program& program = *module_.program;
    const int given = program.input_count + static_cast<int>(program.outputs.size());
    int all = given;
    for (const tile::Buffer& buffer : module_.buffers) {
      if (buffer.space == tile::Space::argument) all = std::max(all, buffer.argument + 1);
    }
    const auto given_sizes = std::ranges::count(program.sizes, false, &ir::SizeInfo::is_counter);
    with_longer_table(offsetof(Context, arguments), given, all, arguments_, [&] {
      with_longer_table(offsetof(Context, sizes), given_sizes, std::ssize(program.sizes), sizes_,
                        [&] { emit(0, static_cast<int>(module_.run.size()), module_.repeats); });
    });
  }

 private:
  void with_longer_table(std::size_t field, std::int64_t given, std::int64_t length, Pointer& table,
                         const std::function<void()>& body) {
    const Pointer original = builder_.load_pointer(frame_.field(field));
    table = builder_.stack(length * 8);
    for (std::int64_t n = 0; n < length; ++n) {
      builder_.store(entry(table, n),
                     n < given ? builder_.load(entry(original, n), i64) : builder_.integer(0));
    }
    builder_.store_pointer(frame_.field(field), table);
    body();
    builder_.store_pointer(frame_.field(field), original);
  }

  Pointer entry(Pointer table, std::int64_t number) {
    return builder_.offset(table, builder_.integer(number), i64);
  }

  Pointer address(int number) {
    const tile::Buffer& buffer = module_.buffers[number];
    if (!buffer.is_own()) return frame_.argument(buffer.argument);
    return builder_.offset(frame_.workspace(), Evaluator(frame_)(buffer.offset), u8);
  }

  void move(int buffer, Pointer to) {
    builder_.store_pointer(entry(arguments_, module_.buffers[buffer].argument), to);
  }

  void copy(int from, int to) {
    builder_.branch(!builder_.are_same(address(from), address(to)), [&] {
      builder_.copy(address(to), address(from), Evaluator(frame_)(module_.buffers[to].bytes()));
    });
  }

  void emit(int first, int end, std::span<const ir::Repeat> repeats) {
    ir::for_each_run(first, end, repeats, emit_statements_,
                     [&](const ir::Repeat& repeat) { emit(repeat); });
  }

  void emit(const ir::Repeat& repeat) {
    for (const auto& [initial, current, next, last, spare] : repeat.carried) {
      if (spare < 0) copy(initial, last);
      if (spare >= 0) move(current, address(initial));
    }
    const Value count = Evaluator(frame_)(repeat.count);
    builder_.loop_until(builder_.integer(0), count, 1, [&](Value step) {
      builder_.store(entry(sizes_, repeat.counter), step);
      return emit_step(repeat, builder_.integer(0) < (count & builder_.integer(1)));
    });
    for (const ir::Repeat::Carried& carried : repeat.carried) {
      if (carried.spare >= 0) copy(carried.current, carried.last);
    }
  }

  // Gives whether it was the last.
  Value emit_step(const ir::Repeat& repeat, Value is_count_odd) {
    for (const auto& [initial, current, next, last, spare] : repeat.carried) {
      if (spare < 0) continue;
      const Value takes_last = (!builder_.are_same(address(current), address(last))) &
                               (builder_.are_same(address(current), address(spare)) | is_count_odd);
      move(next, builder_.select(takes_last, address(last), address(spare)));
    }
    emit(repeat.first, repeat.end, repeat.inner);
    builder_.call(builder_.load_pointer(frame_.field(offsetof(Context, poll))),
                  std::array{frame_.context()}, {});
    Value has_ended = !(builder_.load(frame_.fault_flag(), i64) == builder_.integer(0));
    if (repeat.until >= 0) has_ended = has_ended | builder_.load(address(repeat.until), boolean);
    for (const ir::Repeat::Carried& carried : repeat.carried) {
      if (carried.spare >= 0) move(carried.current, address(carried.next));
    }
    return has_ended;
  }

  const Frame& frame_;
  Builder& builder_;
  const tile::Module& module_;
  const std::function<void(int, int)>& emit_statements_;
  Pointer arguments_;
  Pointer sizes_;
};

}  // namespace

void emit_with_repeats(const Frame& frame, const std::function<void(int, int)>& emit_statements) {
  if (frame.module().repeats.empty()) {
    emit_statements(0, static_cast<int>(frame.module().run.size()));
  } else {
    RepeatEmitter(frame, emit_statements).run();
  }
}

}  // namespace kiln::cpu

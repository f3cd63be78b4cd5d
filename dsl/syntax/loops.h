// The checked constructor of `iterate`, and the rules for what is defined in its body.
//
// A tensor belongs to a loop if it uses the step's index, is carried, or reads one that belongs to
// the loop. Any other is computed before the loop, unless a read of it may fail and the loop may
// have no steps: then it belongs to the loop too.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

inline constexpr int kDeepestLoops = 16;

/// What the tensors of a body know of their loop. It owns no tensor, so there is no cycle.
struct Loop {
  /// The user's index. In the definitions of the body it is replaced by `step`.
  IndexPtr written;
  IndexPtr step;
  std::string place;
  /// 1 unless it was written in another's body.
  int depth = 1;
  bool may_be_empty = true;
};

/// A whole loop, which its `last` tensors own.
struct Iteration {
  struct Carried {
    TensorPtr current;
    TensorPtr initial;
    TensorPtr next;
    /// What its last value is called if no output needs it.
    std::string result;
  };

  LoopPtr loop;
  std::vector<Carried> carried;
  TensorPtr until;
};

/// A loop whose body is being built.
struct OpenLoop {
  LoopPtr loop;
  const OpenLoop* outer = nullptr;
  TensorPtr until = {};
};

/// The innermost on this thread, or null.
OpenLoop* open_loop();

/// Makes `loop` this thread's open_loop() for as long as it lives. It may be null.
class LoopScope {
 public:
  explicit LoopScope(OpenLoop* loop);
  LoopScope(const LoopScope&) = delete;
  LoopScope& operator=(const LoopScope&) = delete;
  ~LoopScope();

 private:
  OpenLoop* before_;
};

struct Start {
  TensorPtr initial;
  /// The names of the carried tensor and of its last value.
  std::string name;
  std::string result;
  Place place;
};

struct Next {
  TensorPtr tensor;
  Place place;
};

/// Builds a step, from the carried tensors to their next values.
using Body = std::function<std::vector<Next>(const std::vector<TensorPtr>& carried)>;

/// The last values. `body` is called once, and again whenever it shows that an initial value with
/// no type of its own should have another.
std::vector<TensorPtr> make_loop(const IndexPtr& index, const std::vector<Start>& starts,
                                 const Body& body, const Place& place);

/// Ends the open loop after the step in which `condition` is true.
void set_until(const NodePtr& condition, const Place& place);
void set_until(const TensorPtr& condition, const Place& place);

// For the constructors of expressions and tensors.

/// The open loop whose steps `index` counts, or null.
const Loop* loop_counted_by(const IndexPtr& index);
/// Refuses an index that counts an open loop's steps. `what` completes "... cannot run over it".
void check_not_step(const IndexPtr& index, std::string_view what, const Place& place);
/// `expressions`, with the open loops' own indices in place of the user's.
Nodes with_steps(Nodes expressions, const Place& place);
/// Refuses a tensor that belongs to a loop which is not open.
void check_in_scope(const Tensor& tensor, const Place& place);
/// Sets the loops of a map or a scatter that has its sources.
void find_loops(Tensor& tensor, const Place& place);
/// Whether an open loop plainly has no steps.
bool is_never_run();

/// Adds those of `more` that `loops` lacks. Both have the outermost first.
void add_loops(std::vector<LoopPtr>& loops, const std::vector<LoopPtr>& more);

}  // namespace kiln::ast

// One call of a kernel, checked and laid out. All that depends on types, shapes and strides is done
// once, so that calls which differ only in their pointers repeat none of it.
#pragma once

#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/arguments.h"
#include "runtime/freestanding/call_checks.h"
#include "runtime/launcher.h"
#include "runtime/overlap.h"

namespace kiln::runtime {

/// The sizes of a call. `bound` is what the constant inputs of a bound kernel say of them, and null
/// for another kernel. `outputs` is nothing if they are not known yet.
std::vector<std::int64_t> call_sizes(const Signature& signature, const SizeSolver* bound,
                                     std::span<const Buffer> inputs,
                                     std::optional<std::span<const Buffer>> outputs,
                                     const Sizes& given);

struct CallArguments {
  std::span<const Buffer> inputs;
  std::span<const Buffer> outputs;

  [[nodiscard]] std::size_t size() const { return inputs.size() + outputs.size(); }
  const Buffer& operator[](std::size_t place) const {
    return place < inputs.size() ? inputs[place] : outputs[place - inputs.size()];
  }
};

/// For one thread at a time. The signature must outlive it.
class Call {
 public:
  using MakeLauncher = std::function<std::unique_ptr<Launcher>(CallLayout)>;

  /// Throws if the arguments do not fit the kernel, before it makes the launcher. It touches none
  /// of their memory. `bound` is as for call_sizes().
  Call(const Signature& signature, const SizeSolver* bound, const CallArguments& arguments,
       const CallOptions& options, const MakeLauncher& make_launcher);

  /// Whether this is also the call for these arguments.
  [[nodiscard]] bool matches(const CallArguments& arguments, const CallOptions& options) const;

  /// At any alignment.
  [[nodiscard]] std::size_t workspace_bytes() const {
    return kiln_padded_workspace(aligned_bytes_, memory_alignment_);
  }

  /// The arguments must match. `workspace` is that of the options, or if they have none, one that
  /// has workspace_bytes(). Throws if theirs is too short or if arrays overlap. Allocates nothing.
  void run(const CallArguments& arguments, const CallOptions& options, std::byte* workspace);

 private:
  struct Slot {
    int argument = 0;
    /// The buffer that the call was laid out for. Its pointer is stale, but as aligned.
    Buffer like;
    ByteRange range;
    /// Where its dense copy lies in the workspace, if it needs one.
    std::optional<std::size_t> copy_at = {};
    /// For an output in place, the slot of its input; and the other way round.
    std::optional<std::size_t> partner = {};
    /// A scalar on the host, which a GPU's kernels get as a parameter.
    bool by_value = false;
  };

  void add_slots(std::span<const int> numbers, std::span<const Buffer> buffers);
  [[nodiscard]] std::int64_t stride_divisor() const;
  void check_memory(const CallArguments& arguments, const CallOptions& options) const;
  [[nodiscard]] bool collides(const CallArguments& arguments, std::span<std::byte> lent,
                              std::int64_t written, std::int64_t other) const;
  [[noreturn]] void refuse(KilnMemoryVerdict verdict, std::size_t lent_bytes) const;
  void copy_in(const CallArguments& arguments, std::byte* workspace, Stream stream);
  void copy_out(const CallArguments& arguments, std::byte* workspace, Stream stream) const;
  [[nodiscard]] const std::string& name_of(const Slot& slot) const;

  const Signature* signature_;
  Sizes given_sizes_;
  int given_threads_;
  std::size_t argument_alignment_;
  std::size_t memory_alignment_;
  std::size_t input_count_;
  std::vector<Slot> slots_;
  std::unique_ptr<Launcher> launcher_;
  std::vector<void*> pointers_;
  /// Whether any argument has a dense copy or is in place.
  bool may_copy_ = false;
  /// The workspace holds the dense copies, and then the launcher's own.
  std::size_t launcher_at_ = 0;
  std::size_t aligned_bytes_ = 0;
};

}  // namespace kiln::runtime

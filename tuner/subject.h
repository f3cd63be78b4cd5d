// One kernel to tune: a small program, or a part of a large one.
#pragma once

#include <memory>
#include <optional>

#include "tuner/database.h"
#include "tuner/search/guidance.h"
#include "tuner/tune.h"

namespace kiln::tuner {

class Subject {
 public:
  /// `options` must outlive it.
  Subject(jit::Request general, const TuneOptions& options);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  /// For the code that is timed, which is what a call with the typical sizes runs.
  [[nodiscard]] const jit::Request& request() const { return request_; }
  /// Whether that is a variant, beside which compile() needs the general code.
  [[nodiscard]] bool is_variant() const;
  [[nodiscard]] Database& database() { return database_; }
  [[nodiscard]] const Database& database() const { return database_; }

  /// Its space and strategy last as long as the subject. `part` is its place in the task's.
  /// `effects` are shared by all the parts of a large program.
  SearchPart open_search(const Overrides& overrides, const Task& task, int part,
                         const std::shared_ptr<SharedEffects>& effects);

 private:
  jit::Request general_;
  jit::Request request_;
  Database database_;
  std::optional<StageHashes> stage_hashes_;
  SearchSpace space_;
  std::unique_ptr<SearchStrategy> strategy_;
};

}  // namespace kiln::tuner

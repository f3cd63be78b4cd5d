// Keeps TMA and wgmma off a GPU that has not passed the self-test.
//
// A request starts out with warpgroups, and gives them up only when it is refused. So code that has
// no use for them keeps its key in the cache, whenever the verdict comes and whatever it is.
#pragma once

#include <optional>
#include <string>

#include "jit/records.h"

namespace kiln::jit {

/// The same, for mma.sync alone. Its code has keys of its own, but its tunings do not.
runtime::Target without_warpgroups(runtime::Target target);
Request without_warpgroups(Request request);
Candidate without_warpgroups(Candidate candidate);

/// Whether the request has warpgroups and must give them up, because of KILN_WGMMA=0.
bool is_turned_off(const Request& request);

/// The same, or because of a verdict that is known already. A target with no GPU here has none.
bool is_refused(const Request& request);

/// The same, after the self-test if there is no verdict and the module's code would use warpgroups.
bool is_refused(const Request& request, const tile::Module& module);

/// The same, after the self-test if there is no verdict and a search might put a product on them.
bool is_search_refused(const Request& request);

struct StoredCode {
  /// It has given up warpgroups if the code is stored for that.
  Candidate candidate;
  codegen::ObjectCode object;
};

/// The candidate's code in its cache, if that may run. Code with warpgroups and no verdict causes
/// the self-test, or is taken on trust if `may_test` is false.
std::optional<StoredCode> find_code(const Candidate& candidate, bool may_test = true);

}  // namespace kiln::jit

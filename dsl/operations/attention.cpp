// Scaled dot-product attention.

#include <kiln/buffer.h>

#include "dsl/operations/products.h"
#include "dsl/operations/reducing.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

// Whether the query at a position of the scores sees the key there, if anything restricts that.
std::optional<Expr> sees(const AttentionOptions& options, const Expr& queries, const Expr& keys,
                         const Position& at) {
  std::optional<Expr> seen;
  if (options.causal) {
    const Expr& query = at[at.size() - 2];
    seen = at.back() <= (same(keys, queries) ? query : query + simplified(keys - queries));
  }
  if (options.mask) {
    const Expr mask = broadcast_read(*options.mask, at);
    const Expr allowed = is_float(mask.type()) ? mask != -inf : mask;
    seen = seen ? *seen && allowed : allowed;
  }
  return seen;
}

// A softmax along the last axis that gives exactly 0 to what is not seen, and to a score of -inf.
// So a row of nothing else is all 0, where a plain softmax is NaN.
Tensor masked_softmax(const LibraryCall& call, const Tensor& scores, const Guard& is_seen) {
  const Reducing over(call, scores, -1);
  const Position at = position_of(over.all);
  const Expr counts = is_seen(at) && over.element != -inf;
  const Expr top = over.stored(max_over(over.bound, over.element));
  const Expr weight = define(over.all, exp(over.element - top))(at);
  const Expr total = over.stored(sum(over.bound, where(counts, weight, 0)));
  return define(over.all, where(counts, define(over.all, weight / total)(at), 0));
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 Location where) {
  const LibraryCall call("attention", where);
  for (const Tensor& x : {q, k, v}) require_rank(call, x, 2, kMaxRank, "[..., tokens, features]");
  const Expr depth = q.shape().back();
  const Expr queries = q.shape()[q.rank() - 2];
  const Expr keys = k.shape()[k.rank() - 2];
  if (!same(depth, k.shape().back())) {
    call.refuse("{} and {} differ in depth", describe(q), describe(k));
  }
  if (!same(keys, v.shape()[v.rank() - 2])) {
    call.refuse("{} and {} differ in their number of keys", describe(k), describe(v));
  }
  const Tensor dots = einsum("...id,...jd->...ij", {q, k});
  if (options.mask) require_broadcast(call, *options.mask, dots.shape());

  const IndexList indices = indices_for(dots.shape());
  const Position at = position_of(indices);
  // Beside products on matrix units, a division for each score would take much of the time.
  const bool is_narrow = (v.type() == f16 || v.type() == bf16) && dots.type() == f32;
  Expr score = options.scale ? dots(at) * *options.scale
               : is_narrow   ? dots(at) * (1 / sqrt(depth))
                             : dots(at) / sqrt(depth);
  if (options.mask && is_float(options.mask->type())) {
    score = score + broadcast_read(*options.mask, at);
  }
  const std::optional<Expr> seen = sees(options, queries, keys, at);
  const Tensor scores = define(indices, seen ? kiln::where(*seen, score, -inf) : score);

  constexpr std::string_view kWeightedSum = "...ij,...je->...ie";
  const bool all_are_seen = !options.mask && (!options.causal || constant(queries) == 1);
  // A matrix unit needs both factors in the narrow type.
  const auto rounded = [&](const Tensor& weights) {
    if (!is_narrow || weights.type() != f32) return weights;
    return define(indices, cast(v.type(), weights(at)));
  };
  if (all_are_seen) return call.result(einsum(kWeightedSum, {rounded(softmax(scores)), v}));
  // A weight of 0 would not keep out a value that is not finite.
  const Guard is_seen = [&](const Position& pair) { return *sees(options, queries, keys, pair); };
  const Tensor weights = rounded(masked_softmax(call, scores, is_seen));
  return call.result(guarded_product(call, kWeightedSum, weights, v, is_seen));
}

}  // namespace kiln

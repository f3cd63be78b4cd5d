#include "codegen/cuda/emit/sorts.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/affine.h"
#include "support/types.h"
#include "tile/sorts.h"

namespace kiln::cuda::codegen {
namespace {

using tile::kSortTile;

constexpr int kThreads = 256;
// Both kernels stride over their grids, so they may have fewer blocks than there is work for.
constexpr std::int64_t kMostBlocks = 1 << 20;

// A run keeps only its first `count` keys. It starts where it would if it kept them all.
constexpr std::string_view kHead = R"(
extern "C" __global__ void __launch_bounds__({threads}) {name}(
    u8* workspace, i64 keys_at, i64 results_at, i64 scratch_at, i64 rows, i64 length, i64 count,
    i64 width, i64 side) {{
  using Key = {key};
  i64* const results = reinterpret_cast<i64*>(workspace + results_at);
  i64* const scratch = reinterpret_cast<i64*>(workspace + scratch_at);
  Key* const run_keys = reinterpret_cast<Key*>(scratch + 2 * side * rows * length);
  i64* const run_positions = scratch + (2 * side + 1) * rows * length;
  const i64 runs = (length + width - 1) / width;
)";

// Short rows share a tile, each padded to a power of two. Places break ties, so padding stays last.
constexpr std::string_view kTiles = R"(  extern __shared__ __align__(128) u8 shared[];
  Key* const tile = reinterpret_cast<Key*>(shared);
  int* const places = reinterpret_cast<int*>(tile + {tile});
  const Key* const keys = reinterpret_cast<const Key*>(workspace + keys_at);
  int bits = 1;
  while (1 << bits < length && 1 << bits < {tile}) ++bits;
  const int span = 1 << bits;
  const i64 step = i64(gridDim.x) * ({tile} >> bits);
  for (i64 first = i64(blockIdx.x) * ({tile} >> bits); first < rows * runs; first += step) {{
    const i64 first_row = first / runs;
    const i64 start = (first - first_row * runs) * {tile};
    for (int slot = threadIdx.x; slot < {tile}; slot += {threads}) {{
      const i64 row = first_row + (slot >> bits);
      const int place = slot & (span - 1);
      const bool is_key = row < rows && start + place < length;
      tile[slot] = is_key ? keys[row * length + start + place] : Key({greatest}LL);
      places[slot] = place;
    }}
    __syncthreads();
    for (int half = 1; half < span; half *= 2) {{
      for (int distance = half; distance > 0; distance /= 2) {{
        for (int pair = threadIdx.x; pair < {tile} / 2; pair += {threads}) {{
          const int low = 2 * pair - (pair & (distance - 1));
          const int high = low ^ (distance == half ? 2 * half - 1 : distance);
          const Key a = tile[low], b = tile[high];
          const int a_place = places[low], b_place = places[high];
          if (b < a || (b == a && b_place < a_place))
            tile[low] = b, places[low] = b_place, tile[high] = a, places[high] = a_place;
        }}
        __syncthreads();
      }}
    }}
    for (int slot = threadIdx.x; slot < {tile}; slot += {threads}) {{
      const i64 row = first_row + (slot >> bits);
      const int rank = slot & (span - 1);
      if (row >= rows || rank >= count || start + rank >= length) continue;
      if (runs == 1) {{
        results[row * count + rank] = places[slot];
      }} else {{
        run_keys[row * length + start + rank] = tile[slot];
        run_positions[row * length + start + rank] = start + places[slot];
      }}
    }}
    __syncthreads();
  }}
}}
)";

// Of equal keys, those of the earlier run come first.
constexpr std::string_view kMerge =
    R"(  const Key* const keys = reinterpret_cast<const Key*>(scratch + 2 * (1 - side) * rows * length);
  const i64* const positions = scratch + (2 * (1 - side) + 1) * rows * length;
  const i64 kept = count < width ? count : width;
  const i64 step = i64(gridDim.x) * {threads};
  for (i64 item = i64(blockIdx.x) * {threads} + threadIdx.x; item < rows * runs * kept; item += step) {{
    const i64 line = item / kept, rank = item - line * kept;
    const i64 row = line / runs, run = line - row * runs;
    if (run * width + rank >= length) continue;
    const i64 own = row * length + run * width + rank;
    const Key key = keys[own];
    const i64 other = (run ^ 1) * width;
    i64 low = 0, high = length - other < kept ? length - other : kept;
    while (low < high) {{
      const i64 middle = (low + high) >> 1;
      const Key probe = keys[row * length + other + middle];
      if (probe < key || (probe == key && (run & 1))) low = middle + 1; else high = middle;
    }}
    const i64 merged = rank + low;
    if (merged >= count) continue;
    if (runs == 2) {{
      results[row * count + merged] = positions[own];
    }} else {{
      run_keys[row * length + (run & ~1LL) * width + merged] = key;
      run_positions[row * length + (run & ~1LL) * width + merged] = positions[own];
    }}
  }}
}}
)";

}  // namespace

std::vector<Launch> emit_sort(const KernelPlan& plan, std::string& text) {
  const tile::Sort& sort = *plan.kernel->sort();
  const std::vector<tile::Buffer>& buffers = plan.module.buffers;
  const DType key = buffers[sort.keys].type;
  const auto define = [&](const std::string& name, std::string_view body) {
    text +=
        fmt::format(fmt::runtime(std::string(kHead) + std::string(body)), fmt::arg("name", name),
                    fmt::arg("threads", kThreads), fmt::arg("key", key == i32 ? "int" : "i64"),
                    fmt::arg("tile", kSortTile), fmt::arg("greatest", highest_integer(key)));
  };
  // `side` is the half of the scratch buffer that it writes.
  const auto launch_of = [&](const std::string& name, const Expr& blocks, std::int64_t width,
                             std::int64_t side) {
    Launch launch{.function = name,
                  .parameters = {{Parameter::Kind::workspace}},
                  .blocks = min(blocks, ir::integer(kMostBlocks)) * tile::exceeds(sort.count, 0),
                  .threads = kThreads,
                  .formulas = {buffers[sort.keys].offset, buffers[sort.results].offset,
                               buffers[sort.scratch].offset, sort.rows, sort.length, sort.count,
                               ir::integer(width), ir::integer(side)}};
    for (int n = 0; n < std::ssize(launch.formulas); ++n)
      launch.parameters.push_back({Parameter::Kind::formula, n});
    return launch;
  };

  const std::string tiles = plan.name + "_tiles";
  define(tiles, kTiles);
  // Padding at most doubles a row.
  std::vector<Launch> launches = {
      launch_of(tiles, ceil_div(sort.rows * sort.length * 2, kSortTile), kSortTile, 0)};
  launches[0].shared_bytes = kSortTile * static_cast<std::int64_t>(size_of(key) + size_of(i32));

  // A round that a call's rows are too short for has no blocks.
  const std::string merge = plan.name + "_merge";
  const double longest = std::min<double>(ir::rough_range(sort.length).high, ir::kMaxExtent);
  if (longest > kSortTile) define(merge, kMerge);
  for (std::int64_t width = kSortTile; static_cast<double>(width) < longest; width *= 2) {
    const Expr keys = ceil_div(sort.length, width) * min(sort.count, ir::integer(width));
    const Expr blocks = ceil_div(sort.rows * keys, kThreads) * tile::exceeds(sort.length, width);
    launches.push_back(launch_of(merge, blocks, width, std::ssize(launches) % 2));
  }
  return launches;
}

}  // namespace kiln::cuda::codegen

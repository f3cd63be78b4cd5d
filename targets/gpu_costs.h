// The cost model's prices for a GPU, and the thresholds at which one choice overtakes another.
//
// They are rough figures for a GPU of the 2020s, and need only rank choices: the tuner settles what
// is close. A price is in cycles of one multiprocessor unless it says otherwise. Matrix
// instructions have their own table.
#pragma once

#include <cstdint>

namespace kiln::targets {

struct GpuCosts {
  struct Core {
    /// One instruction of one thread.
    double instruction = 1.0 / 100;
    /// The instructions to address and store one result.
    double store_instructions = 2;
    /// Starting a thread block, and a kernel.
    double block = 100;
    double launch = 4000;
  } core;

  struct Memory {
    /// For one byte, by where it comes from.
    double from_l2 = 1.0 / 32;
    double from_dram = 1.0 / 10;
    /// Memory moves in sectors, and each separate run loses about one.
    double sector_bytes = 32;
    /// The most that one element of a gather moves.
    double gathered_bytes = 64;
    /// A longer contiguous run, in elements, is no faster.
    double coalesced_elements = 8;
    /// A tensor counts as shared among blocks if they ask for it this many times over.
    double least_repeats = 2;
  } memory;

  /// The size of a thread block's share of the work.
  struct Block {
    /// With more bytes in registers and shared memory, too few blocks fit to hide latency. With
    /// more than the second figure, they spill to memory.
    double most_local_bytes = 48 * 1024;
    double spilled_local_bytes = 96 * 1024;
    /// A block that is past the first already may still grow by this factor.
    double local_growth = 1.2;
    /// A grid with this many blocks for each multiprocessor fills the GPU.
    double blocks_to_fill = 2;
    /// The terms that keep a block's threads busy, with several loads in flight each, and those
    /// that have to do in a grid that does not fill the GPU.
    double enough_terms = 4096;
    double enough_terms_unfilled = 1024;
    /// Rows of 16-bit elements that are reduced and then used again pay for their shuffles, square
    /// roots and reciprocals with half the bytes. So a block takes more of them.
    double enough_narrow_terms = 16384;
    /// A block doubles past those if that leaves less than this share of the time.
    double gain = 0.93;
    double gain_unfilled = 0.75;
    /// It also does, up to what its threads' registers hold, while repeated requests add more than
    /// a small part to the traffic, and doubling leaves less than `sharing_gain` of them.
    double small_part = 0.05;
    double sharing_gain = 0.6;
    double most_sharing_bytes = 66 * 1024;
    double most_sharing_terms = 16384;
    /// How much of a reduced axis its fused producers compute at a time.
    std::int64_t producer_depth = 1024;
  } block;

  struct Online {
    /// With no more rows than this for each key, an online softmax is bound by memory.
    double most_rows_together = 16;
    /// Up to this many, each thread takes them all, and the keys come straight from memory.
    std::int64_t most_streamed_rows = 8;
  } online;

  /// Blocks of a matrix product.
  struct Product {
    /// Fewer uses than this do not pay for a trip through shared memory.
    std::int64_t least_reuse = 8;
    /// The rows or columns of a block. The small side is for results that take several registers or
    /// go on to another stage, and for a grid that would leave multiprocessors idle.
    std::int64_t large_side = 128;
    std::int64_t small_side = 64;
    /// Padding may make an axis this much longer.
    double most_padding = 1.125;
    /// The terms in a block: without tensor cores, and where the results go on to another stage.
    std::int64_t plain_depth = 16;
    std::int64_t chained_plain_depth = 32;
    std::int64_t chained_tensor_depth = 64;
    /// Otherwise, the instructions along a block's terms, and those with this much shared memory.
    std::int64_t steps = 2;
    std::int64_t roomy_steps = 4;
    std::int64_t roomy_shared_bytes = std::int64_t{128} * 1024;
    /// What registers hold of a block's sums.
    double most_sum_bytes = 128 * 1024;
    /// A fused product keeps at most this much of an axis in its registers and its staged operands.
    std::int64_t most_of_member = 128;
    /// The sums for each row that a root and its companions can keep in registers.
    double most_carried_columns = 256;
  } product;

  /// One thread's share of a block, or one warp's on tensor cores.
  struct Tile {
    /// A thread takes several vectors of a row that has at least this many.
    std::int64_t long_row_vectors = 64;
    std::int64_t vectors = 2;
    /// The neighbouring columns of a product that a thread loads at once.
    int product_lanes = 4;
    /// The rows or columns of a thread's results. The large side is for a block with the large side
    /// across its columns, or at least the small one down its rows.
    std::int64_t least_thread_side = 2;
    std::int64_t small_thread_side = 4;
    std::int64_t large_thread_side = 8;
    /// Those of a warp's. A large square tile takes a third less from shared memory for each
    /// instruction.
    std::int64_t small_warp_side = 32;
    std::int64_t large_warp_side = 64;
    /// The warps down a block's rows.
    std::int64_t warps_down = 2;
    /// Where the results go on to another stage, each row stays in one warp: the warps down the
    /// rows, the threads across one, and the most columns of each thread.
    std::int64_t chained_warps_down = 4;
    std::int64_t chained_threads_across = 8;
    std::int64_t most_chained_columns = 16;
    /// The steps of a reduction whose loads are in flight: in a product's pipeline of asynchronous
    /// copies, in any other product or along vectors, and otherwise.
    std::int64_t pipelined_steps = 3;
    std::int64_t vector_steps = 2;
    std::int64_t scalar_steps = 4;
  } tile;

  /// Sharing out a reduction or a scan along its own axis.
  struct Split {
    /// The thread blocks to aim at for each multiprocessor. A product needs only one.
    double blocks_per_multiprocessor = 4;
    /// It is considered from this many wanted parts on. A split scan reads its terms twice, which
    /// pays only if most multiprocessors would be idle.
    double least_parts = 0.5;
    double least_scan_parts = 8;
    double most_parts = 1024;
    /// The least work of one part: a product's terms for each result, and any other's in all.
    double least_part_depth = 256;
    double least_part_terms = 8192;
    /// Each part stores and loads its results, which a few terms for each do not pay for.
    double least_terms_of_result = 32;
  } split;
};

inline constexpr GpuCosts kGpuCosts;

}  // namespace kiln::targets

// The cost model's prices for a CPU, and the thresholds at which one choice overtakes another.
//
// They are rough figures for a server core of the 2020s, and need only rank choices: the tuner
// settles what is close. A price is in cycles unless it says otherwise. A slowdown is a factor, and
// a penalty is the share of the time that is added. Matrix instructions have their own table.
#pragma once

#include <cstdint>

namespace kiln::targets {

struct CpuCosts {
  struct Core {
    double instructions_per_cycle = 2;
    double loads_per_cycle = 2;
    /// The latency of one step of a float reduction: for each operation in it, and once more.
    double float_latency = 2;
    /// The height of an expression beyond which a core cannot overlap one vector's chain of
    /// dependent instructions with the next, and the latency of each operation past that.
    int long_chain = 32;
    double chain_latency = 4;
    /// The instructions to move a value across lanes, in each round of a reduction or a scan.
    double across_lanes = 2;
  } core;

  struct Loop {
    /// One trip of an innermost loop.
    double trip = 0.5;
    /// Storing one vector of results.
    double store = 0.5;
    /// Entering the code for a partial tile.
    double partial_tile = 2;
    /// Starting and finishing the accumulators of one register tile.
    double reduction = 8;
    /// Starting one row, and one block of a stage.
    double row = 6;
    double block = 50;
    /// A block of fewer terms than this is mostly overhead.
    std::int64_t least_block_terms = 1 << 14;
  } loop;

  /// Prices of one vector, in units of a contiguous load.
  struct Load {
    /// Up to this stride, whole vectors are loaded and shuffled, at this much for each.
    double longest_shuffle = 4;
    double shuffle = 1.5;
    double gather_per_lane = 2.5;
    /// Short rows that follow each other in memory, and are taken as one.
    double interleaved = 1.5;
    /// Rows that are loaded along their length and transposed, in multiples of `transposed_rows`.
    /// They share the part that goes by lanes.
    int transposed_rows = 4;
    double transpose = 4;
    double transpose_per_lane = 2;
    /// A load that straddles two cache lines, in instructions.
    double unaligned = 1.5;
    /// What is left of the price of work that is hoisted out of the innermost loop.
    double hoisted = 0.05;
    /// The caches' bandwidth: the cycles for a broadcast, and how many broadcasts a vector is
    /// worth.
    double traffic = 0.05;
    double vector_traffic = 2.6;
  } load;

  /// Prices of one vector, in units of a contiguous load.
  struct Store {
    double contiguous = 2;
    double transposed = 10;
    double scatter_per_lane = 4;
    /// Results of so many bytes may be too large for the shared cache to keep, and mostly are.
    double large_bytes = 2 << 20;
    double huge_bytes = 12 << 20;
    /// Results of more than this many second-level caches are priced as a stream to memory.
    double streamed_l2s = 2;
    /// Parts of cache lines are slow to write past the caches. Both ends of a run are such parts,
    /// and so is what each row of a tile writes before the next row's turn.
    double least_run_bytes = 2048;
    /// For huge results that cannot be written past the caches.
    double slowdown_through_caches = 2;
    /// For a tile that writes several rows of one page.
    double slowdown_of_shared_pages = 1.6;
  } store;

  struct Memory {
    /// For one byte, by where it comes from.
    double from_l1 = 1.0 / 128;
    double from_l2 = 1.0 / 64;
    double from_l3 = 1.0 / 18;
    double from_dram = 1.0 / 6;
    /// Capacities, in second-level caches: what stays there while other data passes through, the
    /// working set at which half of the accesses miss it, and one core's share of the third level.
    double resident_l2 = 0.5;
    double effective_l2 = 0.75;
    double effective_l3 = 8;
    /// The odds of a miss grow with this power of the working set.
    double miss_exponent = 3;
    /// Reads this many elements apart each take a cache line of their own.
    double line_elements = 16;
    /// The hardware's prefetchers follow one stream in each page, and take a few cache lines to
    /// follow a jump.
    double page_bytes = 4096;
    double bytes_lost_per_run = 256;
    /// One core's rate with the best number of streams side by side, and the penalty for each
    /// doubling or halving of that number.
    double stream_bytes_per_cycle = 12;
    int best_streams = 4;
    double stream_penalty = 0.1;
    /// The prefetchers follow this many.
    std::int64_t most_streams = 16;
    /// Each thread has its own local buffers, so larger ones are worth some time to avoid.
    double most_local_bytes = 8 << 20;
  } memory;

  struct Threads {
    /// Starting a parallel loop, and each of its tasks.
    double launch = 4000;
    double task = 150;
    /// Threads do not finish together. This is the wait, in tasks.
    double imbalance = 0.3;
    double slowdown_of_split = 1.2;
    /// Fewer terms than this are not worth another thread.
    double least_terms = 1 << 16;
    /// A reduction is split if it has this many terms for each result, and never if it has fewer
    /// than the least.
    double split_terms_per_result = 16;
    double least_terms_per_result = 0.25;
    /// A scatter is split if it has this many updates for each element of the threads' copies.
    double updates_per_copied_element = 4;
  } threads;

  /// Register tiles.
  struct Tile {
    /// More rows than this run out of address registers and of ways in the first-level cache.
    int most_rows = 8;
    double slowdown_of_many_rows = 1.1;
    /// Compile time grows faster than the length of a loop's body. A long latency raises the limit.
    double most_instructions = 500;
    /// The penalty for each register that is spilled.
    double spill_penalty = 0.2;
    /// The registers for the temporaries of a term that has more than so many instructions.
    double short_term = 1.5;
    double short_term_registers = 2;
    double long_term = 8;
    double long_term_registers = 5;
    /// Those for zero-point compensation beside its sums: its constant, and one that LLVM needs.
    double compensation_registers = 2;
    /// For a vector axis along which a mask's bounds change, so that its lanes share no loop.
    double slowdown_of_ragged_lanes = 100;

    /// Without a reduction, a vector with this many instructions bears the two penalties in full:
    /// for running with no other beside it, and for each vector that the registers lack room for.
    double long_body = 40;
    double lone_vector_penalty = 0.3;
    double crowding_penalty = 0.1;
    double registers_per_vector = 8;
    /// The penalty for each row after the first.
    double row_penalty = 0.02;
    /// That for each vector after the first, where the rows of a stencil hold shared work.
    double overlap_penalty = 0.25;
  } tile;

  /// Unrolling a reduction pays with so many trips of so few instructions. It may pay, and the
  /// tuner tries it, within the wider limits.
  struct Unroll {
    std::int64_t factor = 4;
    std::int64_t least_trips = 16;
    double most_instructions = 40;
    std::int64_t least_trips_tried = 8;
    double most_instructions_tried = 60;
  } unroll;

  /// Copying an operand into the order in which it is read.
  struct Packing {
    /// For each vector: the copy, and the transposing of an operand that is then loaded as vectors,
    /// or broadcast.
    double copy = 2;
    double transpose_for_vectors = 3;
    double transpose_for_broadcasts = 8;

    /// The uses of each element that repay a copy, if the operand is read across its rows, if it is
    /// computed, and if it is only spread too widely for the caches.
    double strided_reuse = 3;
    double computed_vector_reuse = 12;
    double computed_broadcast_reuse = 40;
    double spread_vector_reuse = 24;
    double spread_broadcast_reuse = 96;
    /// Terms that are more bytes apart than this take few of a cache's sets, and many pages.
    double widest_vector_gap = 128;
    double widest_broadcast_gap = 512;
    /// Terms that are more bytes apart than this lie in different rows.
    double widest_row_gap = 64;
    /// A constant operand is packed if its rows are longer than this.
    std::int64_t longest_constant_row = 32;
    /// One with no more uses than the rows of a register tile is streamed from memory.
    double most_streamed_uses = 6;

    /// All blocks share one copy if that has this many times the uses of a block's own, and if
    /// packing in each block would take more than a share of the time. The share depends on where
    /// the shared copy would come from; it is in the third level up to so many second-level caches.
    double shared_reuse = 4;
    double share_from_l2 = 0.005;
    double share_from_l3 = 0.05;
    double share_from_dram = 0.3;
    double shared_l3 = 16;
  } packing;

  /// Blocks of a matrix product, whose panel is the operand that is loaded as vectors.
  struct Product {
    /// The uses of each element of a panel that make a reduction such a product.
    double least_reuse = 24;
    /// The terms in a block, with a second-level cache of at least this size and with a smaller
    /// one.
    std::int64_t large_l2_bytes = 1 << 20;
    std::int64_t depth_in_large_l2 = 512;
    std::int64_t depth_in_small_l2 = 384;
    /// Another block costs a pass over the results or the rows, so one may be this much too deep,
    /// or too wide.
    double depth_tolerance = 1.6;
    double width_tolerance = 1.15;
    double fused_width_tolerance = 1.5;
    /// The register tiles of rows that are packed at once.
    std::int64_t row_tiles_packed = 8;

    /// Fetching one element of a panel to pack it, and one term of a row.
    double panel_element = 0.25;
    double row_term = 0.15;
    /// A row of results that is cut stops the prefetcher, and leaves two threads sharing a line.
    double cut_row = 100;
    double task = 200;
    /// The wait for the last thread, in tasks, if all have as many and if not.
    double even_imbalance = 0.1;
    double uneven_imbalance = 0.5;
    /// The work in a block of small products, however long the batch. In a much larger one, the
    /// next could not be prefetched, and blocks of rows would each read the other operand from
    /// memory.
    double batch_block = 20000;
  } product;
};

inline constexpr CpuCosts kCpuCosts;

}  // namespace kiln::targets

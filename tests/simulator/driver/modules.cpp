// Loading PTX, and launching its kernels.

#include <fmt/core.h>

#include <cstdio>

#include "tests/simulator/driver/state.h"
#include "tests/simulator/instructions/builder.h"

namespace simulator {
namespace {

constexpr Word kMostParameterBytes = 4096;

void check_target(const std::string& target, int number) {
  const int wanted = target.starts_with("sm_") ? std::atoi(&target[3]) : 0;
  const bool runs = target.ends_with('a')   ? wanted == number
                    : target.ends_with('f') ? wanted <= number && wanted / 10 == number / 10
                                            : wanted <= number;
  if (wanted == 0 || !runs) {
    throw Fault{kInvalidPtx, fmt::format("PTX for {} cannot run on sm_{}", target, number)};
  }
}

Globals allocate_variables(GlobalMemory& memory, const ptx::Module& module) {
  Globals globals;
  for (const ptx::Variable& variable : module.variables) {
    if (variable.space == "shared") continue;
    const Allocation& allocation = memory.allocate(std::max<Word>(variable.bytes(), 1));
    globals[variable.name] = allocation.start;
    std::memset(allocation.bytes.data, 0, allocation.size);
    std::memset(allocation.bytes.poison, 0, allocation.size);
    uint8_t* next = allocation.bytes.data;
    for (const ptx::Operand& item : variable.initial) {
      const bool is_address = globals.contains(item.name);
      if (!is_address && item.kind != ptx::Operand::kInteger &&
          item.kind != ptx::Operand::kDouble) {
        throw ptx::Error{0, "the initial value of " + variable.name + " is not simulated"};
      }
      const Word value =
          is_address ? globals[item.name] + item.value : literal_bits(item, variable.type);
      std::memcpy(next, &value, variable.type.bytes());
      next += variable.type.bytes();
    }
  }
  return globals;
}

LoadedModule load(State& state, std::string_view text) {
  const ptx::Module module = ptx::parse(text);
  check_target(module.target, state.machine.architecture->number);
  const Globals globals = allocate_variables(state.machine.memory, module);
  LoadedModule loaded;
  for (const auto& [name, address] : globals) loaded.variables.push_back(address);
  for (const ptx::Function& kernel : module.functions) {
    if (!kernel.is_kernel) continue;
    const auto program = std::make_shared<Program>(Builder::build(module, kernel, globals));
    if (program->static_shared_bytes > kStaticSharedLimit ||
        program->parameter_bytes > kMostParameterBytes) {
      throw Fault{kInvalidPtx,
                  fmt::format("kernel {} has {} bytes of static shared memory and {} of "
                              "parameters, but the limits are {} and {}",
                              kernel.name, program->static_shared_bytes, program->parameter_bytes,
                              kStaticSharedLimit, kMostParameterBytes)};
    }
    loaded.functions[kernel.name] =
        state.functions.add({program, kStaticSharedLimit - program->static_shared_bytes});
  }
  return loaded;
}

std::vector<uint8_t> gather_parameters(const Program& program, const KernelNode& kernel) {
  std::vector<uint8_t> bytes(program.parameter_bytes);
  if (bytes.empty()) return bytes;
  require(!kernel.parameters != !kernel.extra);
  if (kernel.parameters) {
    void** next = kernel.parameters;
    for (const Range& parameter : program.parameters) {
      require(*next);
      std::memcpy(&bytes[parameter.start], *next++, parameter.size);
    }
    return bytes;
  }
  // Pairs of a key and a value: 1 for a buffer, and 2 for a pointer to its size.
  std::array<const void*, 3> values{};
  for (void** pair = kernel.extra; *pair; pair += 2) {
    const auto key = reinterpret_cast<uintptr_t>(*pair);
    require(key < values.size());
    values[key] = pair[1];
  }
  require(values[1] && values[2] && *static_cast<const size_t*>(values[2]) >= bytes.size());
  std::memcpy(bytes.data(), values[1], bytes.size());
  return bytes;
}

void check_limits(const Launch& launch, const Function& function) {
  const Program& program = *launch.program;
  const auto check = [&](const char* what, Word value, Word least, Word most) {
    if (value >= least && value <= most) return;
    throw Fault{kInvalidValue, fmt::format("kernel {}: {} is {}, but must be from {} to {}",
                                           program.name, what, value, least, most)};
  };
  check("the grid's x", launch.grid.sizes[0], 1, kMostGridWidth);
  check("the grid's y", launch.grid.sizes[1], 1, kMostGridHeight);
  check("the grid's z", launch.grid.sizes[2], 1, kMostGridHeight);
  check("the block's x", launch.block.sizes[0], 1, kMostThreads);
  check("the block's y", launch.block.sizes[1], 1, kMostThreads);
  check("the block's z", launch.block.sizes[2], 1, kMostBlockDepth);
  const Word required = program.required_threads;
  check("the number of threads in a block", launch.block.volume(), required ? required : 1,
        std::min(required ? required : program.most_threads, kMostThreads));
  check("dynamic shared memory (cuFuncSetAttribute allows more)", launch.dynamic_shared_bytes, 0,
        function.dynamic_shared_limit);
}

void check_cluster(const Launch& launch, const Architecture& gpu) {
  if (!launch.program->cluster) return;
  const Dimensions cluster = launch.cluster();
  const auto refuse = [&](const std::string& why) {
    throw Fault{kInvalidClusterSize,
                fmt::format("kernel {}: a cluster of ({}, {}, {}) {}", launch.program->name,
                            cluster.sizes[0], cluster.sizes[1], cluster.sizes[2], why)};
  };
  if (gpu.number < 90) refuse("needs sm_90");
  if (cluster.volume() == 0 || cluster.volume() > kMostClusterBlocks) {
    refuse(fmt::format("must have from 1 to {} blocks", kMostClusterBlocks));
  }
  if (launch.clusters().volume() * cluster.volume() != launch.grid.volume()) {
    refuse("does not divide the grid");
  }
  if (cluster.volume() * launch.block_warps() > kMostClusterWarps) {
    refuse(fmt::format("has more than {} warps, which is not simulated", kMostClusterWarps));
  }
}

// One write for a line, so that several processes can share the file.
void append_counters(const std::string& path, const Launch& launch, const Counters& counted) {
  const auto list = [](const Dimensions& d) {
    return fmt::format("[{}, {}, {}]", d.sizes[0], d.sizes[1], d.sizes[2]);
  };
  std::string line = fmt::format(R"({{"kernel": "{}", "grid": {}, "block": {}, "shared_bytes": {})",
                                 launch.program->name, list(launch.grid), list(launch.block),
                                 launch.program->static_shared_bytes + launch.dynamic_shared_bytes);
#define SIMULATOR_APPEND(name) line += fmt::format(", \"" #name "\": {}", counted.name);
  SIMULATOR_COUNTERS(SIMULATOR_APPEND)
#undef SIMULATOR_APPEND
  line += "}\n";
  std::FILE* file = std::fopen(path.c_str(), "a");
  if (!file) throw Fault{kLaunchFailed, "cannot write counters to " + path};
  std::fputs(line.c_str(), file);
  std::fclose(file);
}

}  // namespace

Work State::prepare_launch(const KernelNode& kernel) {
  const Function& function = functions.get(kernel.function);
  const Launch launch{function.program,
                      {{kernel.grid[0], kernel.grid[1], kernel.grid[2]}},
                      {{kernel.block[0], kernel.block[1], kernel.block[2]}},
                      kernel.shared_bytes,
                      gather_parameters(*function.program, kernel)};
  check_limits(launch, function);
  check_cluster(launch, *machine.architecture);
  return [this, launch, handle = kernel.function] {
    if (!functions.contains(handle)) {
      throw Fault{kLaunchFailed,
                  "kernel " + launch.program->name + " runs after its module was unloaded"};
    }
    const Counters counted = machine.run(launch);
    clock += counted.model_nanoseconds;
#define SIMULATOR_ADD(name) process.totals.name += counted.name;
    SIMULATOR_COUNTERS(SIMULATOR_ADD)
#undef SIMULATOR_ADD
    if (!process.counters_file.empty()) append_counters(process.counters_file, launch, counted);
  };
}

Status cuModuleLoadData(Handle* module, const void* image) {
  return call([&](State& state) {
    require(image);
    const std::string_view text = static_cast<const char*>(image);
    // A CUBIN or a fat binary.
    require(!text.starts_with("\177ELF") && !text.starts_with("\x50\xed\x55\xba"), kNoBinaryForGpu);
    try {
      output(module) = state.modules.add(load(state, text));
    } catch (const ptx::Error& error) {
      throw Fault{kInvalidPtx, fmt::format("PTX line {}: {}", error.line, error.what)};
    }
  });
}

Status cuModuleLoadDataEx(Handle* module, const void* image, unsigned, int*, void**) {
  return cuModuleLoadData(module, image);
}

Status cuModuleUnload(Handle module) {
  return call([&](State& state) {
    const LoadedModule& loaded = state.modules.get(module);
    state.process.check_unsafe("cuModuleUnload");
    state.finish_all();
    GlobalMemory& memory = state.machine.memory;
    for (DevicePointer variable : loaded.variables) memory.free(*memory.find(variable));
    for (const auto& [name, function] : loaded.functions) state.functions.remove(function);
    state.modules.remove(module);
  });
}

Status cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return call([&](State& state) {
    require(name);
    const auto& functions = state.modules.get(module).functions;
    require(functions.contains(name), kNotFound);
    output(function) = functions.at(name);
  });
}

Status cuFuncGetAttribute(int* value, int attribute, Handle function) {
  return call([&](State& state) {
    const Function& found = state.functions.get(function);
    const Program& program = *found.program;
    const Word version = state.machine.architecture->number;
    // Registers are allotted after PTX, so their number, the fifth of these, is unknown.
    const Word values[] = {
        program.required_threads ? program.required_threads : program.most_threads,
        program.static_shared_bytes,
        0,
        program.local_bytes,
        0,
        version,
        version,
        0,
        found.dynamic_shared_limit};
    require(attribute >= 0 && attribute <= kDynamicSharedLimit);
    output(value) = static_cast<int>(values[attribute]);
  });
}

Status cuFuncSetAttribute(Handle function, int attribute, int value) {
  constexpr int kPreferredCarveOut = 9;
  return call([&](State& state) {
    Function& found = state.functions.get(function);
    if (attribute == kPreferredCarveOut) return require(value >= -1 && value <= 100);
    require(attribute == kDynamicSharedLimit && value >= 0);
    const Architecture& gpu = *state.machine.architecture;
    const Word total = found.program->static_shared_bytes + value;
    if (total > static_cast<Word>(gpu.block_shared_kib) << 10) {
      throw Fault{kInvalidValue,
                  fmt::format("kernel {} asks for {} bytes of shared memory, but sm_{} allows {}",
                              found.program->name, total, gpu.number, gpu.block_shared_kib << 10)};
    }
    found.dynamic_shared_limit = value;
  });
}

Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** parameters, void** extra) {
  return call([&](State& state) {
    const KernelNode kernel{
        function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, parameters,
        extra};
    state.submit(stream, state.prepare_launch(kernel), true);
  });
}

}  // namespace simulator

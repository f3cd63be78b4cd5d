#include <kiln/device_array.h>
#include <kiln/io.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "cli/search.h"
#include "cli/signals.h"
#include "cli/values.h"
#include "io/npy.h"
#include "jit/records.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln::cli {
namespace {

struct Settings {
  std::vector<NamedFile> inputs;
  std::vector<NamedFile> outputs;
  /// Set if there is tuning to do.
  std::optional<std::chrono::duration<double>> budget;
};

std::string names_of(const std::vector<Parameter>& parameters) {
  std::string names;
  for (const Parameter& parameter : parameters)
    names += (names.empty() ? "" : ", ") + parameter.name;
  return names.empty() ? "none" : names;
}

void check_names(const std::vector<NamedFile>& files, const std::vector<Parameter>& parameters,
                 std::string_view role) {
  for (const NamedFile& file : files) {
    if (std::ranges::count(parameters, file.name, &Parameter::name) != 0) continue;
    fail(ErrorCode::argument, "the program has no {} called '{}'; it has {}", role, file.name,
         names_of(parameters));
  }
}

// A path that cannot be written should be known before the tuning and the run.
void check_outputs(const Request& request, const Settings& settings, const Program& program) {
  check_names(settings.outputs, program.outputs(), "output");
  if (settings.outputs.empty()) {
    fail(ErrorCode::argument, "no output would be written: add --out NAME=PATH.npy for any of {}",
         names_of(program.outputs()));
  }
  std::map<std::string, std::string> names;
  for (const auto& [name, path] : settings.outputs) {
    check_output(request, path, io::npy_kind(path));
    std::error_code error;
    if (std::filesystem::is_other(path, error)) continue;
    const auto [first, fresh] = names.emplace(destination_of(path), name);
    if (!fresh) {
      fail(ErrorCode::argument, "{} and {} would both be written to {}", first->second, name, path);
    }
  }
}

std::vector<Array> load_inputs(const Settings& settings, const Program& program) {
  std::vector<Array> arrays;
  for (const Parameter& input : program.inputs()) {
    const auto file = std::ranges::find(settings.inputs, input.name, &NamedFile::name);
    if (file == settings.inputs.end()) {
      fail(ErrorCode::argument, "input {0} has no file: add --in {0}=PATH.npy", input.name);
    }
    try {
      arrays.push_back(load_array(file->path, {.type = input.type}));
    } catch (const Error& error) {
      fail(error.code(), "input {}: {}", input.name, error.what());
    }
  }
  return arrays;
}

struct Compiled {
  Kernel kernel;
  ScheduleOrigin origin;
};

// `options` has every size as a constant.
Compiled compile_for(const Request& request, const Program& program, CompileOptions options) {
  const Sizes sizes = options.sizes;
  const jit::Request exact = jit::make_request(program, request.device, options);
  const jit::Candidate first = jit::candidates_for(exact, jit::winners_of(exact)).front();
  if (first.origin == ScheduleOrigin::tuned) {
    const Kernel kernel = compile(program, request.device, options);
    return {kernel, kernel.origin()};
  }

  // With sizes read at each call and scheduled for as declared, one cached kernel serves all
  // shapes.
  options.sizes = request.sizes;
  for (std::size_t n = 0; n < sizes.size(); ++n) {
    const bool constant = std::ranges::count(request.sizes, sizes[n].name, &SizeValue::name) != 0;
    if (!constant && !exact.problem.program->sizes[n].declared)
      options.typical_sizes.push_back(sizes[n]);
  }
  Kernel kernel = compile(program, request.device, options);
  if (kernel.from_cache() && options.cache.mode != CacheMode::strict) {
    // One call seldom earns back a compile, so on a warm cache it takes a variant only from there.
    options.cache.mode = CacheMode::strict;
    try {
      kernel = compile(program, request.device, options);
    } catch (const Error& error) {
      // Another process may have removed the code since.
      if (error.code() != ErrorCode::cache) throw;
    }
  }
  // Whatever it was tuned for, it was not these sizes.
  const bool tuned = kernel.origin() == ScheduleOrigin::tuned;
  return {kernel, tuned ? ScheduleOrigin::nearest : kernel.origin()};
}

// Buffers on a device: the originals where they are there already, and otherwise copies.
struct Resident {
  Resident(const std::vector<Buffer>& originals, Device device) : buffers(originals) {
    for (Buffer& buffer : buffers) {
      if (buffer.device() != device)
        buffer = copies.emplace_back(DeviceArray::copy_of(buffer, device));
    }
  }

  std::vector<Buffer> buffers;
  std::vector<DeviceArray> copies;
};

// No file appears until all have been written.
void save_outputs(const Settings& settings, const Program& program,
                  const std::vector<Buffer>& outputs) {
  std::deque<OutputFile> files;
  for (const auto& [name, path] : settings.outputs) {
    const auto output = std::ranges::find(program.outputs(), name, &Parameter::name);
    io::write_npy(files.emplace_back(path, io::npy_kind(path)),
                  outputs[output - program.outputs().begin()]);
    files.back().close();
  }
  for (OutputFile& file : files) file.commit();
}

void run_program(const Request& request, const Settings& settings) {
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  check_names(settings.inputs, program.inputs(), "input");
  check_outputs(request, settings, program);

  std::vector<Array> arrays = load_inputs(settings, program);
  const std::vector<Buffer> inputs(arrays.begin(), arrays.end());
  const Sizes sizes = runtime::infer_sizes(program, inputs, request.sizes);
  CompileOptions options = compile_options(request, sizes);
  const bool is_tuned =
      settings.budget && tune_first(request, *settings.budget, program, options, inputs);
  if (interrupted()) return;
  const auto [kernel, origin] =
      is_tuned ? Compiled{compile(program, request.device, options), ScheduleOrigin::tuned}
               : compile_for(request, program, options);

  const CallOptions call = {.sizes = sizes};
  const Resident resident(inputs, request.device);
  const std::vector<Dims> shapes = kernel.output_shapes(resident.buffers, call);
  std::vector<DeviceArray> results;
  std::vector<Buffer> outputs;
  for (const Parameter& output : program.outputs()) {
    if (output.in_place) {
      outputs.push_back(resident.buffers[*output.in_place]);
    } else {
      outputs.push_back(results.emplace_back(request.device, output.type, shapes[outputs.size()]));
    }
  }
  kernel(resident.buffers, outputs, call);

  save_outputs(settings, program, Resident(outputs, Device::cpu()).buffers);
  if (request.json) print_json(kernel_fields(file, sizes, origin));
}

}  // namespace

Command run_command() {
  const auto settings = std::make_shared<Settings>();
  return {
      .name = "run",
      .synopsis = "FILE --in NAME=PATH[:ARRAY] ... --out NAME=PATH.npy ... [--tune 10s]",
      .summary = "Run a program on arrays in files",
      .details =
          "Sizes come from the input files, then from --size. If anything fails, no file is "
          "written.\n\n"
          "  kiln run matmul.kiln --in A=a.npy --in B=b.npy --out C=c.npy\n"
          "  kiln run matmul.kiln --in A=a.npz --in B=model.safetensors:fc.weight --out C=c.npy",
      .operands = Operands::program,
      .options = {repeated_option(
                      "in", "NAME=PATH",
                      "an input: a .npy file, or FILE:ARRAY of a .npz or .safetensors file",
                      [settings](const std::vector<std::string>& all) {
                        settings->inputs = parse_named_files("--in", all);
                      }),
                  repeated_option("out", "NAME=PATH", "an output to write, as a .npy file",
                                  [settings](const std::vector<std::string>& all) {
                                    settings->outputs = parse_named_files("--out", all);
                                  }),
                  option("tune", "TIME", "tune for this long first, unless that has been done",
                         [settings](const std::string& text) {
                           settings->budget = parse_duration("--tune", text);
                         })},
      .run = [settings](const Request& request) { run_program(request, *settings); }};
}

}  // namespace kiln::cli

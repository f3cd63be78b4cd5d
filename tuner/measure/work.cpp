#include "tuner/measure/work.h"

#include <algorithm>

#include "graph/normalise.h"
#include "graph/work/required_work.h"
#include "planner/size_classes.h"

namespace kiln::tuner {
namespace {

/// A core does two multiply-adds of a vector of f32 in a cycle, and gets about 5 bytes from memory.
constexpr double kCoreBytesPerCycle = 5;
/// Between that of a GPU's ordinary cores and that of its tensor cores.
constexpr double kGpuOperationsPerByte = 50;

}  // namespace

Work work_of(const planner::Problem& problem) {
  const graph::Graph graph = graph::normalise(problem.program, size_expressions(problem));
  std::vector<int> outputs;
  for (int tensor = 0; tensor < graph.size(); ++tensor) {
    if (graph.is_output(tensor)) outputs.push_back(tensor);
  }
  const analysis::RequiredWork required =
      analysis::required_work_of(graph, problem.typical, outputs, [](int) { return false; });

  Work work;
  for (const auto& [stage, operations] : required.operations) work.operations += operations.total;
  for (const std::map<int, double>* moved : {&required.read, &required.written}) {
    for (const auto& [number, elements] : *moved) {
      const graph::Tensor& tensor = graph.tensors[number];
      if (tensor.source >= 0)
        work.bytes[tensor.source] += elements * static_cast<double>(size_of(tensor.type));
    }
  }
  return work;
}

double roofline_cost(const Work& work, const planner::Machine& machine) {
  double bytes = 0;
  for (const auto& [tensor, moved] : work.bytes) bytes += moved;
  const double balance =
      machine.gpu ? kGpuOperationsPerByte : machine.vector_bytes / kCoreBytesPerCycle;
  return std::max(work.operations, bytes * balance);
}

}  // namespace kiln::tuner

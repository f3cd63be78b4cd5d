#include "codegen/cuda/object.h"

#include <unordered_map>

#include "support/log.h"
#include "support/message.h"

namespace kiln::cuda {
namespace {

/// Each distinct node once, operands first, so that the last is the formula.
void put_formula(Message& message, const ir::Expr& formula) {
  std::vector<ir::Expr> nodes;
  if (formula) ir::for_each_node(formula, [&](const ir::Expr& node) { nodes.push_back(node); });
  message.put(nodes.size());
  std::unordered_map<ir::Expr, std::size_t> numbers;
  for (const ir::Expr& node : nodes) {
    std::vector<std::size_t> operands;
    for (const ir::Expr& operand : node->operands) operands.push_back(numbers.at(operand));
    message.put(node->op, node->type, node->value, operands);
    numbers.emplace(node, numbers.size());
  }
}

ir::Expr take_formula(Message& message) {
  std::vector<ir::Expr> nodes;
  for (auto left = message.take<std::size_t>(); left > 0; --left) {
    const auto op = message.take<ir::Op>();
    const auto type = message.take<DType>();
    const auto value = message.take<std::int64_t>();
    std::vector<ir::Expr> operands;
    for (const std::size_t number : message.take<std::vector<std::size_t>>()) {
      operands.push_back(nodes.at(number));
    }
    nodes.push_back(ir::make(op, type, std::move(operands), value));
  }
  return nodes.empty() ? ir::Expr() : nodes.back();
}

void put_map(Message& message, const TensorMap& map) {
  message.put(map.memory.kind, map.memory.number, map.dimensions.size());
  for (const auto& [extent, stride, box] : map.dimensions) {
    put_formula(message, extent);
    put_formula(message, stride);
    message.put(box);
  }
  put_formula(message, map.offset);
}

TensorMap take_map(Message& message) {
  TensorMap map{{message.take<Parameter::Kind>(), message.take<int>()}};
  for (auto left = message.take<std::size_t>(); left > 0; --left)
    map.dimensions.push_back({take_formula(message), take_formula(message), message.take<int>()});
  map.offset = take_formula(message);
  return map;
}

void put_launches(Message& message, const std::vector<Launch>& launches) {
  message.put(launches.size());
  for (const Launch& launch : launches) {
    message.put(launch.function, launch.threads, launch.shared_bytes, launch.parameters.size());
    for (const Parameter& parameter : launch.parameters) {
      message.put(parameter.kind, parameter.number);
    }
    put_formula(message, launch.blocks);
    message.put(launch.is_fallback, launch.maps.size());
    for (const TensorMap& map : launch.maps) put_map(message, map);
    message.put(launch.formulas.size());
    for (const ir::Expr& formula : launch.formulas) put_formula(message, formula);
  }
}

std::vector<Launch> take_launches(Message& message) {
  std::vector<Launch> launches;
  for (auto left = message.take<std::size_t>(); left > 0; --left) {
    Launch& launch = launches.emplace_back();
    launch.function = message.take<std::string>();
    launch.threads = message.take<int>();
    launch.shared_bytes = message.take<std::int64_t>();
    for (auto parameters = message.take<std::size_t>(); parameters > 0; --parameters) {
      launch.parameters.push_back({message.take<Parameter::Kind>(), message.take<int>()});
    }
    launch.blocks = take_formula(message);
    launch.is_fallback = message.take<bool>();
    for (auto maps = message.take<std::size_t>(); maps > 0; --maps)
      launch.maps.push_back(take_map(message));
    for (auto formulas = message.take<std::size_t>(); formulas > 0; --formulas)
      launch.formulas.push_back(take_formula(message));
  }
  return launches;
}

}  // namespace

Object build_object(const tile::Module& module, const targets::Gpu& gpu) {
  Object object{.generated = generate(module, gpu)};
  dump("cuda", [&] { return object.generated.source; });
  object.binary =
      compile_source(object.generated.source, gpu.capability, object.generated.uses_maps());
  dump("ptx", [&] { return object.binary.ptx; });
  return object;
}

std::string pack(const Object& object) {
  Message message = Message::of(object.binary.cubin, object.binary.ptx);
  put_launches(message, object.generated.binding);
  put_launches(message, object.generated.call);
  put_formula(message, object.generated.workspace_bytes);
  put_formula(message, object.generated.binding_bytes);
  message.put(object.generated.constant_bytes.size());
  for (const ir::Expr& bytes : object.generated.constant_bytes) put_formula(message, bytes);
  return message.bytes();
}

Object unpack(std::string_view bytes) {
  Message message{std::string(bytes)};
  Object object;
  object.binary.cubin = message.take<std::string>();
  object.binary.ptx = message.take<std::string>();
  object.generated.binding = take_launches(message);
  object.generated.call = take_launches(message);
  object.generated.workspace_bytes = take_formula(message);
  object.generated.binding_bytes = take_formula(message);
  for (auto left = message.take<std::size_t>(); left > 0; --left)
    object.generated.constant_bytes.push_back(take_formula(message));
  return object;
}

}  // namespace kiln::cuda

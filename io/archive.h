// Files of named arrays. Opening one reads its table of contents, and no array.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/elements.h"
#include "io/stream.h"

namespace kiln::io {

struct OpenArray {
  Layout layout;
  /// Stands at the first element.
  std::unique_ptr<Stream> elements;
};

struct Member {
  std::string name;
  /// Takes what messages should call the array. The members share their file, so only the one
  /// that was opened last can be read.
  std::function<OpenArray(const std::string& label)> open;
  /// Another name that it answers to, unless that is some member's own.
  std::string alias = {};
};

/// Given nine bytes or more. A file may seem to be both, and is then a .safetensors file.
bool starts_as_zip(std::string_view start);
bool starts_as_safetensors(std::string_view start);

/// The file must not be a pipe, and must outlive the members. Damage throws ErrorCode::io.
std::vector<Member> npz_members(InputFile& file);
std::vector<Member> safetensors_members(InputFile& file);

}  // namespace kiln::io

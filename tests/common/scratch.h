// Files for a test to work with.
#pragma once

#include <string>
#include <string_view>

namespace kiln::testing {

/// A new private folder, removed with all that it holds when this goes out of scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] std::string path(std::string_view name = {}) const;

  /// Creates or replaces a file, and returns its path.
  std::string write(std::string_view name, std::string_view bytes) const;

  [[nodiscard]] std::string read(std::string_view name) const;

  /// The names in the folder, sorted and separated by spaces.
  [[nodiscard]] std::string listing() const;

 private:
  std::string folder_;
};

}  // namespace kiln::testing

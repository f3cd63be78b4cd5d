// The little of SQLite's C API that the cache needs, with ownership and exceptions.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace kiln::cache {

/// Of the files that make up a database. SQLite keeps the first three beside it.
inline constexpr std::array kSuffixes = {"-wal", "-shm", "-journal", ""};

/// Why the cache file could not be used. The message completes "the cache PATH ...".
class Fault : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    busy,
    damaged,
    read_only,
    /// The disk is full, or failed.
    disk,
    foreign,
    untrusted,
    bad_record,
    other
  };

  Fault(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// A statement under way. It must not outlive its connection, nor the text and bytes bound to it.
class Statement {
 public:
  /// Marks a parameter as bytes rather than text.
  struct Blob {
    std::string_view bytes;
  };

  Statement(sqlite3* connection, std::string_view sql);

  /// Each binds the next parameter.
  void bind(std::int64_t value);
  void bind(double value);
  void bind(std::string_view text);
  void bind(Blob blob);

  /// Runs up to the next row, and returns whether there is one.
  bool next();

  [[nodiscard]] std::int64_t integer(int column) const;
  /// Of the last column, where a query has the row's id.
  [[nodiscard]] std::int64_t last_integer() const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] std::string bytes(int column) const;

 private:
  void check(int status) const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

/// Closing it rolls back any transaction that was not committed.
class Connection {
 public:
  enum class Mode : std::uint8_t {
    read_write,
    /// Likewise, but it keeps all other connections out, and so needs no file for the log's index.
    exclusive,
    read_only,
    /// Takes no locks and creates no file beside this one, so it misses an unmerged log.
    immutable,
    /// Likewise, but reads the log, which must exist.
    with_log,
  };

  /// The file must exist, and `path` be absolute.
  Connection(const std::string& path, Mode mode);

  /// A new database in memory.
  Connection();

  /// Reads a database's bytes, which must outlive it.
  explicit Connection(std::span<char> image);

  /// The bytes that its file has, or would have.
  std::string serialize();

  template <typename... Parameters>
  Statement query(std::string_view sql, const Parameters&... parameters) {
    Statement statement(connection_.get(), sql);
    (statement.bind(parameters), ...);
    return statement;
  }

  /// The first column of the first row, or `otherwise` if there is none.
  std::int64_t integer(std::string_view sql, std::int64_t otherwise = 0);

  /// Runs statements that have no parameters.
  void execute(const std::string& sql);

  /// Whether closing merges the write-ahead log into the file, as it does by default.
  void merge_log_on_close(bool merge);

  /// Whether the path no longer leads to the file that was opened.
  [[nodiscard]] bool has_moved() const;

 private:
  void open(const std::string& uri);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace kiln::cache

#include "cache/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <new>

namespace kiln::cache {
namespace {

// Short, since the caller tries again for as long as it can wait.
constexpr int kBusyMilliseconds = 20;

void check_status(int status, sqlite3* connection) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const std::string reason = sqlite3_errmsg(connection);
  switch (status) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL: throw Fault(Fault::Kind::busy, "stays locked by another process");
    // Our statements are right for our schema, so a plain error means that the schema is not.
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: throw Fault(Fault::Kind::damaged, fmt::format("is damaged ({})", reason));
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
      throw Fault(Fault::Kind::read_only, fmt::format("cannot be used ({})", reason));
    case SQLITE_FULL:
    case SQLITE_IOERR: throw Fault(Fault::Kind::disk, fmt::format("cannot be used ({})", reason));
    default: throw Fault(Fault::Kind::other, fmt::format("cannot be used ({})", reason));
  }
}

std::string uri_of(const std::string& path, Connection::Mode mode) {
  std::string uri = "file://";
  for (const char c : path) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02x}", c) : std::string(1, c);
  }
  if (mode == Connection::Mode::read_write || mode == Connection::Mode::exclusive) return uri;
  if (mode == Connection::Mode::with_log) return uri + "?mode=ro&vfs=unix-none";
  return uri + (mode == Connection::Mode::immutable ? "?mode=ro&immutable=1" : "?mode=ro");
}

// A null pointer would bind NULL.
const char* data_of(std::string_view text) { return text.empty() ? "" : text.data(); }

}  // namespace

Statement::Statement(sqlite3* connection, std::string_view sql)
    : statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  check_status(
      sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &prepared, nullptr),
      connection);
  statement_.reset(prepared);
}

void Statement::check(int status) const {
  check_status(status, sqlite3_db_handle(statement_.get()));
}

void Statement::bind(std::int64_t value) {
  check(sqlite3_bind_int64(statement_.get(), ++bound_, value));
}

void Statement::bind(double value) {
  check(sqlite3_bind_double(statement_.get(), ++bound_, value));
}

void Statement::bind(std::string_view text) {
  check(sqlite3_bind_text64(statement_.get(), ++bound_, data_of(text), text.size(), SQLITE_STATIC,
                            SQLITE_UTF8));
}

void Statement::bind(Blob blob) {
  check(sqlite3_bind_blob64(statement_.get(), ++bound_, data_of(blob.bytes), blob.bytes.size(),
                            SQLITE_STATIC));
}

bool Statement::next() {
  const int status = sqlite3_step(statement_.get());
  check(status);
  return status == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::int64_t Statement::last_integer() const {
  return integer(sqlite3_column_count(statement_.get()) - 1);
}

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Connection::Connection(const std::string& path, Mode mode) : connection_(nullptr, sqlite3_close) {
  open(uri_of(path, mode));
  // So the log's index is on the heap, rather than in a file.
  if (mode == Mode::with_log || mode == Mode::exclusive) execute("PRAGMA locking_mode = EXCLUSIVE");
}

Connection::Connection() : connection_(nullptr, sqlite3_close) { open(":memory:"); }

Connection::Connection(std::span<char> image) : Connection() {
  check_status(
      sqlite3_deserialize(connection_.get(), "main", reinterpret_cast<unsigned char*>(image.data()),
                          std::ssize(image), std::ssize(image), SQLITE_DESERIALIZE_READONLY),
      connection_.get());
}

std::string Connection::serialize() {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

void Connection::open(const std::string& uri) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, nullptr);
  connection_.reset(opened);
  check_status(status, opened);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
  // We define neither, so any that a file has are not to be run.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
}

std::int64_t Connection::integer(std::string_view sql, std::int64_t otherwise) {
  Statement row = query(sql);
  return row.next() ? row.integer(0) : otherwise;
}

void Connection::execute(const std::string& sql) {
  check_status(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr),
               connection_.get());
}

void Connection::merge_log_on_close(bool merge) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, merge ? 0 : 1, nullptr);
}

bool Connection::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

}  // namespace kiln::cache

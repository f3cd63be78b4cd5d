// What the runtime knows of its kernel. export/description.cpp fills these tables in, field by
// field. This file and the two that follow it, checks.h and calls.h, are both C and C++.

// When a size gets its value.
enum BindingTime { kWhenExported, kWhenBound, kWhenCalled };

typedef struct {
  const char* name;
  int64_t binding_time;
  // The constant, or else what the kernel was scheduled for.
  int64_t value;
} Size;

// kOverwritten is an input whose storage an output reuses, and so has that output's pointer.
enum Role { kInput, kConstantInput, kOverwritten, kOutput };

// In the order of the kernel's pointers: inputs, then outputs.
typedef struct {
  const char* name;
  int64_t role;
  // The step that gives its length in bytes.
  int64_t bytes_step;
} Argument;

typedef struct {
  const char* text;
} Name;

typedef struct {
  const char* name;
  int64_t input_count;
  int64_t size_count;
  const Size* sizes;
  int64_t argument_count;
  const Argument* arguments;
  // What messages call the limits, the accesses and the facts of kiln_size_tables, and the tensors.
  int64_t limit_count;
  const Name* limits;
  int64_t access_count;
  const Name* accesses;
  int64_t fact_count;
  const Name* facts;
  int64_t tensor_count;
  const Name* tensors;
} Description;

extern const Description kiln_description;
extern const KilnSizeTables kiln_size_tables;

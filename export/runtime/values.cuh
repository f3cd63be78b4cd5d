// Binding, for a program that holds the values of some of its constant inputs. They are in the
// host's memory, and go to the GPU for as long as it takes to pack them.

struct HeldValues {
  int argument;
  const void* elements;
  int64_t bytes;
};

template <int Count>
static kiln_status bind_with_values(const HeldValues (&held)[Count], void** constants,
                                    void** pointers, int64_t* sizes, int64_t* values,
                                    const kiln_options* options) {
  if (constants != NULL) *constants = NULL;
  const Call call = {pointers, sizes, values, options != NULL ? options : &kDefaultOptions};
  kiln_status status = KILN_OK;
  for (const HeldValues& one : held) {
    if (status == KILN_OK) status = allocate(one.bytes, &pointers[one.argument]);
    if (status == KILN_OK && one.bytes > 0)
      status = copy(&call, pointers[one.argument], one.elements, one.bytes);
  }
  if (status == KILN_OK) status = kiln_bind(constants, pointers, sizes, values, options);
  for (const HeldValues& one : held) deallocate(pointers[one.argument]);
  return status;
}

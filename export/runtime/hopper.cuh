// What a launcher needs for kernels that use TMA and wgmma. Each has a fallback on mma.sync, which
// runs whenever one of the tests here says no.

typedef int (*EncodeFunction)(void* map, int type, uint32_t rank, void* start,
                              const uint64_t* extents, const uint64_t* strides, const uint32_t* box,
                              const uint32_t* steps, int interleave, int swizzle, int promotion,
                              int fill);

// The runtime finds it in the driver, so that the program need not link that. Null if it is not
// there, or not wanted.
static EncodeFunction find_encoder() {
  const char* setting = getenv("KILN_WGMMA");
  const bool is_wanted =
      setting == NULL || setting[0] == '\0' || (setting[0] == '1' && setting[1] == '\0');
  if (!is_wanted) return NULL;
  void* found = NULL;
  const char* name = "cuTensorMapEncodeTiled";
#if CUDART_VERSION >= 12050
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
#else
  const cudaError_t error = cudaGetDriverEntryPoint(name, &found, cudaEnableDefault);
#endif
  return error == cudaSuccess ? (EncodeFunction)found : NULL;
}

static EncodeFunction the_encoder() {
  static const EncodeFunction encoder = find_encoder();
  return encoder;
}

// Whether the code that the current GPU has loaded is that for sm_90a, and not the placeholder of
// one thread. Asking also gives a new thread the current context, which the encoder needs.
template <typename Kernel>
static bool is_built_for_hopper(Kernel* kernel) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, (const void*)kernel) == cudaSuccess &&
         attributes.maxThreadsPerBlock > 1;
}

// The extent and the stride are steps.
struct MapDimension {
  int64_t extent;
  int64_t stride;
  uint32_t box;
};

// Returns false if TMA cannot address the tensor with this call's sizes.
template <uint32_t Rank>
static bool make_map(const Call* call, void* map, void* memory, int64_t offset_step,
                     const MapDimension (&dimensions)[Rank]) {
  const EncodeFunction encoder = the_encoder();
  if (encoder == NULL) return false;
  const int64_t offset = count_at(call, offset_step);
  if (offset % kiln::tma::kAlignment != 0) return false;
  uint64_t extents[Rank];
  uint64_t strides[Rank];
  uint32_t box[Rank];
  for (uint32_t n = 0; n < Rank; ++n) {
    const int64_t extent = count_at(call, dimensions[n].extent);
    const int64_t stride = count_at(call, dimensions[n].stride);
    if (!kiln::tma::takes_extent(extent) || (n > 0 && !kiln::tma::takes_stride(stride)))
      return false;
    extents[n] = extent;
    strides[n] = stride * kiln::tma::kElementBytes;
    box[n] = dimensions[n].box;
  }
  return kiln::tma::encode(encoder, map, Rank, (char*)memory + offset, extents, strides + 1, box) == 0;
}

// What an exported kernel's header promises, tried from C. Each promise gets a fresh process.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "layer.h"
#include "pick.h"
#include "put.h"
#include "shift.h"
#include "wide.h"

#define CHECK(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(kiln_last_error(), text))

static void give_up(int line, const char* condition) {
  fprintf(stderr, "promises.c:%d: %s\nThe last error: %s\n", line, condition, kiln_last_error());
  _exit(1);
}

static int allocations;
int __real_posix_memalign(void** memory, size_t alignment, size_t bytes);
void* __real_calloc(size_t count, size_t bytes);

int __wrap_posix_memalign(void** memory, size_t alignment, size_t bytes) {
  __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
  return __real_posix_memalign(memory, alignment, bytes);
}

void* __wrap_calloc(size_t count, size_t bytes) {
  __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
  return __real_calloc(count, bytes);
}

static int count_helpers(void) {
  DIR* tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent* task; (task = readdir(tasks)) != NULL;) {
    char text[300];
    snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
    FILE* name = fopen(text, "r");
    if (name == NULL) continue;
    count += fgets(text, sizeof text, name) != NULL && strcmp(text, "kiln\n") == 0;
    fclose(name);
  }
  closedir(tasks);
  return count;
}

static bool succeeds_in_a_child(void (*work)(void)) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    work();
    exit(0);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

enum { kRows = 200, kDepth = 96, kColumns = 160, kWide = 300000 };
static const kiln_options kFourThreads = {.threads = 4};
static float x[kRows * kDepth], y[kRows * kColumns], zeros[kWide], ones[kWide];
static layer_constants* weights;

// With X(i, k) = i and W(k, j) = j, the first row of the product is 0.
static void bind_weights(void) {
  static float w[kDepth * kColumns];
  for (int n = 0; n < kDepth * kColumns; ++n) w[n] = (float)(n % kColumns);
  for (int n = 0; n < kRows * kDepth; ++n) x[n] = (float)(n / kDepth);
  CHECK(layer_bind(&weights, kDepth, kColumns, w, &(kiln_options){.threads = 1}) == KILN_OK);
  memset(w, 0xff, sizeof w);
}

static void check_layer(int rows, float* result, const kiln_options* options) {
  memset(result, 0xff, sizeof(float) * rows * kColumns);
  CHECK(layer(weights, rows, x, result, options) == KILN_OK);
  for (int n = 0; n < rows * kColumns; ++n) {
    CHECK(result[n] == (float)(kDepth * (n / kColumns) * (n % kColumns)));
  }
}

static void constants_are_bound_once_and_sizes_come_with_the_call(void) {
  bind_weights();
  for (int rows = 0; rows <= kRows; rows += 1 + rows) check_layer(rows, y, NULL);
  layer_release(weights);
  layer_release(NULL);
}

static void a_repeated_call_allocates_nothing(void) {
  bind_weights();
  check_layer(kRows, y, &kFourThreads);
  const int before = allocations;
  for (int rows = kRows; rows > 0; rows -= 50) check_layer(rows, y, &kFourThreads);
  CHECK(before > 0 && allocations == before);
}

static void the_caller_may_lend_the_workspace(void) {
  bind_weights();
  kiln_options options = {.threads = 1};
  CHECK(layer_workspace_bytes(&options.workspace_bytes, weights, kRows, &options) == KILN_OK);
  CHECK(options.workspace_bytes > 0);
  char* memory = malloc(options.workspace_bytes + 2);
  options.workspace = memory + 1;
  memory[0] = memory[options.workspace_bytes + 1] = 'k';
  const int before = allocations;
  check_layer(kRows, y, &options);
  CHECK(allocations == before && memory[0] == 'k' && memory[options.workspace_bytes + 1] == 'k');

  --options.workspace_bytes;
  FAILS(layer(weights, kRows, x, y, &options), KILN_ERROR_ARGUMENT, "but the call needs");
  options = (kiln_options){.workspace = y, .workspace_bytes = SIZE_MAX};
  FAILS(layer(weights, kRows, x, y, &options), KILN_ERROR_ARGUMENT, "the workspace overlaps");
  free(memory);
}

static void a_refused_call_writes_nothing(void) {
  bind_weights();
  layer_constants* other = weights;
  FAILS(layer(weights, -1, x, y, NULL), KILN_ERROR_ARGUMENT, "layer: size M is -1");
  FAILS(layer(weights, INT64_MAX, x, y, NULL), KILN_ERROR_RESOURCE, "size M is 92");
  FAILS(layer(weights, INT64_C(1) << 40, x, y, NULL), KILN_ERROR_RESOURCE, "more memory");
  FAILS(layer(NULL, 1, x, y, NULL), KILN_ERROR_ARGUMENT, "must come from layer_bind");
  FAILS(shift((shift_constants*)weights, 1, y, NULL), KILN_ERROR_ARGUMENT, "from shift_bind");
  FAILS(layer(weights, 1, NULL, y, NULL), KILN_ERROR_ARGUMENT, "X is a null pointer");
  FAILS(layer(weights, 1, y + kColumns - 1, y, NULL), KILN_ERROR_ARGUMENT, "Y overlaps input X");
  FAILS(layer(weights, 1, x, y, &(kiln_options){.threads = -1}), KILN_ERROR_ARGUMENT,
        "count is -1");
  FAILS(layer(weights, 1, x, y, &(kiln_options){.reserved[1] = y}), KILN_ERROR_ARGUMENT,
        "reserved");
  FAILS(layer_bind(&other, 2, 2, NULL, NULL), KILN_ERROR_ARGUMENT, "W is a null pointer");
  FAILS(pick(x, (int32_t*)zeros, (int32_t*)y, y + 1, NULL), KILN_ERROR_ARGUMENT,
        "output picked overlaps output twice");
  CHECK(other == NULL && memcmp(y, zeros, sizeof y) == 0);

  CHECK(layer(weights, 1, y + kColumns, y, NULL) == KILN_OK);
  CHECK(layer(weights, 0, NULL, NULL, NULL) == KILN_OK);
}

static void positions_are_checked_against_the_sizes(void) {
  float table[] = {0, 1, 2, 3};
  shift_constants* constants = NULL;
  CHECK(shift_bind(&constants, 4, table, NULL) == KILN_OK);
  table[2] = -1;
  FAILS(shift(constants, 3, y, NULL), KILN_ERROR_OUT_OF_BOUNDS,
        "y reads outside table: in dimension 0, the position reaches 4 and the extent is 4");
  FAILS(shift(constants, INT64_C(1) << 40, y, NULL), KILN_ERROR_RESOURCE,
        "pair is above the limit");
  CHECK(y[0] == 0 && shift(constants, 2, y, NULL) == KILN_OK);
  CHECK(memcmp(y, (float[]){2, 2, 3, 3, 0}, 5 * sizeof(float)) == 0);
  shift_release(constants);
}

static void a_gather_outside_its_tensor_is_reported(void) {
  const float table[] = {10, 11, 12};
  int32_t twice[2];
  FAILS(pick(table, (int32_t[]){2, 3}, twice, y, NULL), KILN_ERROR_OUT_OF_BOUNDS,
        "pick: a position that the kernel computed is outside table");
  CHECK(pick(table, (int32_t[]){2, 0}, twice, y, NULL) == KILN_OK);
  CHECK(twice[0] == 4 && y[0] == 12 && y[1] == 10);
}

static void an_output_in_place_has_one_pointer(void) {
  int32_t rows[] = {1, 2, 3, 4, 5, 6};
  CHECK(put(rows, (int32_t[]){8, 9}, &(int32_t){1}, NULL) == KILN_OK);
  CHECK(memcmp(rows, (int32_t[]){1, 2, 8, 9, 5, 6}, sizeof rows) == 0);
  FAILS(put(rows, rows + 4, &(int32_t){1}, NULL), KILN_ERROR_ARGUMENT, "next overlaps input row");
  FAILS(put(rows, (int32_t[]){8, 9}, &(int32_t){3}, NULL), KILN_ERROR_OUT_OF_BOUNDS, "outside");
}

static void all_kernels_share_one_pool(void) {
  CHECK(wide(zeros, ones, &(kiln_options){.threads = 1}) == KILN_OK && count_helpers() == 0);
  CHECK(wide(zeros, ones, &kFourThreads) == KILN_OK && count_helpers() == 3);
  bind_weights();
  check_layer(kRows, y, &kFourThreads);
  CHECK(count_helpers() == 3 && ones[0] == 1 && ones[kWide - 1] == 1);
}

static void the_affinity_mask_limits_the_threads(void) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(sched_getcpu(), &mask);
  CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0);
  CHECK(wide(zeros, ones, NULL) == KILN_OK && count_helpers() == 0);
}

static void run_backward(void* jobs, int count, void (*job)(void*, int), void* loop) {
  for (*(int*)jobs += count; count > 0;) job(loop, --count);
}

static void an_executor_takes_the_place_of_the_pool(void) {
  int jobs = 0;
  bind_weights();
  check_layer(kRows, y,
              &(kiln_options){.threads = 3, .executor = run_backward, .executor_data = &jobs});
  CHECK(jobs >= 3 && count_helpers() == 0);
}

static void* call_often(void* number) {
  const int rows = kRows - 7 * (int)(intptr_t)number;
  float* result = malloc(sizeof y);
  char mine[32];
  snprintf(mine, sizeof mine, "M is -%d,", rows);
  CHECK(layer(weights, -rows, x, result, NULL) == KILN_ERROR_ARGUMENT);
  for (int call = 0; call < 30; ++call) check_layer(rows, result, &kFourThreads);
  CHECK(strstr(kiln_last_error(), mine) != NULL);
  free(result);
  return NULL;
}

static void call_on_four_threads(void) {
  check_layer(kRows, y, &kFourThreads);
  CHECK(count_helpers() == 3);
}

static void many_threads_may_call_while_another_forks(void) {
  enum { kCallers = 4 };
  pthread_t callers[kCallers];
  bind_weights();
  call_on_four_threads();
  for (intptr_t n = 0; n < kCallers; ++n) {
    CHECK(pthread_create(&callers[n], NULL, call_often, (void*)n) == 0);
  }
  // A sanitizer's own allocator may not survive such a fork.
#ifndef SANITIZED
  for (int n = 0; n < 5; ++n) CHECK(succeeds_in_a_child(call_on_four_threads));
#endif
  for (int n = 0; n < kCallers; ++n) pthread_join(callers[n], NULL);
}

static void a_library_takes_its_threads_away_when_unloaded(void) {
  void* plugin = dlopen(PLUGIN, RTLD_NOW);
  CHECK(plugin != NULL);
  kiln_status (*call)(const float*, float*, const kiln_options*) = dlsym(plugin, "plugin_wide");
  CHECK(call(zeros, ones, &kFourThreads) == KILN_OK && count_helpers() == 3);
  CHECK(dlclose(plugin) == 0);
  // A thread that has been joined may be listed for a moment longer.
  while (count_helpers() != 0) usleep(1000);
  CHECK(wide(zeros, ones, &kFourThreads) == KILN_OK && count_helpers() == 3);
}

static void the_callers_rounding_changes_no_result(void) {
  static float upward[kWide];
  for (int n = 0; n < kWide; ++n) zeros[n] = 17 + (float)n / kWide;
  CHECK(wide(zeros, ones, &(kiln_options){.threads = 1}) == KILN_OK);
  fesetround(FE_UPWARD);
  for (int threads = 1; threads <= 4; threads += 3) {
    CHECK(wide(zeros, upward, &(kiln_options){.threads = threads}) == KILN_OK);
    CHECK(memcmp(upward, ones, sizeof ones) == 0 && fegetround() == FE_UPWARD);
  }
}

int main(void) {
  void (*const promises[])(void) = {constants_are_bound_once_and_sizes_come_with_the_call,
                                    a_repeated_call_allocates_nothing,
                                    the_caller_may_lend_the_workspace,
                                    a_refused_call_writes_nothing,
                                    positions_are_checked_against_the_sizes,
                                    a_gather_outside_its_tensor_is_reported,
                                    an_output_in_place_has_one_pointer,
                                    the_callers_rounding_changes_no_result,
                                    all_kernels_share_one_pool,
                                    the_affinity_mask_limits_the_threads,
                                    an_executor_takes_the_place_of_the_pool,
                                    many_threads_may_call_while_another_forks,
                                    a_library_takes_its_threads_away_when_unloaded};
  int failures = 0;
  for (size_t n = 0; n < sizeof promises / sizeof *promises; ++n) {
    if (succeeds_in_a_child(promises[n])) continue;
    fprintf(stderr, "Promise %zu was broken.\n", n);
    ++failures;
  }
  return failures != 0;
}

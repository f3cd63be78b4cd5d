// The C library, for the C code that libkiln shares with exported kernels.
//
// libkiln takes the system's headers. For exported kernels the code is compiled freestanding, with
// the declarations below, which hold for any C library of Linux on x86-64 and AArch64.
#pragma once

#if __STDC_HOSTED__

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#else

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void* calloc(size_t count, size_t bytes);
int posix_memalign(void** memory, size_t alignment, size_t bytes);
void free(void* memory);
int madvise(void* memory, size_t bytes, int advice);
enum { MADV_HUGEPAGE = 14 };

void* memcpy(void* target, const void* source, size_t bytes);
size_t strlen(const char* text);
size_t strcspn(const char* text, const char* stops);
char* strchr(const char* text, int character);
char* strrchr(const char* text, int character);
char* strstr(const char* text, const char* part);
long strtol(const char* text, char** end, int base);
int snprintf(char* text, size_t bytes, const char* format, ...);

typedef struct FILE FILE;
FILE* fopen(const char* path, const char* mode);
char* fgets(char* line, int bytes, FILE* file);
int fclose(FILE* file);

struct timespec {
  long tv_sec, tv_nsec;
};
int clock_gettime(int clock, struct timespec* time);
enum { CLOCK_MONOTONIC = 1 };

typedef struct {
  uint64_t bits[16];
} sigset_t;
int sigfillset(sigset_t* signals);
int sigdelset(sigset_t* signals, int signal);
int pthread_sigmask(int how, const sigset_t* signals, sigset_t* before);
enum { SIG_SETMASK = 2, SIGILL = 4, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11 };

typedef unsigned long pthread_t;
int pthread_create(pthread_t* thread, const void* attributes, void* (*main)(void*), void* argument);
int pthread_join(pthread_t thread, void** result);
int pthread_setname_np(pthread_t thread, const char* name);
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

typedef struct cpu_set_t cpu_set_t;
int sched_getaffinity(int process, size_t bytes, cpu_set_t* mask);
int sched_setaffinity(int process, size_t bytes, const cpu_set_t* mask);
int sched_getcpu(void);
int sched_yield(void);
long sysconf(int name);
enum { _SC_NPROCESSORS_ONLN = 84 };

long syscall(long number, ...);
#ifdef __x86_64__
enum { SYS_futex = 202 };
#else
enum { SYS_futex = 98 };
#endif
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

unsigned long getauxval(unsigned long kind);
enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };

#endif

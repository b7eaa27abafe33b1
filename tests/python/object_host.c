/* Runs model.o on the files in the current folder, with all memory ending at a guard page.
   ports.h lists the fields. Arguments: threads, bytes to add to the scratch, bytes to add to each
   output, and then the sizes. Prints the status, and each output's shape. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "model.h"
#include "ports.h"

enum { kGuard = 1 << 16, kMaxThreads = 8 };

static void* guarded(size_t bytes) {
  const size_t room = (bytes + kGuard - 1) / kGuard * kGuard;
  char* start =
      mmap(NULL, room + kGuard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start + room, kGuard, PROT_NONE) != 0) abort();
  return memset(start + room - bytes, 0xff, bytes);
}

void* read_file(const char* name) {
  FILE* file = fopen(name, "rb");
  fseek(file, 0, SEEK_END);
  const size_t bytes = ftell(file);
  rewind(file);
  void* data = bytes == 0 ? NULL : guarded(bytes);
  if (bytes != 0 && fread(data, 1, bytes, file) != bytes) abort();
  fclose(file);
  return data;
}

static void save(const char* name, const void* output, size_t size) {
  struct {
    void* data;
    size_t bytes;
    long long shape[32];
  } copy;
  memcpy(&copy, output, size);
  printf("\n%s", name);
  for (size_t axis = 0; axis + 2 < size / 8; ++axis) printf(" %lld", copy.shape[axis]);
  FILE* file = fopen(name, "wb");
  fwrite(copy.data, 1, copy.bytes, file);
  fclose(file);
}

typedef struct {
  void (*task)(void*, size_t);
  void* state;
  size_t number;
} Job;

static void* do_job(void* argument) {
  const Job* job = argument;
  job->task(job->state, job->number);
  return NULL;
}

static void parallel_for(void* launches, size_t count, void (*task)(void*, size_t), void* state) {
  pthread_t threads[kMaxThreads];
  Job jobs[kMaxThreads];
  for (size_t i = 0; i < count; ++i) {
    jobs[i] = (Job){task, state, count - 1 - i};
    pthread_create(&threads[i], NULL, do_job, &jobs[i]);
  }
  for (size_t i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  ++*(int*)launches;
}

int main(int count, char** words) {
  (void)count;
  int launches = 0;
  model_call call = {.threads = atoi(*++words), .pool = &launches};
  if (call.threads > 1) call.parallel_for = parallel_for;
  const long more_scratch = atol(*++words);
  const long more_output = atol(*++words);
#define READ_SIZE(field) call.field = atol(*++words);
  SIZES(READ_SIZE)
#define READ_INPUT(field) call.field = read_file(#field);
  INPUTS(READ_INPUT)

  int status = model_measure(&call);
  call.scratch_bytes += more_scratch;
  call.scratch = guarded(call.scratch_bytes);
#define MAKE_ROOM(field) call.field.data = guarded(call.field.bytes += more_output);
  OUTPUTS(MAKE_ROOM)
  if (status == BRAZE_OBJECT_OK) status = model_run(&call);

  printf("%d %d %zu", status, launches, call.scratch_bytes);
#define SAVE(field) save(#field, &call.field, sizeof call.field);
  OUTPUTS(SAVE)
  return 0;
}

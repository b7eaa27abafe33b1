/* Runs model.brz on the files in0, in1, ..., whose sizes are the arguments, and writes out0, out1,
   ... Prints each output's shape on a line, and then the report. */
#include <braze/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostPorts = 8, kMostBytes = 1 << 24 };

static void check(braze_status status) {
  if (status == BRAZE_OK) return;
  fprintf(stderr, "%s\n", braze_last_error());
  exit(1);
}

static FILE* open_numbered(const char* stem, size_t number, const char* mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%zu", stem, number);
  return fopen(name, mode);
}

static size_t width_of(braze_dtype dtype) {
  static const size_t widths[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return widths[dtype];
}

int main(int count, char** words) {
  (void)count;
  const braze_session_options options = {.struct_size = sizeof options, .threads = 2};
  braze_session* session;
  check(braze_session_open("model.brz", &options, &session));

  braze_input inputs[kMostPorts];
  const size_t input_count = braze_session_input_count(session);
  for (size_t i = 0; i < input_count; ++i) {
    const braze_port* port = braze_session_input(session, i);
    int64_t shape[32];
    for (int axis = 0; axis < port->rank; ++axis) shape[axis] = atol(*++words);
    void* data = malloc(kMostBytes);
    if (fread(data, 1, kMostBytes, open_numbered("in", i, "rb")) == kMostBytes) abort();
    braze_tensor* tensor;
    check(braze_tensor_borrow(port->dtype, shape, port->rank, data, &tensor));
    inputs[i] = (braze_input){port->name, tensor};
  }

  braze_tensor* outputs[kMostPorts];
  const size_t output_count = braze_session_output_count(session);
  check(braze_session_run(session, inputs, input_count, outputs, output_count, NULL));
  for (size_t i = 0; i < output_count; ++i) {
    const braze_tensor* tensor = outputs[i];
    for (size_t axis = 0; axis < braze_tensor_rank(tensor); ++axis)
      printf("%lld ", (long long)braze_tensor_shape(tensor)[axis]);
    printf("\n");
    fwrite(braze_tensor_data(tensor), width_of(braze_tensor_dtype(tensor)),
           braze_tensor_element_count(tensor), open_numbered("out", i, "wb"));
  }
  char* report;
  check(braze_session_report(session, &report));
  puts(report);
  return 0;
}

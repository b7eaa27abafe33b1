/* Braze's C API, for C99 and later. Programs built against it keep working with later releases. */
#ifndef BRAZE_C_API_H
#define BRAZE_C_API_H

/* NOLINTBEGIN(modernize-*) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "braze/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As `MAJOR.MINOR.PATCH`. */
BRAZE_API const char* braze_version(void);

/* Errors */

/* Later releases may add failures. A function that fails sets its results to NULL. */
typedef enum braze_status {
  BRAZE_OK = 0,
  BRAZE_INVALID = 1,      /* a bad model, input or option, or one too large for the machine */
  BRAZE_UNSUPPORTED = 2,  /* a valid request for a feature that Braze lacks */
  BRAZE_INTERNAL = 3,     /* a bug in Braze, or a failure to compile while fallback is off */
  BRAZE_INTERRUPTED = 4,  /* the run timed out or was cancelled */
  BRAZE_MEMORY_LIMIT = 5, /* the session needs more than its `memory_limit` */
} braze_status;

/* The message of this thread's latest failure. It is valid until the next one, and never NULL. */
BRAZE_API const char* braze_last_error(void);

/* Tensors */

/* A number of 4 or 2 bits lies in the low bits of a byte of its own. */
typedef enum braze_dtype {
  BRAZE_UNDECLARED = -1,
  BRAZE_BOOL,
  BRAZE_I8,
  BRAZE_I16,
  BRAZE_I32,
  BRAZE_I64,
  BRAZE_U8,
  BRAZE_U16,
  BRAZE_U32,
  BRAZE_U64,
  BRAZE_F16,
  BRAZE_BF16,
  BRAZE_F32,
  BRAZE_F64,
  BRAZE_F8E4M3FN,
  BRAZE_F8E4M3FNUZ,
  BRAZE_F8E5M2,
  BRAZE_F8E5M2FNUZ,
  BRAZE_F8E8M0,
  BRAZE_F4E2M1,
  BRAZE_I4,
  BRAZE_U4,
  BRAZE_I2,
  BRAZE_U2,
  BRAZE_STRING,
} braze_dtype;

/* A dense row-major array. */
typedef struct braze_tensor braze_tensor;

/* Refers to the caller's elements in host memory, which must stay valid while the tensor is in use.
 * Braze writes them only where the tensor is an output of braze_session_run_into. */
BRAZE_API braze_status braze_tensor_borrow(braze_dtype dtype, const int64_t* shape, size_t rank,
                                           const void* data, braze_tensor** tensor);
/* The same on `device`, which is `cpu` or `cuda:N`. */
BRAZE_API braze_status braze_tensor_borrow_on(const char* device, braze_dtype dtype,
                                              const int64_t* shape, size_t rank, const void* data,
                                              braze_tensor** tensor);
/* Copies one string for each element. Without `lengths`, each ends at its first zero. */
BRAZE_API braze_status braze_tensor_from_strings(const int64_t* shape, size_t rank,
                                                 const char* const* strings, const size_t* lengths,
                                                 braze_tensor** tensor);
/* Takes NULL too, as all functions that free do. */
BRAZE_API void braze_tensor_free(braze_tensor* tensor);

/* What these return is valid for as long as the tensor. */
BRAZE_API braze_dtype braze_tensor_dtype(const braze_tensor* tensor);
BRAZE_API size_t braze_tensor_rank(const braze_tensor* tensor);
BRAZE_API const int64_t* braze_tensor_shape(const braze_tensor* tensor);
BRAZE_API int64_t braze_tensor_element_count(const braze_tensor* tensor);
BRAZE_API void* braze_tensor_data(const braze_tensor* tensor);
/* The string at a row-major position. No zero ends it. */
BRAZE_API braze_status braze_tensor_string_at(const braze_tensor* tensor, int64_t position,
                                              const char** string, size_t* length);

/* Options
 *
 * Zero is each member's default, and later releases add members at the end. So start from zeros,
 * and give the size of the struct as your program knows it:
 *
 *   braze_session_options options = {.struct_size = sizeof options, .threads = 2};
 */

typedef enum braze_mode {
  BRAZE_MODE_JIT,       /* compile before the first call */
  BRAZE_MODE_INTERPRET, /* compile nothing */
  BRAZE_MODE_TIERED,    /* interpret while compiling in the background */
} braze_mode;

/* Later releases may add levels. */
typedef enum braze_log_level { BRAZE_LOG_WARNING } braze_log_level;

typedef struct braze_dim {
  const char* name;
  int64_t value;
} braze_dim;

typedef enum braze_session_flag {
  /* Reads weights from the model's files in place, so that processes share them. The files must
   * then stay as they are for as long as the session lives. */
  BRAZE_MAP_WEIGHTS = 1,
  /* Uses the compile cache, whose entries hold weights, also for a model that is given as bytes. */
  BRAZE_CACHE_BYTES = 2,
} braze_session_flag;

typedef struct braze_session_options {
  size_t struct_size;
  braze_mode mode;
  /* 0 for as many as the process may use. */
  int threads;
  /* `auto`, `cpu`, `cuda` or `cuda:N`: the home of nodes that request none. */
  const char* device;
  /* A failure to compile, load or launch is an error, and is not left to the interpreter. */
  bool no_fallback;
  /* A request for a device that cannot be met is an error, and not a warning. */
  bool strict_placement;
  /* The compile cache on disk is neither read nor written. */
  bool no_cache;
  /* Lets f32 products on a GPU round their operands to 10 bits, and so use its tensor cores. */
  bool allow_tf32;
  /* Values for named sizes of the inputs. */
  const braze_dim* dims;
  size_t dim_count;
  /* Named values, inner ones too, that take the place of the model's outputs. */
  const char* const* fetches;
  size_t fetch_count;
  /* The most bytes of host memory that the session's tensors may take at once; 0 for no limit. */
  int64_t memory_limit;
  /* Gets each message once, on a thread that is inside a call to the session. It must not call the
   * session. Without it, messages go to stderr. */
  void (*log)(void* context, braze_log_level level, const char* message);
  void* log_context;
  /* Fails a run at the first node that makes a NaN or an infinity. It is slow. */
  bool check_numerics;
  /* Flags of braze_session_flag, joined by `|`. */
  uint64_t flags;
} braze_session_options;

/* The values that outputs of one call hand to inputs of the next, such as a key-value cache. */
typedef struct braze_state braze_state;

typedef struct braze_run_options {
  size_t struct_size;
  /* 0 for none. */
  double timeout_seconds;
  /* Asked every so often, on the calling thread. True ends the run. */
  bool (*cancelled)(void* context);
  void* cancelled_context;
  /* The values to return, or the ops to run, in place of the session's outputs. */
  const char* const* fetches;
  size_t fetch_count;
  /* Supplies the inputs that it carries, unless they are given, and keeps their next values.
   * Without `fetches`, the results are the outputs that it does not carry. */
  braze_state* state;
} braze_run_options;

/* Sessions */

/* A model, loaded and ready to run. Many threads may use one session at once. */
typedef struct braze_session braze_session;

/* Loads the model and compiles it. `options` may be NULL, and is not kept. */
BRAZE_API braze_status braze_session_open(const char* path, const braze_session_options* options,
                                          braze_session** session);
/* The same from the contents of a model's file, which it copies. */
BRAZE_API braze_status braze_session_from_bytes(const void* bytes, size_t size,
                                                const braze_session_options* options,
                                                braze_session** session);
BRAZE_API void braze_session_free(braze_session* session);

/* An input or output as the model declares it. Later releases add members at the end. */
typedef struct braze_port {
  const char* name;
  braze_dtype dtype;
  int rank;                      /* -1 if it is not declared */
  const int64_t* shape;          /* -1 for a size that is not fixed */
  const char* const* size_names; /* "" for a size that has none */
  bool has_default;              /* the caller need not give this input */
  bool is_sequence;              /* only C++ and Python can run a model with these two */
  bool is_optional;
} braze_port;

BRAZE_API size_t braze_session_input_count(const braze_session* session);
BRAZE_API size_t braze_session_output_count(const braze_session* session);
/* Valid for as long as the session. NULL past the last one. */
BRAZE_API const braze_port* braze_session_input(const braze_session* session, size_t position);
BRAZE_API const braze_port* braze_session_output(const braze_session* session, size_t position);

typedef struct braze_input {
  const char* name;
  const braze_tensor* tensor;
} braze_input;

/* Fills `outputs` with a new tensor in host memory for each output or fetch, in order. The
 * caller frees them, before or after the session. `options` may be NULL. */
BRAZE_API braze_status braze_session_run(const braze_session* session, const braze_input* inputs,
                                         size_t input_count, braze_tensor** outputs,
                                         size_t output_count, const braze_run_options* options);
/* Writes into the caller's tensors, which must have the types and shapes of the results. After a
 * failure they may hold anything. */
BRAZE_API braze_status braze_session_run_into(const braze_session* session,
                                              const braze_input* inputs, size_t input_count,
                                              braze_tensor* const* outputs, size_t output_count,
                                              const braze_run_options* options);

/* An output, and the input that it feeds in the next call. */
typedef struct braze_carry {
  const char* output;
  const char* input;
} braze_carry;

/* An input that has no value yet starts as zeros, with a length of 0 where it grows. Calls on one
 * state take turns, and one that fails leaves it as it was. */
BRAZE_API braze_status braze_session_new_state(const braze_session* session,
                                               const braze_carry* carried, size_t count,
                                               braze_state** state);
BRAZE_API braze_status braze_state_copy(const braze_state* state, braze_state** copy);
/* Gives a copy of what it holds for that input, which the caller frees. */
BRAZE_API braze_status braze_state_get(const braze_state* state, const char* input,
                                       braze_tensor** value);
BRAZE_API void braze_state_free(braze_state* state);

/* The tensors that the session keeps between calls, as a TensorFlow graph's variables. */
BRAZE_API size_t braze_session_variable_count(const braze_session* session);
BRAZE_API const braze_port* braze_session_variable(const braze_session* session, size_t position);
/* Gives a copy, which the caller frees. */
BRAZE_API braze_status braze_session_get_variable(const braze_session* session, const char* name,
                                                  braze_tensor** value);
/* Copies all of the values, or fails and changes nothing. */
BRAZE_API braze_status braze_session_set_variables(const braze_session* session,
                                                   const braze_input* values, size_t count);

/* What ran where, as the JSON of the command line's --report. */
BRAZE_API braze_status braze_session_report(const braze_session* session, char** json);
BRAZE_API void braze_report_free(char* json);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif

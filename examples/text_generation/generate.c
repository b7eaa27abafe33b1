/* Continues a list of tokens with a compiled language model, through libbraze_rt. The tokens come
   from the model's own tokenizer, and chat.py beside this file shows how to get the model.

     braze compile SmolLM2-135M-Instruct-int4/model.onnx -o model.brz
     cc examples/text_generation/generate.c $(pkg-config --cflags --libs braze_rt) -o generate
     ./generate model.brz 20 504 3575 282 4649 314
*/
#include <braze/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CACHES = 512, MOST_TOKENS = 4096 };

static void check(braze_status status) {
  if (status == BRAZE_OK) return;
  fprintf(stderr, "error: %s\n", braze_last_error());
  exit(1);
}

/* The outputs after the logits feed the inputs called "past...", in order. */
static braze_state* new_cache(const braze_session* session) {
  braze_carry carried[MOST_CACHES];
  size_t count = 0;
  for (size_t i = 0; i < braze_session_input_count(session) && count < MOST_CACHES; ++i) {
    const char* input = braze_session_input(session, i)->name;
    const braze_port* output = braze_session_output(session, count + 1);
    if (output != NULL && strncmp(input, "past", 4) == 0)
      carried[count++] = (braze_carry){output->name, input};
  }
  braze_state* state;
  check(braze_session_new_state(session, carried, count, &state));
  return state;
}

/* Appends `count` tokens to the text, which then has `length`, and gives the likeliest next one. */
static int64_t next_token(const braze_session* session, braze_state* state, const int64_t* tokens,
                          int64_t count, int64_t length) {
  static int64_t ones[MOST_TOKENS];
  for (int64_t i = length - count; i < length; ++i) ones[i] = 1;
  braze_tensor* ids;
  braze_tensor* mask;
  check(braze_tensor_borrow(BRAZE_I64, (int64_t[]){1, count}, 2, tokens, &ids));
  check(braze_tensor_borrow(BRAZE_I64, (int64_t[]){1, length}, 2, ones, &mask));
  const braze_input inputs[] = {{"input_ids", ids}, {"attention_mask", mask}};
  const braze_run_options options = {.struct_size = sizeof options, .state = state};
  braze_tensor* logits;
  check(braze_session_run(session, inputs, 2, &logits, 1, &options));

  const int64_t words = braze_tensor_shape(logits)[2];
  const float* last = (const float*)braze_tensor_data(logits) + ((count - 1) * words);
  int64_t best = 0;
  for (int64_t word = 1; word < words; ++word) {
    if (last[word] > last[best]) best = word;
  }
  braze_tensor_free(logits);
  braze_tensor_free(mask);
  braze_tensor_free(ids);
  return best;
}

int main(int count, char** words) {
  const int64_t wanted = count > 3 ? strtoll(words[2], NULL, 10) : 0;
  int64_t length = count - 3;
  if (wanted < 1 || wanted > MOST_TOKENS - length) {
    fprintf(stderr, "usage: generate MODEL COUNT TOKEN..., with at most %d in all\n", MOST_TOKENS);
    return 2;
  }
  static int64_t text[MOST_TOKENS];
  for (int64_t i = 0; i < length; ++i) text[i] = strtoll(words[3 + i], NULL, 10);

  braze_session* session;
  check(braze_session_open(words[1], NULL, &session));
  braze_state* state = new_cache(session);
  for (int64_t done = 0, end = length + wanted; length < end; done = length++) {
    text[length] = next_token(session, state, text + done, length - done, length);
    printf("%lld%c", (long long)text[length], length + 1 < end ? ' ' : '\n');
  }
  braze_state_free(state);
  braze_session_free(session);
  return 0;
}

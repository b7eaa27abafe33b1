/* Classifies a digit with a compiled artifact, through libbraze_rt, which has no compiler.

     braze compile examples/digits/model.onnx -o digits.brz
     cc examples/runtime/classify.c $(pkg-config --cflags --libs braze_rt) -o classify
     ./classify digits.brz examples/digits/sample.npy

   Linked with libbraze, the same program takes the ONNX file too. */
#include <braze/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(braze_status status) {
  if (status == BRAZE_OK) return;
  fprintf(stderr, "error: %s\n", braze_last_error());
  exit(1);
}

int main(int count, char** words) {
  /* The file ends in an image of 8 by 8 bytes. */
  uint8_t pixels[64];
  FILE* file = count == 3 ? fopen(words[2], "rb") : NULL;
  if (file == NULL || fseek(file, -64, SEEK_END) != 0 || fread(pixels, 1, 64, file) != 64) {
    fprintf(stderr, "usage: classify MODEL IMAGE.npy\n");
    return 2;
  }
  fclose(file);

  braze_session* session;
  check(braze_session_open(words[1], NULL, &session));

  const int64_t shape[] = {1, 8, 8};
  braze_tensor* image;
  check(braze_tensor_borrow(BRAZE_U8, shape, 3, pixels, &image));
  const braze_input input = {"pixels", image};
  braze_tensor* outputs[2];
  check(braze_session_run(session, &input, 1, outputs, 2, NULL));

  const int64_t* digits = braze_tensor_data(outputs[0]);
  const float* probabilities = braze_tensor_data(outputs[1]);
  printf("digit %d, with probability %.2f\n", (int)digits[0], probabilities[digits[0]]);

  braze_tensor_free(outputs[0]);
  braze_tensor_free(outputs[1]);
  braze_tensor_free(image);
  braze_session_free(session);
  return 0;
}

/* Classifies a digit with a model that is linked into the program. It needs only libc.

     braze compile examples/digits/model.onnx --emit object -o digits.o
     cc -I. examples/object_file/classify.c digits.o -o classify
     ./classify examples/digits/sample.npy */
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

int main(int count, char** words) {
  /* The file ends in an image of 8 by 8 bytes. */
  uint8_t pixels[64];
  FILE* file = count == 2 ? fopen(words[1], "rb") : NULL;
  if (file == NULL || fseek(file, -64, SEEK_END) != 0 || fread(pixels, 1, 64, file) != 64) {
    fprintf(stderr, "usage: classify IMAGE.npy\n");
    return 2;
  }
  fclose(file);

  digits_call call = {.dim_batch = 1, .in_pixels = pixels};
  int status = digits_measure(&call);
  if (status == BRAZE_OBJECT_OK) {
    call.scratch = malloc(call.scratch_bytes);
    call.out_digit.data = malloc(call.out_digit.bytes);
    call.out_probabilities.data = malloc(call.out_probabilities.bytes);
    status = digits_run(&call);
  }
  if (status == BRAZE_OBJECT_OK) {
    const int digit = (int)call.out_digit.data[0];
    printf("digit %d, with probability %.2f\n", digit, call.out_probabilities.data[digit]);
  } else {
    fprintf(stderr, "the model failed with status %d\n", status);
  }
  free(call.scratch);
  free(call.out_digit.data);
  free(call.out_probabilities.data);
  return status == BRAZE_OBJECT_OK ? 0 : 1;
}

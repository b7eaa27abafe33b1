#pragma once

/* Marks what the libraries export. Everything else in them is hidden, LLVM too. */
#define BRAZE_API __attribute__((visibility("default")))

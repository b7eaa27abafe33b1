// Each session compiles, and the user's cache stays as it is.
#include <cstdlib>

namespace {

[[gnu::constructor]] void turn_the_cache_off() { setenv("BRAZE_CACHE_MIB", "0", 1); }

}  // namespace

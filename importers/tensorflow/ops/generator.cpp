#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules generator_rules() { return {}; }

}  // namespace brz::tf

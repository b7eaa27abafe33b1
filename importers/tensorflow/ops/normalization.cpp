#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules normalization_rules() { return {}; }

}  // namespace brz::tf

#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules pooling_rules() { return {}; }

}  // namespace brz::tf

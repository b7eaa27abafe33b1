#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules random_rules() { return {}; }

}  // namespace brz::tf

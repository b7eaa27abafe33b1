#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules activation_rules() { return {}; }

}  // namespace brz::tf
